"""A click command that reads flags as Go programs do, and the decorators that declare its flags."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from muster.cli.errors import CommandError
from muster.cli.output import say
from muster.text.suggest import did_you_mean

Callback = TypeVar("Callback", bound=Callable[..., Any])
Decorator = Callable[[Callback], Callback]

COUNT = click.IntRange(0, 2**63 - 1)


def as_text(value: str) -> str:
    """Outside a UTF-8 locale, Python hands over the bytes that it cannot read as lone surrogates."""
    try:
        return value.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise CommandError(f'"{value}" is not valid UTF-8') from None


def not_empty(value: str) -> str:
    """For a name that ends a route, where an empty one would mean another route."""
    if not value:
        raise ValueError("it is empty")
    return as_text(value)


def was_typed(name: str) -> bool:
    """Whether a flag is on the command line, and not just in the environment."""
    return click.get_current_context().get_parameter_source(name) is click.ParameterSource.COMMANDLINE


def positive_duration(value: str) -> str:
    from muster.text.duration import parse_duration

    if parse_duration(value) <= 0:
        raise ValueError(f'"{value}" is not above 0')
    return value


def duration_seconds(value: str) -> float:
    from muster.text.duration import HOUR, SECOND, parse_duration

    if not 0 <= (duration := parse_duration(value)) <= 24 * HOUR:
        raise ValueError(f'"{value}" is not between 0s and 24h')
    return duration / SECOND


def is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-" and not word[1:].isdigit()


class Argument(click.Argument):
    def __init__(self, *names: Any, completes: str = "", **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.completes = completes


class Flag(click.Option):
    """Switches are options with a value too, which is what lets `-detach=false` work."""

    def __init__(self, *names: Any, completes: str = "", **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.completes = completes

    @property
    def is_switch(self) -> bool:
        return self.type is click.BOOL

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        name = self.opts[0] if self.is_switch else f"{self.opts[0]}={self.metavar}"
        return name, f"{self.help} [{self.envvar}]" if self.envvar else self.help or ""

    def get_error_hint(self, ctx: click.Context | None) -> str:
        return f"{self.opts[0]} ({self.envvar})" if self.envvar else self.opts[0]


class Command(click.Command):
    def __init__(self, name: str, example: str, error_code: int = 1, **settings: Any) -> None:
        super().__init__(name, add_help_option=False, options_metavar="[options]", **settings)
        self.example = example
        self.error_code = error_code

    @property
    def flags(self) -> dict[str, Flag]:
        return {flag.opts[0]: flag for flag in self.params if isinstance(flag, Flag)}

    def parse(self, name: str, arguments: list[str]) -> click.Context | None:
        """None asks for help."""
        spelled_out = self._spell_out(arguments)
        return None if spelled_out is None else self.make_context(name, spelled_out)

    def run(self, name: str, arguments: list[str]) -> int:
        """Returns the exit code, or raises `CommandError`."""
        try:
            if (context := self.parse(name, arguments)) is None:
                say(self.get_help(click.Context(self, info_name=name, max_content_width=110)))
                return 0
            with context:
                return int(self.invoke(context) or 0)
        except click.UsageError as error:
            failure = CommandError(f'{error.format_message()}\nSee "{name} -help".')
        except CommandError as error:
            failure = error
        failure.exit_code = self.error_code
        raise failure

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The module's docstring says what the command does, and the function's adds the details."""
        import inspect

        formatter.write_paragraph()
        with formatter.indentation():
            summary = inspect.getmodule(self.callback).__doc__
            formatter.write_text(f"{summary}\n\n{inspect.cleandoc(self.help or '')}".strip())
        with formatter.section("Example"):
            formatter.write("".join(f"  {line}\n" for line in self.example.splitlines()))

    def _spell_out(self, arguments: list[str]) -> list[str] | None:
        """Rewrite the arguments so that each flag has one dash and a value. None asks for help."""
        known = self.flags
        flags: list[str] = []
        positional: list[str] = []
        remaining = iter(arguments)
        for word in remaining:
            name, equals, value = (word[1:] if word.startswith("--") else word).partition("=")
            if word == "--":
                positional += remaining
            elif not is_flag(word):
                positional.append(word)
            elif name in ("-h", "-help"):
                return None
            elif name not in known:
                raise click.UsageError(f"there is no option {name}.{did_you_mean(name, known)}")
            elif equals or known[name].is_switch:
                if equals and not value and known[name].is_switch:
                    raise click.UsageError(f"{name}= needs true or false after it.")
                flags += [name, value if equals else "true"]
            elif (following := next(remaining, None)) is not None:
                flags += [name, following]
            else:
                raise click.UsageError(f"{name} needs a value, as in {name}={known[name].metavar}.")
        return [*flags, "--", *positional]


def local_command(example: str) -> Callable[[Callable[..., int | None]], Command]:
    """A command that talks to no agent. Its function returns the exit code, or None for 0."""
    return click.command(cls=Command, example=example)


def switch(
    flag: str, help: str, name: str = "", default: bool | None = False, **settings: Any
) -> Decorator[Any]:
    return click.option(
        flag, *filter(None, [name]), cls=Flag, type=click.BOOL, default=default, help=help, **settings
    )


def option(flag: str, metavar: str, help: str, name: str = "", **settings: Any) -> Decorator[Any]:
    """Give `type=str` for a local path, which must keep the bytes that the system knows it by."""
    settings.setdefault("type", as_text)
    return click.option(flag, *filter(None, [name]), cls=Flag, metavar=metavar, help=help, **settings)


def argument(name: str, metavar: str, **settings: Any) -> Decorator[Any]:
    """A metavar in square brackets makes the argument optional.

    The metavar also tells a shell what to offer, here and for options. `completes=` overrides it: see
    completing/parameters.py.
    """
    settings.setdefault("type", as_text)
    return click.argument(
        name, cls=Argument, metavar=metavar, required=not metavar.startswith("["), **settings
    )


def combined(*decorators: Decorator[Any]) -> Decorator[Any]:
    def decorate(callback: Callback) -> Callback:
        for decorator in reversed(decorators):
            callback = decorator(callback)
        return callback

    return decorate


def key_values(flag: str, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair or pair.startswith("="):
            raise click.UsageError(f'{flag} takes KEY=VALUE, not "{pair}".')
    return {key: value for key, _, value in (pair.partition("=") for pair in pairs)}


json_switch = switch("-json", "Print JSON.", "as_json")
verbose_switch = switch("-verbose", "Show full ids and more detail.")
detach_switch = switch("-detach", "Print the evaluation's id and return at once.")
