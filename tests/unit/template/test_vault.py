"""What templates ask of Vault. The shapes of the answers are in tests/compat."""

import msgspec
import pytest

from muster.model.query import KeyQuery, Pair
from muster.model.vault_secret import Secret, SecretRequest
from muster.node.vault.client import VaultReply
from muster.template.errors import TemplateError
from muster.template.parser import parse_template
from muster.template.render import render

SECRETS = {
    SecretRequest("read", "kv/a"): Secret(
        "1", msgspec.json.encode(VaultReply(request_id="r", data={"word": "(hunter2", "n": 5}))
    )
}


def rendered(source, answers=None):
    return render(parse_template(source), environment={}, answers=answers or {}, secrets=SECRETS, now_ns=0)


def test_nothing_is_written_with_the_stand_in_for_a_missing_answer():
    source = '{{ secret "pki/issue" (printf "name=%s" (keyOrDefault "name" "default")) }}'
    assert rendered(source).requests == set()
    answers = {KeyQuery("name", False): (Pair(key="name", value=b"web"),)}
    assert rendered(source, answers).requests == {SecretRequest("write", "pki/issue", (), (("name", "web"),))}


def test_an_answer_counts_without_a_request_id():
    secrets = {SecretRequest("read", "kv/a"): Secret("1", msgspec.json.encode(VaultReply(data={"n": "x"})))}
    template = parse_template('{{ with secret "kv/a" }}{{ .Data.n }}{{ end }}')
    assert render(template, environment={}, answers={}, secrets=secrets, now_ns=0).text == "x"


def test_the_same_write_is_one_request_however_it_is_spelt():
    (one,) = rendered('{{ secret "pki/issue" "a=1" "b=2" }}').requests
    assert rendered('{{ "a = 1" | pkiCert "/pki//issue/" "b=2" }}').requests == {one}
    assert (str(one), repr(one)) == ("vault.write(pki/issue)", "SecretRequest(...)")


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        ("parseInt .word", "parseInt: it failed"),
        ('secret "kv/b" .word', 'argument 2 is not of the form "name=value"'),
        ('secret (print "kv/../" .word)', 'cannot have a part "." or ".."'),
        ('secrets (print "kv/\\n" .word)', "a character that does not print"),
        ('secret "/"', "the path is empty"),
        ("secret (sprig_repeat 200 .word)", "longer than the limit of 1,024 characters"),
        ('secret "kv/b" (sprig_repeat 40000 .word)', "longer than the limit of 262,144 characters"),
        ("toUpper .n", "not a number from Vault; pipe it through print"),
        ("eq .n 5", "cannot compare a number from Vault with an integer"),
    ],
)
def test_a_mistake_is_named_and_no_value(use, cause):
    with pytest.raises(TemplateError) as error:
        rendered(f'{{{{ with (secret "kv/a").Data }}}}{{{{ {use} }}}}{{{{ end }}}}')
    assert cause in str(error.value)
    assert "hunter" not in str(error.value)
