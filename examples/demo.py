"""`make run`: starts a -dev agent, runs the example job on it, and says what to try next."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MUSTER = Path(sys.executable).with_name("muster")
JOB = Path(__file__).with_name("hello.nomad.hcl")
PATIENCE_SECONDS = 60
USUAL_PORTS = {"http": 4646, "rpc": 4647, "consul": 8500, "dns": 8600}


def usual_or_free_port(usual: int) -> int:
    try:
        socket.create_server(("127.0.0.1", usual)).close()
    except OSError:
        with socket.create_server(("127.0.0.1", 0)) as free:
            return int(free.getsockname()[1])
    return usual


class Demo:
    def __init__(self, folder: Path) -> None:
        self.ports = ports = {name: usual_or_free_port(usual) for name, usual in USUAL_PORTS.items()}
        config = folder / "ports.json"
        config.write_text(json.dumps({"ports": ports}))
        self.address = f"http://127.0.0.1:{ports['http']}"
        # An exported NOMAD_ADDR may point at a real cluster, and the example must never be sent there.
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("NOMAD_", "CONSUL_"))
        }
        self.environment["PATH"] = os.pathsep.join([str(MUSTER.parent), os.environ.get("PATH", os.defpath)])
        command = [str(MUSTER), "agent", "-dev", "-log-level=error", f"-config={config}"]
        self.agent = subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL)
        self.environment["NOMAD_ADDR"] = self.address

    def muster(self, *arguments: str, until: str = "") -> str:
        """Repeat the command until it succeeds and prints `until`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            done = subprocess.run([MUSTER, *arguments], env=self.environment, capture_output=True, text=True)
            if done.returncode == 0 and until in done.stdout:
                return done.stdout
            if self.agent.poll() is not None:
                sys.exit("The agent has stopped.")
            if time.monotonic() > deadline:
                sys.exit(f"muster {shlex.join(arguments)} did not work out:\n{done.stdout}{done.stderr}")
            time.sleep(0.05)

    def show(self) -> None:
        self.muster("node", "status", until="ready")
        print(f"A Muster agent is running at {self.address}. Starting {os.path.relpath(JOB)} ...", flush=True)
        self.muster("job", "run", "-detach", str(JOB))
        (instance,) = json.loads(self.muster("service", "info", "-json", "hello", until="AllocID"))
        web, web_address = instance["AllocID"][:8], f"{instance['Address']}:{instance['Port']}"
        allocations = json.loads(self.muster("job", "allocs", "-json", "hello"))
        client = next(each["ID"][:8] for each in allocations if each["TaskGroup"] == "client")
        self.muster("alloc", "logs", client, until=web_address)
        for command in (("service", "info", "hello"), ("alloc", "logs", client)):
            print(f"\n$ muster {shlex.join(command)}\n{self.muster(*command)}", end="")
        print(
            f"""
Try these in another terminal:

  export NOMAD_ADDR={self.address} PATH={shlex.quote(str(MUSTER.parent))}:"$PATH"
  curl http://{web_address}/
  curl 'http://127.0.0.1:{self.ports["consul"]}/v1/health/service/hello?pretty'
  dig @127.0.0.1 -p {self.ports["dns"]} hello.service.consul SRV
  muster job status hello
  muster alloc signal -s SIGKILL {web}   # a crash takes it off the list at once,
  muster service info -all hello            # and this says why
  muster job scale hello web 3
  muster alloc logs {client}                # the template has followed
  muster job restart -group web hello       # one at a time, each ready before the next

Ctrl-C stops the agent and its tasks.""",
            flush=True,
        )


def main() -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        demo = Demo(Path(folder))
        try:
            demo.show()
            return demo.agent.wait()
        except KeyboardInterrupt:
            return 0
        finally:
            # make passes a signal on, so the same one can come twice.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            demo.agent.terminate()
            demo.agent.wait()


if __name__ == "__main__":
    sys.exit(main())
