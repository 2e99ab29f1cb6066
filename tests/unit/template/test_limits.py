import pytest

from muster.model.query import MembersQuery
from muster.template import limits
from muster.template.errors import TemplateError
from tests.unit.template.cases import member, rendering, text_of

DOUBLED = "{{ $v := 1 }}{{ range 40 }}{{ $v = sprig_list $v $v }}{{ end }}"
CYCLE = '{{ $v := sprig_dict }}{{ $_ := sprig_set $v "a" $v }}'
MEGABYTE = '(sprig_repeat 1000000 "a")'
WALKERS = ["print", "toJSON", "toYAML", "toTOML", "sprig_deepCopy", "sprig_deepEqual $v"]

TOO_MUCH = [
    ("é" * (limits.MAX_SOURCE_BYTES // 2 + 1), "larger than the limit"),
    ("{{1}}" * (limits.MAX_TOKENS // 3), "tokens"),
    ("{{ if 1 }}" * 5000, "nested deeper"),
    ("{{ " + "(" * 5000 + " }}", "nested deeper"),
    ("{{ " + "9" * 5000 + " }}", "number is longer"),
    ('{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "call each other deeper"),
    ('{{ define "a" }}{{ executeTemplate "a" }}{{ end }}{{ template "a" }}', "call each other deeper"),
    ("{{ range 9223372036854775807 }}{{ end }}", "steps"),
    ("{{ loop 9223372036854775807 }}", "steps"),
    ("{{ sprig_until -9223372036854775807 }}", "steps"),
    ("{{ range 99 }}{{ scratch.Set (print .) " + MEGABYTE + " }}{{ end }}", "steps"),
    ('{{ regexReplaceAll "a*b|a" "" (sprig_repeat 100000 "a") }}', "steps"),
    ("{{ regexMatch " + MEGABYTE + ' "a" }}', "pattern is longer"),
    ('{{ sprig_repeat 9223372036854775807 "ab" }}', "grows beyond"),
    ('{{ indent 1000000 (sprig_repeat 1000 "a\\n") }}', "grows beyond"),
    ('{{ replaceAll "a" ' + MEGABYTE + " " + MEGABYTE + " }}", "grows beyond"),
    ('{{ printf (sprig_repeat 1000 "%1000000[1]d") 1 }}', "grows beyond"),
    ("{{ range 5 }}{{ " + MEGABYTE + " }}{{ end }}", "grows beyond"),
    ('{{ sprig_repeat 3000000 "é" }}', "grows beyond"),
    ('{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}', "grows beyond"),
    ('{{ parseJSON (sprig_repeat 50000 "[") }}', "nested deeper"),
    ('{{ parseYAML (sprig_repeat 500 "[") }}', "nested deeper"),
    (CYCLE + "{{ mergeMap $v $v }}", "nested deeper"),
    *((f"{CYCLE}{{{{ {walker} $v }}}}", "nested deeper") for walker in WALKERS),
    *((f"{DOUBLED}{{{{ {walker} $v }}}}", "steps") for walker in WALKERS),
]


@pytest.mark.parametrize(("source", "message"), TOO_MUCH, ids=[source[-40:] for source, _ in TOO_MUCH])
def test_too_much_is_an_error(source, message):
    with pytest.raises(TemplateError, match=rf"^line 1, column \d+: .*{message}"):
        text_of(source)


def test_a_long_else_if_chain_is_not_nesting():
    chain = "".join(f"{{{{ else if eq $n {number} }}}}{number}" for number in range(1000))
    assert text_of("{{ $n := 999 }}{{ if false }}" + chain + "{{ end }}") == "999"


def test_the_deepest_call_can_print_the_deepest_value():
    value = "[" * limits.MAX_VALUE_DEPTH + "]" * limits.MAX_VALUE_DEPTH
    source = (
        '{{ define "a" }}{{ if . }}{{ template "a" subtract 1 . }}{{ else }}'
        f'{{{{ parseYAML "{value}" }}}}{{{{ end }}}}{{{{ end }}}}'
        f'{{{{ template "a" {limits.MAX_CALL_DEPTH // 2 - 2} }}}}'
    )
    assert text_of(source) == value


def test_a_pattern_that_would_backtrack_is_answered():
    assert text_of('{{ regexMatch "(a*)*b" (sprig_repeat 100000 "a") }}') == "false"


def test_ten_thousand_instances_fit():
    source = '{{ range $i, $s := nomadService "web" }}server s{{ $i }} {{ .Address }}:{{ .Port }}\n{{ end }}'
    text = text_of(source, {MembersQuery("web"): tuple(member(number) for number in range(10_000))})
    assert text.count("\n") == 10_000


def test_the_number_of_queries_is_bounded_before_and_after_they_are_answered():
    source = '{{ range 9999 }}{{ nomadService (print "s" .) }}{{ end }}'
    queries = rendering(source).queries
    assert len(queries) == limits.MAX_QUERIES
    with pytest.raises(TemplateError, match="different queries"):
        text_of(source, dict.fromkeys(queries, ()))
