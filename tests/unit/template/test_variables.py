"""What real Nomad cannot be asked about variables in templates. The shapes are in tests/compat."""

import pytest

from muster.model.query import TooLarge
from muster.model.variable_query import OpenVariable, VariableFacts, VariableListQuery, VariableQuery
from muster.template.errors import TemplateError
from muster.template.parser import parse_template
from muster.template.render import render

FACTS = VariableFacts(
    namespace="prod", path="a", create_index=1, modify_index=1, create_time=1, modify_time=1
)
ANSWERS = {
    VariableQuery("prod", "a"): (OpenVariable(facts=FACTS, items={"word": "(hunter2"}),),
    VariableQuery("prod", "none"): (),
    VariableListQuery("prod", "none"): (),
    VariableListQuery("prod", "many"): (TooLarge(),),
}


def rendered(source):
    environment = {"NOMAD_NAMESPACE": "of-the-tasks-own-choosing", "NOMAD_REGION": "global"}
    return render(
        parse_template(source), environment=environment, answers=ANSWERS, now_ns=0, namespace="prod"
    )


@pytest.mark.parametrize(
    "use",
    ["parseInt", "parseBool", "sprig_fail", "mustEnv", "nomadVar", "sockaddr", "sprig_upper | parseFloat"],
)
def test_no_error_quotes_an_item(use):
    with pytest.raises(TemplateError, match=r"line 1, column \d+: \w+: it failed") as error:
        rendered(f'{{{{ (nomadVar "a").word.Value | {use} }}}}')
    assert "hunter" not in str(error.value).lower() + repr(ANSWERS)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('{{ (nomadVar "a").word | toUpper }}', "must be a string, not a NomadVarItem; use its .Value"),
        ('{{ nomadVar "a.b" }}', 'is not of the form "path"'),
        ('{{ nomadVarList "@*" }}', 'is not of the form "path"'),
        ('{{ nomadVar "a@prod.other" }}', "names another region"),
        ('{{ nomadVarList "many" }}', "more than the limit of 2,000 variables"),
    ],
)
def test_a_mistake_is_named(source, cause):
    with pytest.raises(TemplateError) as error:
        rendered(source)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("call", "query"),
    [("nomadVar", VariableQuery("prod", "none")), ("nomadVarListSafe", VariableListQuery("prod", "none"))],
)
def test_what_is_absent_is_awaited(call, query):
    rendering = rendered(f'{{{{ {call} "none" }}}}')
    assert (rendering.text, rendering.awaited) == (None, {query})
