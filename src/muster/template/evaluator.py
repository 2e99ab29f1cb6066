"""Walks a parsed template."""

from collections.abc import Iterable

from muster.template import syntax
from muster.template.context import Context
from muster.template.errors import EvaluationError, LimitError, excerpt
from muster.template.functions.function import Function
from muster.template.functions.registry import FUNCTIONS
from muster.template.functions.scratch import SCRATCH_METHODS
from muster.template.limits import MAX_CALL_DEPTH, TextBuilder
from muster.template.printing import action_text
from muster.template.values import Record, Scratch, TypedMap, Value, describe, look_up, sorted_keys
from muster.text.suggest import did_you_mean

_STEPS_FOR_A_SKIPPED_ERROR = 500

_Piped = tuple[Value, ...]
"""The result of the command before the "|", or nothing."""


class Evaluator:
    def __init__(self, template: syntax.ParsedTemplate, context: Context, error_on_missing_key: bool) -> None:
        self._template = template
        self._context = context
        self._budget = context.budget
        self._error_on_missing_key = error_on_missing_key
        self._output = TextBuilder()
        self._variables: list[Value] = []
        self._depth = 0

    def run(self) -> str:
        self._context.execute_template = self._capture
        try:
            self._run_definition(self._template.main, None)
        finally:
            del self._context.execute_template  # A cycle would hold the answers until the next collection.
        return self._output.text()

    # Statements

    def _run_definition(self, definition: syntax.Definition, dot: Value) -> None:
        self._budget.spend(2 + definition.slot_count // 4)
        outer, self._variables = self._variables, [dot] + [None] * (definition.slot_count - 1)
        try:
            self._run_body(definition.body, dot)
        finally:
            self._variables = outer

    def _definition(self, name: str) -> syntax.Definition:
        self._budget.spend(len(name) // 256)
        if name not in self._template.definitions:
            raise EvaluationError(f"no template is defined as {excerpt(name)}")
        return self._template.definitions[name]

    def _capture(self, name: str, dot: Value) -> str:
        outer, self._output = self._output, TextBuilder()
        try:
            self._descend()  # A call through a function takes twice the stack of any other.
            self._run_definition(self._definition(name), dot)
            self._depth -= 1
            return self._output.text()
        finally:
            self._output = outer

    def _run_body(self, body: syntax.Body, dot: Value) -> syntax.Jump | None:
        depth = self._descend()
        jump = None
        for statement in body:
            try:
                if jump := self._run_statement(statement, dot):
                    break
            except EvaluationError as error:
                _locate(error, statement)
                if isinstance(error, LimitError) or not self._context.lacks_an_answer:
                    raise
                # The output is thrown away, but later statements may have more to ask.
                self._budget.spend(_STEPS_FOR_A_SKIPPED_ERROR)
                self._depth = depth
        self._depth -= 1
        return jump

    def _run_statement(self, statement: syntax.Statement, dot: Value) -> syntax.Jump | None:
        self._budget.spend(1)
        if isinstance(statement, syntax.Text):
            self._write(statement.text)
        elif isinstance(statement, syntax.Pipeline):
            value = self._pipeline(statement, dot)
            if not statement.slots:
                self._write(action_text(self._budget, value))
        elif isinstance(statement, syntax.Choice):
            for branch in statement.branches:
                if value := self._pipeline(branch.condition, dot):
                    return self._run_body(branch.body, value if statement.moves_dot else dot)
            return self._run_body(statement.otherwise, dot)
        elif isinstance(statement, syntax.Range):
            return self._run_range(statement, dot)
        elif isinstance(statement, syntax.Include):
            definition = self._definition(statement.name)
            self._run_definition(definition, statement.argument and self._pipeline(statement.argument, dot))
        else:
            return statement
        return None

    def _write(self, text: str) -> None:
        self._output.add(text)
        self._budget.spend(1 + len(text) // 64)

    def _run_range(self, loop: syntax.Range, dot: Value) -> syntax.Jump | None:
        slots = loop.over.slots
        is_empty = True
        for key, item in self._entries(self._pipeline(loop.over, dot), len(slots)):
            is_empty = False
            self._budget.spend(1)
            if slots:
                self._variables[slots[0]] = key
                self._variables[slots[-1]] = item
            jump = self._run_body(loop.body, item)
            if jump and jump.leaves_loop:
                break
        return self._run_body(loop.otherwise, dot) if is_empty else None

    def _entries(self, value: Value, variable_count: int) -> Iterable[tuple[Value, Value]]:
        if isinstance(value, list):
            return enumerate(value)
        if isinstance(value, dict):
            return [(key, value[key]) for key in sorted_keys(self._budget, value)]
        if type(value) is int:
            if variable_count == 2:
                raise EvaluationError("a range over an integer sets one variable, not two")
            return enumerate(range(value))
        if value is None:
            return ()
        raise EvaluationError(f"range needs a list, a map or an integer, not {describe(value)}")

    def _descend(self) -> int:
        self._depth += 1
        if self._depth > MAX_CALL_DEPTH:
            raise LimitError(f"templates call each other deeper than the limit of {MAX_CALL_DEPTH} levels")
        return self._depth

    # Expressions

    def _pipeline(self, pipeline: syntax.Pipeline, dot: Value) -> Value:
        self._descend()
        piped: _Piped = ()
        for command in pipeline.commands:
            piped = (self._evaluate(command, dot, piped),)
        self._depth -= 1
        for slot in pipeline.slots:
            self._variables[slot] = piped[0]
        return piped[0]

    def _evaluate(self, expression: syntax.Expression, dot: Value, piped: _Piped = ()) -> Value:
        try:
            self._budget.spend(1)
            if isinstance(expression, syntax.Constant):
                return expression.value
            if isinstance(expression, syntax.Variable):
                return self._variables[expression.slot]
            if isinstance(expression, syntax.Dot):
                return dot
            if isinstance(expression, syntax.Access):
                return self._access(expression, dot, piped)
            if isinstance(expression, syntax.Call):
                return self._call(expression, dot, piped)
            return self._pipeline(expression, dot)
        except EvaluationError as error:
            _locate(error, expression)
            raise

    def _call(self, call: syntax.Call, dot: Value, piped: _Piped) -> Value:
        function = FUNCTIONS[call.name]
        arguments = []
        for expression in call.arguments:
            value = self._evaluate(expression, dot)
            if function.stops_at is not None and bool(value) is function.stops_at:
                return value
            arguments.append(value)
        return function.call(call.name, self._context, [*arguments, *piped])

    def _access(self, access: syntax.Access, dot: Value, piped: _Piped) -> Value:
        value = self._evaluate(access.receiver, dot)
        if value is None and not self._error_on_missing_key:
            return None
        for name in access.names[:-1]:
            value = self._field(value, name)
        name = access.names[-1]
        if isinstance(value, Scratch) and name in SCRATCH_METHODS:
            arguments = [self._evaluate(argument, dot) for argument in access.arguments]
            return SCRATCH_METHODS[name].call(f"scratch.{name}", self._context, [*arguments, *piped])
        if method := _method(value, name):
            arguments = [self._evaluate(argument, dot) for argument in access.arguments]
            return method.call(name, self._context, [*arguments, *piped])
        value = self._field(value, name)
        if access.arguments or piped:
            raise EvaluationError(f"{excerpt(name)} is a field, so it takes no arguments")
        return value

    def _field(self, receiver: Value, name: str) -> Value:
        self._budget.spend(1 + len(name) // 256)
        if method := _method(receiver, name):
            return method.call(name, self._context, [])
        if isinstance(receiver, dict):
            if self._error_on_missing_key and name not in receiver:
                raise EvaluationError(f"the map has no key {excerpt(name)}")
            return look_up(receiver, name)
        fields = receiver.fields if isinstance(receiver, Record) else {}
        if name in fields:
            return fields[name]
        hint = did_you_mean(name[:60], SCRATCH_METHODS if isinstance(receiver, Scratch) else fields)
        if fields and not hint:
            hint = f" It has {', '.join(fields)}."
        raise EvaluationError(f"{describe(receiver)} has no field {excerpt(name)}.{hint}")


def _method(receiver: Value, name: str) -> Function | None:
    if name == "String" and isinstance(receiver, Record) and receiver.text is not None:
        return Function("", lambda: receiver.text)
    return receiver.methods.get(name) if isinstance(receiver, Record | TypedMap) else None


def _locate(error: EvaluationError, node: syntax.Node) -> None:
    """The innermost node sees an error first."""
    if error.offset is None:
        error.offset = node.offset
