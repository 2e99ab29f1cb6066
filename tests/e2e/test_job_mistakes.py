"""What `muster` says of a job file's mistakes that only the agent finds."""

JOB = """job "web" {
  type = "batch"
  group "web" {
    task "server" {
      driver = "raw_exec"
      logs { disabled = true }
      config {
        command = "/bin/true"
      }
    }
  }
}
"""


def test_each_verb_gives_the_positions_and_stores_nothing(agent, tmp_path):
    (tmp_path / "web.hcl").write_text(JOB.replace("command", "arg = []\n        comand"))
    for verb, code in (("run", 1), ("validate", 1), ("plan", 255)):
        done = agent.cli("job", verb, "web.hcl", cwd=tmp_path)
        assert done.returncode == code
        assert [line.partition(" is not")[0] for line in done.stderr.splitlines()] == [
            "Error: the job has 2 problems:",
            '  * web.hcl:8:9: group "web", task "server": config.arg',
            '  * web.hcl:9:9: group "web", task "server": config.comand',
        ]
    assert agent.api.get("/v1/jobs") == []


def test_a_failed_template_is_named_once_with_a_command_that_works(agent):
    template = """template {
        destination = "local/x"
        data = "{{ index 1 1 }}"
      }
      logs"""
    job = JOB.replace("logs", template).replace("type =", 'namespace = "team"\ntype =')
    assert agent.cli("namespace", "apply", "team").returncode == 0
    shown = agent.cli("job", "run", "-", input=job).stdout
    assert 'Task "server": Template: Template local/x failed' in shown
    status, logs = (part.split() for part in shown.partition("See: muster")[2].split(", and muster"))
    assert agent.cli(*status).returncode == 0
    assert "logs { disabled = true }" in agent.cli(*logs).stderr
