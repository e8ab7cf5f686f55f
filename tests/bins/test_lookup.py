"""Downloads the sentence encoder."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from idrl import IdrlError
from idrl.bins.lookup import Lookup
from idrl.bins.wording import words
from idrl.inference import graph_cache
from idrl.inference.sentences import SentenceEncoder

ITEMS = [("battery", "Depot"), ("tomatoes", "Green"), ("crème pot", "Blue"), ("box", "Blue")]
ITEMS += [("pizza box", "Blue"), ("pizza box", "Green"), ("bag", "Grey"), ("cookies", "Green")]
LOOKUP = Lookup(ITEMS)


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("BATTERIES", "Depot"),
        ("batetry", "Depot"),
        ("tomato", "Green"),
        ("cookie", "Green"),
        ("pot, creme", "Blue"),
        ("Where do I put my boxes?", "Blue"),
    ],
)
def test_another_wording_finds_the_listed_item(query, name):
    answer = LOOKUP.which(query)
    assert (answer["bin"], answer["needs_review"]) == (name, False)


def test_an_item_in_two_bins_or_in_none_needs_review():
    twice, unknown = LOOKUP.which("pizza box"), LOOKUP.which("zzyzx")
    assert twice["needs_review"] and {m["bin"] for m in twice["matches"]} == {"Blue", "Green"}
    assert unknown["needs_review"] and unknown["bin"] is None


@given(st.text(max_size=220))
def test_any_text_gets_an_answer_or_a_clear_refusal(text):
    if words(text) and len(text) <= 200:
        assert 0 <= json.loads(json.dumps(LOOKUP.which(text), allow_nan=False))["confidence"] <= 1
    else:
        with pytest.raises(IdrlError, match="name an item"):
            LOOKUP.which(text)


def test_a_long_list_is_encoded_once_and_a_question_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(graph_cache, "user_cache_path", lambda name: tmp_path)
    encode, names = SentenceEncoder(), [f"jar {number}" for number in range(200)]
    first, other, _ = encode(names), encode(names[::-1]), encode(["my pills"])
    monkeypatch.setattr(encode, "_network", None)
    assert (encode(names) == first).all() and (first != other).any()
    assert len([*tmp_path.glob("items/*")]) == 2


def test_the_command_goes_by_meaning_too(idrl):
    lines = idrl("which", "greasy pizza box", "an old iPhone", "democracy").stdout.splitlines()
    assert [json.loads(line)["bin"] for line in lines] == ["General waste", "Drop-off point", None]
