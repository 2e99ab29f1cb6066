import os

import pytest

from muster.jobspec.locate import locate_problems
from muster.jobspec.parse.job_file import parse_job_file

JOB = """job "web" {
  update { max_parallel = 1 }
  group "web" {
    network {
      port "http" {}
    }
    service {
      name = "first"
      port = "http"
    }
    service {
      name = lower("SECOND")
      port = "http" # second
      check {
        type     = "tcp"
        interval = "2s"
        timeout  = "1s"
      }
    }
    dynamic "task" {
      for_each = ["a"]
      labels   = [task.value]
      content {
        driver = "raw_exec"
        config { command = "true" }
        template {
          destination = "local/x"
          data        = <<-EOT
            one
              {{ env "A" }}
          EOT
        }
      }
    }
  }
}
"""


def located(text):
    return list(locate_problems(parse_job_file(text, "f", random_bytes=os.urandom), text, "f").values())


def test_a_valid_job_has_no_problems():
    assert located(JOB) == []


@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        ('port = "http"', 'port = "htpp"', 'f:9:7: group "web", service "first": port "htpp"'),
        ('"http" # second', '"htpp"', 'f:13:7: group "web", service "second": port "htpp"'),
        ('"2s"', '"2ms"', 'f:16:9: group "web", service "second", check: interval must'),
        ('"tcp"', '"http"', 'f:14:7: group "web", service "second", check: path is missing'),
        ("max_parallel = 1", "canary = -1", 'f:2:12: group "web": update.canary must not be negative'),
        ('"http" {}', '"http" { static = 70000 }', 'f:5:21: group "web", network, port "http": static'),
        ("command", "comand", 'f:25:18: group "web", task "a": config.comand'),
        ('"raw_exec"', '"rawexec"', 'f:24:9: group "web", task "a": driver "rawexec" is not a driver'),
        ("{{ env", "{{ evn", 'f:30:18: group "web", task "a", template "local/x": there is no function'),
        ('"A"', "“A”", 'f:30:22: group "web", task "a", template "local/x": this is a curly'),
        # Computed text may have lines of its own, so only the argument is pointed at.
        ("one", '${"\\n"}{{ evn }}', 'f:28:11: group "web", task "a", template "local/x": data cannot'),
        # Either computed name could be the one.
        ('"first"', 'lower("A_B")', 'f:3:3: group "web", service "a_b": name must'),
    ],
)
def test_a_problem_is_found_in_the_file(old, new, start):
    (problem,) = located(JOB.replace(old, new, 1))
    assert problem.startswith(start)
