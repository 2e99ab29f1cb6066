"""How a rig makes each driver, and turns a command line into its config."""

import os
import shutil
import subprocess
from pathlib import Path

from muster.drivers.exec.isolation import isolation_health
from muster.drivers.exec.settings import ExecSettings
from muster.drivers.supervised import Supervised
from muster.model.task import Task
from muster.node.layout import lay_out, owner_of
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
