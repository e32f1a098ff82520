from operator import attrgetter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pythonosc.osc_bundle_builder import OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from timbrify import InputError
from timbrify_bridge.serve.arguments import atoms_of, read_arguments
from timbrify_bridge.serve.desk import Settings
from timbrify_bridge.serve.osc import messages_in
from timbrify_bridge.serve.studio import Studio
from timbrify_bridge.serve.verbs import VERBS, find_verb, reference

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def read(address, *atoms):
    verb, _ = find_verb(f"/timbrify/{address}")
    return read_arguments(atoms, verb.arguments, verb.option_list)


@pytest.mark.parametrize(
    ("atoms", "expected"),
    [
        (("a", "dark trap", 140, 4), {"prompt": "dark trap", "bpm": 140, "bars": 4}),
        (("a", "trap", 808.0, 97.30000305, 2.0), {"prompt": "trap 808", "bpm": 97.3, "bars": 2}),
        (("a", 808.0, 0.0, 0.0), {"prompt": "808", "bpm": 0, "bars": 0}),
        (("a", "house", "120", "8"), {"prompt": "house", "bpm": 120, "bars": 8}),
        (("a", "house", "seed=3", 120, "key=F#m"), {"prompt": "house", "bpm": 120, "seed": 3, "key": "F#m"}),
        (("a", "a=b", "house"), {"prompt": "a=b house"}),
    ],
)
def test_clients_habits_are_understood(atoms, expected):
    assert read("loop", *atoms) == {"id": "a"} | expected


def test_notes_are_the_numbers_that_end_the_message():
    given = read("notes", "a", "sliding", 808.0, 0.0, 1.5, 36.0, 100.0)
    assert (given["timbre"], given["notes"]) == ("sliding 808", [(0, 1.5, 36, 100)])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (("loop", "a"), "Give prompt"),
        (("loop", "a", "house", 120, 2.5), "Bad bars '2.5'"),
        (("note", 128, 100), "from 0 to 127"),
        (("tempo", "nan"), "Bad bpm"),
        (("tempo", 120, 4), "too many"),
        (("clip/part", "a", 1, 0, 1, 60), "four numbers"),
    ],
)
def test_bad_arguments_are_named(message, cause):
    with pytest.raises(InputError, match=cause):
        read(*message)


@seeded
@given(st.sampled_from(VERBS), st.lists(st.text() | st.floats() | st.integers() | st.booleans() | st.binary()))
def test_any_arguments_are_read_or_refused(verb, values):
    try:
        given = read_arguments(atoms_of(values), verb.arguments, verb.option_list)
    except InputError:
        return
    assert {argument.name for argument in verb.arguments if argument.required} <= given.keys()


@seeded
@given(st.recursive(st.integers(0, 99), lambda inner: st.lists(inner, max_size=4)))
def test_nested_bundles_give_their_messages_in_order(tree):
    leaves = []

    def build(node):
        if isinstance(node, int):
            leaves.append(build_msg("/a" + "b" * (node % 5), [node]))
            return leaves[-1]
        bundle = OscBundleBuilder(2e9)
        for child in node:
            bundle.add_content(build(child))
        return bundle.build()

    assert list(messages_in(build(tree).dgram)) == [leaf.dgram for leaf in leaves]


@pytest.mark.parametrize("size", [0, -4, 2**31 - 1])
def test_a_bundle_with_a_false_size_ends(size):
    assert len(list(messages_in(b"#bundle\0" + bytes(8) + size.to_bytes(4, signed=True) * 8))) <= 8


def test_every_verb_has_its_handler(tmp_path):
    studio = Studio(Settings(tmp_path), lambda: None)
    assert all(callable(attrgetter(verb.handler)(studio)) for verb in VERBS)
    assert [find_verb(f"/timbrify/pad/{pad}/keep")[0] for pad in (0, 9, "N")] == [None] * 3


def test_the_reference_page_is_the_table():
    assert reference() in (Path(__file__).parents[3] / "docs" / "osc.md").read_text()
