"""`muster job start` keeps the text that the job was made from."""

JOB = """
job "idle" {
  meta { release = "%s" }
  group "app" {
    count = 0
    task "main" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
"""


def test_after_a_revert_to_a_stopped_version_the_source_is_that_versions(cluster, tmp_path):
    agent, file = cluster.start_agent(), tmp_path / "idle.hcl"

    def job(*arguments):
        result = agent.cli("job", arguments[0], "-detach", *arguments[1:])
        assert result.returncode == 0, result.stderr

    file.write_text(JOB % "one")
    job("run", str(file))
    job("stop", "idle")
    file.write_text(JOB % "two")
    job("run", str(file))
    job("revert", "idle", "1")
    job("start", "idle")

    assert agent.api.get("/v1/job/idle")["Meta"] == {"release": "one"}
    assert agent.api.get("/v1/job/idle/submission?version=4")["Source"] == JOB % "one"
