"""Finds the host's Java, and makes a command line for it."""

import re
import shutil
from pathlib import Path

import msgspec

from muster.drivers.driver import DriverError
from muster.drivers.exec.config import IsolatedConfig
from muster.model.driver import DriverHealth

_NOT_FOUND = "there is no java on the agent's PATH"


class JavaConfig(IsolatedConfig, kw_only=True):
    main_class: str = msgspec.field(default="", name="class")
    class_path: str = ""
    jar_path: str = ""
    jvm_options: tuple[str, ...] = ()


def find_java() -> Path:
    if found := shutil.which("java"):
        return Path(found).resolve()
    raise DriverError(_NOT_FOUND)


def home_of(java: Path) -> Path | None:
    """Up to version 8, a JDK keeps its runtime one folder down."""
    return next((folder for folder in java.parents[1:3] if (folder / "release").is_file()), None)


def java_command(config: JavaConfig, java: Path) -> list[str]:
    if not (config.jar_path or config.main_class):
        raise DriverError("the java config needs jar_path or class")
    command = [str(java), *config.jvm_options]
    command += ["-cp", config.class_path] if config.class_path else []
    command += ["-jar", config.jar_path] if config.jar_path else []
    command += [config.main_class] if config.main_class else []
    return command + config.args


def java_health(isolation: DriverHealth) -> DriverHealth:
    """From the runtime's `release` file: asking a JVM would take longer than the agent's whole start."""
    try:
        home = home_of(find_java())
        release = (home / "release").read_text(errors="replace") if home else ""
    except (DriverError, OSError) as error:
        return DriverHealth(is_detected=False, trouble=str(error))
    facts = dict(re.findall(r'^(\w+)="(.*)"$', release, re.MULTILINE))
    attributes = {
        "driver.java.version": facts.get("JAVA_VERSION"),
        "driver.java.runtime": facts.get("JAVA_RUNTIME_VERSION"),
        "driver.java.vm": facts.get("IMPLEMENTOR"),
    }
    return msgspec.structs.replace(
        isolation, attributes={key: text for key, text in attributes.items() if text}
    )
