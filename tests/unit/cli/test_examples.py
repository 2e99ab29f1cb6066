"""Every example in a command's or a group's help is one that the parser takes."""

import re
import shlex

import click
import pytest

from muster.cli.main import GROUPS, load, summary

NAMES = ["", *(f"{group} {word}".strip() for group, words in GROUPS.items() for word in words)]


def invocations(example):
    """The words of each `muster` in a line of shell."""
    lexer = shlex.shlex(re.sub(r'"\$\((.*)\)"', r"; \1", example), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word.strip("();<>|&"):
            commands[-1].append(word)
        else:
            commands.append([])
    return [words[1:] for words in commands if words[:1] == ["muster"]]


def parse(words):
    """Returns the command's name."""
    name = ""
    while name in GROUPS:
        assert words[0] in GROUPS[name]
        name, words = f"{name} {words[0]}".strip(), words[1:]
    assert load(name).command.parse(name, words)
    return name


@pytest.mark.parametrize("name", NAMES)
def test_help_has_an_example_of_its_own_that_parses(muster, name):
    result = muster(*name.split(), "-help")
    lines = result.out.partition("\nExample:\n")[2].partition("\n\n")[0].splitlines()
    assert result.code == 0
    assert all(map(invocations, lines))
    shown = [parse(words) for line in lines for words in invocations(line)]
    assert any(each.split()[: len(name.split())] == name.split() for each in shown)
    assert summary(name) == load(name).__doc__.partition("\n")[0]


@pytest.mark.parametrize(
    "stale", ["muster job stop -prune web", "echo | muster job run", "(muster var get -out=yaml a > b)"]
)
def test_a_stale_example_is_noticed(stale):
    [words] = invocations(stale)
    with pytest.raises(click.UsageError):
        parse(words)
