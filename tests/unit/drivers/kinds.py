"""How a rig makes each driver, and turns a command line into its config."""

import os
import shutil
import subprocess
from pathlib import Path

from muster.drivers.docker.marks import digest
from muster.drivers.docker.opening import open_docker
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.exec.isolation import isolation_health
from muster.drivers.exec.settings import ExecSettings
from muster.drivers.health import HealthBoard
from muster.drivers.supervised import Supervised
from muster.model.task import Task
from muster.node.layout import lay_out, owner_of
from tests.harness.docker import IMAGE
from tests.harness.programs import require, unavailable


class RawExec:
    name, user = "raw_exec", ""
    work_folder = ""  # In the task's folder.

    def __init__(self, **settings):
        self.settings = ExecSettings(**settings)

    def driver(self, data_folder):
        return Supervised(data_folder, self.settings)

    def config(self, command):
        return {"command": command[0], "args": list(command[1:])}

    def missing_program(self):
        return self.config(["no-such-program"])

    def furnish(self, task_folder):
        task = Task(name=task_folder.name, driver=self.name, user=self.user)
        lay_out(task_folder.parent, [task], {task.name: owner_of(task)})

    def clear_up(self, data_folder):
        """The rig ends what processes are left."""


class Exec(RawExec):
    name, user = "exec", "nobody"

    def __init__(self, **settings):
        if trouble := isolation_health().trouble:
            unavailable(trouble)
        super().__init__(**settings)


class Java(Exec):
    """Its tasks are a real JVM, with the command as its child."""

    name = "java"

    def __init__(self, folder):
        super().__init__()
        self._class = folder / "Shell.class"
        source = Path(__file__).with_name("Shell.java")
        quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-XDstringConcat=inline"]
        subprocess.run([require("javac"), *quick, "-d", folder, source], check=True, capture_output=True)

    def config(self, command):
        options = ["-Xint", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
        return {"class": "Shell", "class_path": "/local", "jvm_options": options, "args": list(command)}

    def missing_program(self):
        return {**self.config([]), "work_dir": "/no-such-program"}

    def furnish(self, task_folder):
        super().furnish(task_folder)
        os.chmod(shutil.copy(self._class, task_folder / "local"), 0o644)  # noqa: PTH101


class Docker(RawExec):
    name, work_folder = "docker", "local"

    def __init__(self, engine):
        self._engine = engine

    def driver(self, data_folder):
        settings = DockerSettings(endpoint=self._engine.endpoint, infra_image=IMAGE, removes_images=False)
        return open_docker(data_folder, settings, HealthBoard(), is_allowed=True)[0]

    def config(self, command):
        """With an init, since process 1 ignores the signals that it has no handler for."""
        usual = {"image": IMAGE, "work_dir": "/local", "network_mode": "none", "init": True}
        return {**super().config(command), **usual}

    def missing_program(self):
        return {**super().missing_program(), "init": False}

    def clear_up(self, data_folder):
        own = f"label=muster.owner={digest(str(data_folder / 'docker'))}"
        if left := self._engine.cli("ps", "--all", "--quiet", "--filter", own).split():
            self._engine.cli("rm", "--force", *left)
