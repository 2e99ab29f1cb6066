"""Finds a function by name, and checks and converts its arguments."""

from collections.abc import Callable
from importlib import import_module

from muster.hcl.errors import BadValueError, TooMuchError
from muster.hcl.scope import Context
from muster.hcl.strings import composed
from muster.hcl.values import Value

_NAMES_BY_MODULE = {
    "numeric": "abs ceil floor log max min parseint pow signum",
    "text": "chomp indent join lower regex_replace replace split strlen strrev substr title trim trimprefix "
    "trimspace trimsuffix upper",
    "formatting": "format formatlist",
    "collections": "chunklist coalesce coalescelist compact concat contains distinct element flatten index "
    "keys length lookup merge range reverse setintersection setproduct setunion slice sort values zipmap",
    "encoding": "base64decode base64encode csvdecode jsondecode jsonencode urlencode",
    "yaml_codec": "yamldecode yamlencode",
    "files": "abspath basename dirname file filebase64 fileexists fileset pathexpand",
    "dates": "formatdate timeadd",
    "crypto": "bcrypt md5 rsadecrypt sha1 sha256 sha512 uuidv4 uuidv5",
    "network": "cidrhost cidrnetmask cidrsubnet cidrsubnets",
}
FUNCTION_NAMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
_STEPS_PER_CALL = 10

Conversion = Callable[[Value], Value]


class Function:
    """`parameters` convert the required arguments, and `more` any further ones, up to `most` in all.

    A call costs the size of its arguments, times `slowness` for a function that does much with each part.
    """

    def __init__(
        self,
        implementation: Callable[..., Value],
        *parameters: Conversion,
        more: Conversion | None = None,
        most: int | None = None,
        takes_context: bool = False,
        slowness: int = 1,
    ) -> None:
        self.implementation = implementation
        self.parameters = parameters
        self.more = more
        self.slowness = slowness
        self.most = most if more else len(parameters)
        self.takes_context = takes_context

    def convert_arguments(self, arguments: list[Value]) -> list[Value]:
        least = len(self.parameters)
        if len(arguments) < least or (self.most is not None and len(arguments) > self.most):
            count = {least: f"{least}", None: f"at least {least}"}.get(self.most, f"{least} to {self.most}")
            raise BadValueError(f"the number of arguments must be {count}, not {len(arguments)}")
        converted = []
        for index, argument in enumerate(arguments):
            conversion = self.parameters[index] if index < least else self.more or anything
            try:
                converted.append(conversion(argument))
            except TooMuchError:
                raise
            except BadValueError as error:
                raise BadValueError(f"argument {index + 1}: {error}") from None
        return converted


def anything(value: Value) -> Value:
    return value


def call_function(name: str, arguments: list[Value], context: Context) -> Value:
    function: Function = import_module(f"muster.hcl.functions.{FUNCTION_NAMES[name]}").FUNCTIONS[name]
    steps_before = context.steps_left
    context.spend(_STEPS_PER_CALL)
    converted = function.convert_arguments([context.weigh(argument) for argument in arguments])
    context.spend((function.slowness - 1) * (steps_before - context.steps_left))
    result = function.implementation(*([context] if function.takes_context else []), *converted)
    return context.weigh(composed(result) if isinstance(result, str) else result)
