import pytest

from muster.template.environment_file import parse_environment_file
from muster.template.errors import TemplateError
from muster.template.limits import MAX_ENVIRONMENT_FILE_CHARACTERS, MAX_ENVIRONMENT_VARIABLES
from tests.unit.template.cases import ENVIRONMENT_FILE, text_of

EXPECTED = {
    "T_PLAIN": "a b",
    "T_EXPORTED": 'x\tyé"',
    "T_SINGLE": r"a\n#b",
    "T_HASH": "a",
    "T_SPACED_HASH": "a",
    "T_EMPTY": "",
    "T_ONLY_COMMENT": "",
    "T_MIXED": "ab cd ef",
    "T_AFTER": "a  b",
    "T_DOT.AND/SLASH": r"a\nb",
    "T_DOLLAR": "$T_PLAIN",
    "T_PAIR": "😀/",
    "T_KEPT": " é ",
    "T_EQUALS": "a=b",
    "T_TWICE": "2",
}


def test_quoting_comments_and_export():
    assert parse_environment_file(ENVIRONMENT_FILE) == EXPECTED


def test_a_byte_order_mark_crlf_and_tabs_read_like_a_clean_file():
    assert parse_environment_file("\ufeff" + ENVIRONMENT_FILE.replace("\n", " \t\r\n\t")) == EXPECTED


def test_to_json_carries_any_value():
    value = "a \"b\" 'c' # <d>\\\n\té"
    text = text_of('A={{ env "A" | toJSON }}', environment={"A": value})
    assert parse_environment_file(text) == {"A": value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A=1\n\n  secret", 'line 3, column 3: .* has no "="'),
        ("A-B=secret", "line 1, column 1: a variable's name"),
        ("1A=secret", "a variable's name"),
        ("=secret", "a variable's name"),
        ('A="secret\nmore"', "line 1, column 3: this quote is not closed"),
        ("A=secret's", "line 1, column 9: this quote is not closed"),
        (r'A="secret\x"', "only JSON's escapes"),
        (r'A="secret\u0000"', "NUL"),
        ("A=secret\x00", "line 1, column 9: .* control character"),
        pytest.param("A=1\n" * (MAX_ENVIRONMENT_VARIABLES + 1), "limit of", id="many"),
        pytest.param("A=" + "a" * MAX_ENVIRONMENT_FILE_CHARACTERS, "limit of", id="long"),
    ],
)
def test_a_mistake_is_located_without_showing_the_value(text, message):
    with pytest.raises(TemplateError, match=message) as caught:
        parse_environment_file(text)
    assert "secret" not in str(caught.value)
