"""Whatever the filter, it gives a verdict or an InputError."""

import json

from hypothesis import given
from hypothesis import strategies as st

from muster.wire.decode import InputError
from muster.wire.filter import compile_filter
from tests.fuzz.fuzzing import damaged, fuzz, soup
from tests.fuzz.values import TEXTS, json_of
from tests.unit.wire.test_filter import HOLDS, ROW

WORDS = sorted({*HOLDS.split(), *'(){}[],."`\\ \0\ud800', "not ", " and "})
SELECTORS = st.sampled_from(
    [
        *(
            "Node",
            "Node.Meta.a",
            "Service.Service",
            "Service.Port",
            "Service.Tags",
            "Service.Tags.0",
            "Checks",
        ),
        *(
            "Service.Share",
            "Service.Meta",
            "Checks.9.Status",
            "Service.Kind",
            "Any",
            "Any.a",
            "Any.0",
            "k",
            "v",
            "v.a",
        ),
    ]
) | st.builds(
    str.format,
    st.sampled_from(['Any["{}"]', '"/Checks/{}"', "Service.Tags[`{}`]"]),
    TEXTS | st.just("9" * 5000),
)
VALUES = (
    st.sampled_from(["a", "80", "-1.5", "true", "9" * 5000])
    | TEXTS.map("`{}`".format)
    | TEXTS.map(json.dumps)
)
_COMPARISONS = [
    "{} == {}",
    "{} != {}",
    "{1} in {0}",
    "{} not contains {}",
    "{} matches {}",
    "{} is empty",
    "{} is nil",
]
_JUNCTIONS = ["{1} and {2}", "({1} or {2})", "not {1}", "any {} as k, v {{ {} }}", "all {} as v {{ {} }}"]
FILTERS = st.recursive(
    st.builds(str.format, st.sampled_from(_COMPARISONS), SELECTORS, VALUES),
    lambda inner: st.builds(str.format, st.sampled_from(_JUNCTIONS), SELECTORS, inner, inner),
    max_leaves=3,
)


def verdict(text, row):
    """None if it is refused."""
    try:
        found = compile_filter(text)(row)
    except InputError as error:
        assert str(error).isprintable() and 5 < len(str(error)) < 1000
        return None
    assert isinstance(found, bool)
    return found


@fuzz(80)
@given(soup(WORDS) | damaged(HOLDS.strip().split("\n"), soup(WORDS, 2)))
def test_any_text(text):
    verdict(text, ROW)


@fuzz(80)
@given(FILTERS, json_of(st.sampled_from(["a", "", "80"]), st.sampled_from(["a", "0"])))
def test_any_well_formed_filter_on_any_row_and_its_negation(text, value):
    row = ROW | {"Any": value}
    if (found := verdict(text, row)) is not None:
        assert verdict(f"not ({text})", row) in (not found, None)  # The longer text may be over a limit.


@fuzz(40)
@given(st.text(max_size=20))
def test_a_quoted_text_equals_itself(text):
    as_bytes = "".join(f"\\x{byte:02x}" for byte in text.encode())
    for spelling in (json.dumps(text, ensure_ascii=False), f'"{as_bytes}"'):
        assert verdict(f"Any == {spelling}", {"Any": text}) is True
        assert verdict(f"Any == {spelling}", {"Any": f"{text}a"}) is False
