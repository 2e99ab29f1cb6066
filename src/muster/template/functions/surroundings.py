"""Functions that read what a render is handed: the environment, files, the time and other templates."""

from muster.template.context import Context
from muster.template.errors import EvaluationError, excerpt
from muster.template.functions.function import Function, Table
from muster.template.time_layout import RFC_3339, format_time
from muster.template.values import valid_unicode
from muster.text.duration import SECOND

_STEPS_FOR_A_FILE = 1000


def _must_env(context: Context, name: str) -> str:
    if not (value := context.environment.get(name)):
        raise EvaluationError(f"the environment variable {excerpt(name)} is empty or not set")
    return value


def _file(context: Context, path: str) -> str:
    if not path:
        return ""
    if context.read_file is None:
        raise EvaluationError("files cannot be read here")
    if "\0" in path or valid_unicode(path) != path:
        raise EvaluationError(f"{excerpt(path)} is not a file's name")
    context.budget.spend(_STEPS_FOR_A_FILE)
    try:
        return context.read_file(path)
    except OSError as error:
        raise EvaluationError(f"cannot read {excerpt(path)}: {error.strerror or error}") from None


def _timestamp(context: Context, layout: str = RFC_3339) -> str:
    context.budget.spend(20 + 2 * len(layout))
    return str(context.now_ns // SECOND) if layout == "unix" else format_time(context.now_ns, layout)


FUNCTIONS: Table = {
    "env": Function("context string", lambda context, name: context.environment.get(name, "")),
    "envOrDefault": Function(
        "context string string", lambda context, name, default: context.environment.get(name, default)
    ),
    "mustEnv": Function("context string", _must_env),
    "executeTemplate": Function(
        "context string any?", lambda context, name, dot=None: context.execute_template(name, dot)
    ),
    "file": Function("context string", _file),
    "timestamp": Function("context string?", _timestamp),
}
