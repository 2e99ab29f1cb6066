"""Syntax errors name their place and cause, and the three readers agree on what a file means."""

import pytest

from muster.hcl.errors import HclError
from muster.hcl.evaluator import constant
from muster.hcl.json_reader import parse_json
from muster.hcl.legacy import parse_legacy
from muster.hcl.parser import parse


def message(read, text):
    with pytest.raises(HclError) as caught:
        read(text, "f")
    return str(caught.value)


def tree(body):
    values = {name: constant(attribute.expression) for name, attribute in body.attributes.items()}
    return values | {block.name: tree(block.body) for block in body.blocks}


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ('a {\n  b = "c\n}', "f:2:7: this string is not closed on its line"),
        ("a {\n  b {\n  }", 'f:1:1: this "a" block has no closing "}"'),
        ("a {\n  b {\n  c {}\n}", 'f:2:3: a "}" is missing, probably this block\'s: the one on line 4'),
        ("a {\n  b {\n  }\n  }\n}", 'f:4:3: there is one "}" too many, probably this one'),
        ("a = 1\n}", 'f:2:1: this "}" closes nothing'),
        ("a = 30s", "f:1:7: a number takes no unit"),
        ('a = "b”', "f:1:7: this string ends with a curly quotation mark"),
        (
            "a\u200b = 1",
            'f:1:2: expected "{" on the line of "a", or "=" right after that name, but found an in',
        ),
        ("a = 1\na = 2", 'f:2:1: "a" was already set on line 1'),
        ("a =\nb = 1", "f:1:4: expected a value before the end of the line"),
        ("a = 1, b = 2", 'f:1:6: expected a new line, but found ","'),
        ("a = [1\n2]", 'f:2:1: expected "," or "]"'),
        ("é = “x”", "f:1:5: expected a value, but found a curly quotation mark"),
        ("a = 'x'", "f:1:5: expected a value, but found a single quote"),
        ('a = "C:\\dir"', "f:1:8: \\d is not an escape"),
        ('a = "\\ud800"', "f:1:6: \\ud800 is not a Unicode character"),
        ("a = <<EOT\ntext\n", 'f:1:5: this heredoc has no closing line "EOT"'),
        ('a = "${B:-c}"', 'f:1:9: expected "}" to close ${ (write $${ for a literal ${)'),
        ('a = "%{if true}b"', "f:1:6: this %{ if } has no %{ endif }"),
        ('a = "%{endfor}"', "f:1:6: this %{ endfor } closes nothing"),
        ("/* a = 1", "f:1:1: expected an argument or a block, but found a comment that is never closed"),
        ("a = \x1b[2J", 'f:1:5: expected a value, but found "\\x1b"'),
        ('a = "\udc80"', "f:1:6: this is not valid text"),
    ],
)
def test_native_syntax_error(text, start):
    assert message(parse, text).startswith(start)


def test_a_byte_order_mark_crlf_and_tabs_change_nothing():
    clean = 'a "l" {\n  b = <<-EOT\n    é\n  EOT\n}\n'
    messy = "\ufeff" + clean.replace("  ", "\t").replace("\n", "\r\n")
    assert tree(parse(messy, "f")) == tree(parse(clean, "f")) == {"a": {"b": "é\n"}}


@pytest.mark.parametrize(
    "text",
    [
        'plugin "p" { "a.b" = "${x["y"]}"\n n = [16] }',
        'plugin { p { a.b = "${x["y"]}", n = [0x10,], } }',
        'plugin = { p = [{ a.b = "" a.b = "${x["y"]}" n = [020] }] }',
        '{"plugin": [{"p": {"a.b": "${x[\\"y\\"]}", "n": [16]}}]}',
    ],
)
def test_every_legacy_spelling_gives_one_tree(text):
    assert tree(parse_legacy(text, "f")) == {"plugin": {"p": {"a.b": '${x["y"]}', "n": [16]}}}


def test_a_legacy_heredoc_is_plain_text():
    assert tree(parse_legacy("a = <<-EOT\n  ${b}\n  EOT\n", "f")) == {"a": "${b}\n"}


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("a {\n  b = c\n}", "f:2:7: expected a value (text goes in double quotes)"),
        ("a {\n  b\n}", 'f:2:3: "b" must be followed by "=" or "{"'),
        ('a = "' + "${b}" * 100, "f:1:5: this string is not closed"),
        ('{\n  "a": 1,\n}', 'f:2:9: JSON allows no comma before "}"'),
        ('{"a": 1\n "b": 2}', 'f:2:2: expected "," or "}"'),
        ('{"a": "\\q"}', "f:1:8: this is not a JSON escape"),
        ('{"a": "\\ud800"}', "f:1:7: this string holds half of a surrogate pair"),
        ('{"a": NaN}', 'f:1:7: expected a JSON value, but found "NaN"'),
    ],
)
def test_legacy_and_json_errors(text, start):
    assert message(parse_legacy, text).startswith(start)


def test_json_values_know_their_position():
    root = parse_json('{"a":\n  [null, -1.5e1, "\\ud83d\\ude00"]}', "f")
    assert constant(root) == {"a": [None, -15, "\U0001f600"]}
    assert root.items[0][1].items[1].position == "f:2:10"
