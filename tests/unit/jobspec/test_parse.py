"""Job files: messages, limits, and where Muster differs from Nomad on purpose."""

import pytest

from muster.hcl.errors import HclError
from muster.jobspec.parse.job_file import MAX_JOB_FILE_BYTES, parse_job_file


def job(text, **options):
    return parse_job_file(text, "f", random_bytes=bytes, **options)


def failure(text, **options):
    with pytest.raises(HclError) as caught:
        job(text, **options)
    return str(caught.value)


def in_task(text):
    return f'job "j" {{\ntask "t" {{\n{text}\n}}\n}}\n'


def task(text, before=""):
    return job(before + in_task(text))["TaskGroups"][0]["Tasks"][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('drivr = "a"', 'f:3:1: the task block has no argument "drivr". Did you mean "driver"?'),
        ("memory = 1", 'f:3:1: "memory" does not go directly in the task block, but in resources { ... }'),
        ("resource {}", 'f:3:1: the task block has no block "resource". Did you mean "resources"?'),
        ("resources = {}", 'f:3:1: "resources" is a block: write resources { ... }, without "="'),
        ("user {}", 'f:3:1: "user" is an argument, not a block: write user = ...'),
        ("logs {}\nlogs {}", "f:4:1: only one logs block is allowed here, and there is one on line 3"),
        ("env = {}\nenv {}", "f:4:1: only one env block is allowed here, and there is one on line 3"),
        ('service "a" {}', "f:3:1: the service block takes no label"),
        ("action {}", 'f:3:1: the action block takes one label, as in action "name" {'),
        ("lifecycle {}", 'f:3:1: this lifecycle block needs the argument "hook"'),
        ("resources { cpu = 1.5 }", "f:3:19: cpu: a whole number is required, not 1.5"),
        ("affinity { weight = 200 }", "f:3:21: weight: 200 is not from -128 to 127"),
        ("env { A = [] }", "f:3:11: A: a string is required, not a list"),
        ('dynamic "service" {}', 'f:3:1: dynamic "service" needs for_each and one content block'),
        (
            'dynamic "servce" {\nfor_each = [1]\ncontent {}\n}',
            'f:3:1: the task block has no block "servce". Did you mean "service"?',
        ),
    ],
)
def test_mistake_in_a_block(text, expected):
    assert failure(in_task(text)) == expected


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("", "f:1:1: there is no job here"),
        ('job "a" {}\njob "b" {}', "f:2:1: a file holds one job"),
        ('variable "a" {}\njob "j" {}', 'f:1:1: variable "a" has no value'),
        ('variable "a" { default = b }\njob "j" {}', 'f:1:26: there is no variable "b"'),
        (
            'locals {\na = local.b\nb = local.a\n}\njob "j" {}',
            'f:3:1: local "b" depends on itself, through "a"',
        ),
        ('locals { a = local[upper("b")] }\njob "j" {}', 'f:1:19: this map has no "B"'),
        ('{"Job": {\n"ID": "a",}}', "f:2:10: JSON allows no comma"),
        ('{"job": {"web": {}}}', "f:1:9: this JSON is not a job as the API takes it"),
        ("#" + "é" * (MAX_JOB_FILE_BYTES // 2), "f:1:1: a job file may have at most"),
    ],
    ids=lambda text: text[:30],
)
def test_mistake_in_a_file(text, start):
    assert failure(text).startswith(start)


PORT = """variable "port" {
  default = 80
  validation {
    condition     = var.port < 1024
    error_message = "Use a low port."
  }
}
job "j" {}"""


@pytest.mark.parametrize(
    ("options", "start"),
    [
        (
            {"variables": {"prot": "1"}},
            '-var prot:1:1: the job declares no variable "prot". Did you mean "port"?',
        ),
        (
            {"variables": {"port": "x"}},
            '-var port:1:1: variable "port" (which has the type of its default): a',
        ),
        (
            {"environment": {"NOMAD_VAR_port": "8080"}},
            'NOMAD_VAR_port:1:1: variable "port" is not valid: Use a low',
        ),
        ({"variable_files": [("v", "\nport = 8080")]}, 'v:2:8: variable "port" is not valid'),
        ({"variable_files": [("v", '{\n"other": 1}')]}, 'v:2:1: the job declares no variable "other"'),
    ],
)
def test_a_bad_variable_is_reported_where_it_was_set(options, start):
    assert failure(PORT, **options).startswith(start)


def test_json_jobs_are_recognised_with_or_without_a_wrapper():
    assert job('\ufeff\n{"Job": {"ID": "${a}"}}') == job('{"ID": "${a}"}') == {"ID": "${a}"}
    assert "no variables" in failure('{"ID": "a"}', variables={"a": "1"})


def test_a_long_chain_of_locals_in_reverse_order():
    chain = "".join(f"l{index} = local.l{index + 1} + 1\n" for index in range(3000))
    assert task("user = local.l0", f"locals {{\n{chain}l3000 = 0\n}}\n")["User"] == "3000"


def test_a_local_may_look_up_a_later_one_by_a_computed_name():
    assert task("user = local.a", 'locals {\na = local.b\nb = local[lower("C")]\nc = "x"\n}\n')["User"] == "x"


def test_nested_dynamic_blocks_are_bounded():
    loop = 'dynamic "a" {\nfor_each = range(1000)\ncontent {\n'
    assert "steps" in failure(in_task("config {\n" + loop * 3 + "}\n}\n" * 3 + "}"))


def test_dynamic_blocks_are_expanded_in_a_drivers_config():
    config = task('config {\ndynamic "mount" {\nfor_each = ["a", "b"]\ncontent { to = mount.value }\n}\n}')[
        "Config"
    ]
    assert config == {"mount": [{"to": "a"}, {"to": "b"}]}


def test_constraint_shorthands_that_nomad_drops_take_effect():
    text = (
        'constraint { is_set = true }\nconstraint { is_set = false }\nconstraint { set_contains_any = "a" }'
    )
    found = [(one["Operand"], one["RTarget"]) for one in task(text)["Constraints"]]
    assert found == [("is_set", ""), ("is_not_set", ""), ("set_contains_any", "a")]


def test_a_task_gets_its_own_secrets_its_groups_and_its_jobs():
    text = 'job "j" {\nsecret "a" {}\ngroup "g" {\nsecret "b" {}\ntask "t" {\nsecret "c" {}\n}\n}\n}'
    assert [one["Name"] for one in job(text)["TaskGroups"][0]["Tasks"][0]["Secrets"]] == ["c", "b", "a"]
