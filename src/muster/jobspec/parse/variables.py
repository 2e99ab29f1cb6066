"""Input variables: their declarations, and values from the environment, files and flags."""

from collections.abc import Mapping, Sequence

from muster.hcl.errors import Source, quote
from muster.hcl.evaluator import evaluate_as
from muster.hcl.lexer import open_source
from muster.hcl.parser import parse, parse_expression
from muster.hcl.scope import Context, Scope
from muster.hcl.syntax import Block, Body, Expression, Literal, Node, Object
from muster.hcl.types import ANY, Type, convert, parse_type, type_of
from muster.hcl.values import Value, to_bool, to_string
from muster.jobspec.parse.shape import check_labels, check_names

ENVIRONMENT_PREFIX = "NOMAD_VAR_"


class _Variable:
    def __init__(self, name: str, declaration: Node, constants: Scope) -> None:
        self.name = name
        self.declaration = declaration
        self.type: Type | None = None
        self.is_type_inferred = False
        self.validations: list[Block] = []
        self.value: Value = None
        self.origin: Expression | None = None
        self._constants = constants

    def assign(self, expression: Expression) -> None:
        prefix = f"variable {quote(self.name)}"
        prefix += " (which has the type of its default): " if self.is_type_inferred else ": "
        self.value = evaluate_as(
            lambda value: convert(value, self.type or ANY), expression, self._constants, prefix
        )
        self.origin = expression

    def assign_default(self, expression: Expression) -> None:
        self.assign(expression)
        if self.type is None:
            self.type, self.is_type_inferred = type_of(self.value), True

    def assign_text(self, text: str, origin: str) -> None:
        """A string or a number needs no quotes on a command line. Anything else is an expression."""
        if self.type is None or self.type.kind in ("string", "number"):
            self.assign(Literal(open_source(text, origin), 0, text))
        else:
            self.assign(parse_expression(text, origin))

    def validate(self, context: Context) -> None:
        if self.origin is None:
            raise self.declaration.error(
                f"variable {quote(self.name)} has no value; give it a default, or set it with "
                f"-var {self.name}=..., -var-file or {ENVIRONMENT_PREFIX}{self.name}"
            )
        scope = Scope(context, {"var": {self.name: self.value}})
        for rule in self.validations:
            arguments = rule.body.attributes
            if not evaluate_as(to_bool, arguments["condition"].expression, scope, "condition: "):
                message = evaluate_as(to_string, arguments["error_message"].expression, scope).strip()
                raise self.origin.error(
                    f"variable {quote(self.name)} is not valid: {message} (the rule is at {rule.position})"
                )


def resolve_variables(
    root: Body,
    context: Context,
    *,
    flags: Mapping[str, str],
    files: Sequence[tuple[str, str]],
    environment: Mapping[str, str],
    strict: bool,
) -> dict[str, Value]:
    """The value of each variable. A flag beats a file, a file the environment, and that the default."""
    variables = _declare(root, Scope(context, {}))
    for name, variable in variables.items():
        if (key := ENVIRONMENT_PREFIX + name) in environment:
            variable.assign_text(environment[key], key)

    def is_declared(name: str, node: Node) -> bool:
        if strict and name not in variables:
            raise node.error(f"the job declares no variable {quote(name)}", name, variables)
        return name in variables

    for filename, text in files:
        for name, node, expression in _read_variable_file(text, filename):
            if is_declared(name, node):
                variables[name].assign(expression)
    for name, text in flags.items():
        if is_declared(name, Literal(Source(text, f"-var {name}"), 0, text)):
            variables[name].assign_text(text, f"-var {name}")
    for variable in variables.values():
        variable.validate(context)
    return {name: variable.value for name, variable in variables.items()}


def _declare(root: Body, constants: Scope) -> dict[str, _Variable]:
    variables: dict[str, _Variable] = {}

    def add(name: str, declaration: Node) -> _Variable:
        if name in variables:
            earlier = variables[name].declaration.position
            raise declaration.error(f"variable {quote(name)} was already declared at {earlier}")
        return variables.setdefault(name, _Variable(name, declaration, constants))

    for block in root.blocks:
        if block.name == "variable":
            check_labels(block, 1)
            _read_declaration(block.body, add(block.labels[0], block))
        elif block.name == "variables":
            check_labels(block, 0)
            check_names(block.body, "the variables block", block.body.attributes, ())
            for name, attribute in block.body.attributes.items():
                add(name, attribute).assign_default(attribute.expression)
    return variables


def _read_declaration(body: Body, variable: _Variable) -> None:
    check_names(body, "a variable block", ("type", "default", "description"), ("validation",))
    if "type" in body.attributes:
        variable.type = parse_type(body.attributes["type"].expression)
    if "default" in body.attributes:
        variable.assign_default(body.attributes["default"].expression)
    for rule in body.blocks:
        check_labels(rule, 0)
        check_names(rule.body, "a validation block", ("condition", "error_message"), ())
        if len(rule.body.attributes) < 2:
            raise rule.error("a validation block needs a condition and an error_message")
    variable.validations = body.blocks


def _read_variable_file(text: str, filename: str) -> list[tuple[str, Node, Expression]]:
    if not is_json(text):
        body = parse(text, filename)
        if body.blocks:
            raise body.blocks[0].error("a variable file holds only name = value lines, and no blocks")
        return [(name, attribute, attribute.expression) for name, attribute in body.attributes.items()]
    from muster.hcl.json_reader import parse_json

    root = parse_json(text, filename)
    assert isinstance(root, Object)
    return [(key.value, key, value) for key, value in root.items if isinstance(key, Literal)]


def is_json(text: str) -> bool:
    """No HCL file starts with a brace."""
    return text.removeprefix("\ufeff").lstrip().startswith("{")
