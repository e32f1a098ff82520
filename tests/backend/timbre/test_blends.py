import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timbrify.errors import InputError
from timbrify.timbre.blends import parse_blend


@pytest.mark.parametrize(
    ("prompt", "parts"),
    [
        ("warm pad", [("warm pad", 1)]),
        ("rhodes:3 + bell", [("rhodes", 0.75), ("bell", 0.25)]),
        (" piano : 0,5+strings:.5 + choir:0", [("piano", 0.5), ("strings", 0.5)]),
        ("pad: 75% + 808:25%", [("pad", 0.75), ("808", 0.25)]),
        ("bass: deep and round", [("bass: deep and round", 1)]),
    ],
)
def test_shares(prompt, parts):
    assert parse_blend(prompt) == parts


@pytest.mark.parametrize("prompt", ["", "  ", "+", "?!", ":2", "pad:0", "pad:-1 + bell:2", "a+" * 9])
def test_refusals(prompt):
    with pytest.raises(InputError):
        parse_blend(prompt)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab0159+:.,-% é\n"))
def test_any_text_gives_shares_of_one_or_a_refusal(prompt):
    try:
        parts = parse_blend(prompt)
    except InputError:
        return
    assert sum(share for _, share in parts) == pytest.approx(1) and all(text for text, _ in parts)
