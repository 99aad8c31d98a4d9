import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoggraph as dg
from dialoggraph.data.text.pronouns import rewrite_with_pronouns
from dialoggraph.data.text.texts import Texts
from dialoggraph.models.vqa import follow_ups
from dialoggraph.models.vqa.mentions import words_that_are_not_nouns
from dialoggraph.models.vqa.rewriting import rewrite

NOT_NOUNS = frozenset("big red brown sitting holding riding visible wearing old young".split())


def read(question, *history, caption="", weights=None):
    """By default, later rounds weigh more."""
    weights = np.arange(1.0, len(history) + 2) if weights is None else np.array(weights)
    return rewrite(question, dg.Dialog(caption, history), weights, NOT_NOUNS).question


@pytest.mark.parametrize(
    ("said", "question", "expected"),
    [
        (("is there a dog", "yes"), "What color is it?", "what color is the dog"),
        (("is there a dog", "yes"), "are its ears big", "are the dog's ears big"),
        (("is there a dog", "yes"), "what kind", "what kind of dog"),
        (("any fire hydrants", "2"), "what color", "what color are the fire hydrants"),
        (("any trees", "yes"), "how many?", "how many trees"),
        (("is the cat orange", "no"), "what color is it", "what color is the cat"),
        (("what color is the bus", "can't tell"), "is it big", "is the bus big"),
        (("what is the man holding", "umbrella"), "is it red", "is the umbrella red"),
        (("what is the man holding", "umbrella"), "how old is he", "how old is the man"),
        (("where is the cat", "on the sofa"), "is it big", "is the cat big"),
        (("is the woman young", "yes"), "what color is her hat", "what color is the woman's hat"),
        (("is the woman young", "yes"), "who is next to her", "who is next to the woman"),
        (("any pets", "no, only a quokka"), "is it big", "is it big"),
        (("is there a quokka", "yes"), "is it big", "is the quokka big"),
    ],
)
def test_a_question_is_completed_from_the_round_before(said, question, expected):
    assert read(question, said) == expected


@pytest.mark.parametrize(
    "question",
    [
        "Is it sunny?",
        "what time of day is it",
        "is it a color photo",
        "does it look like rain",
        "is it indoors",
        "is the cat in its bed",
        "does the jar have anything in it",
        "what is he doing",
        "what color are they",
        "what color is the sky",
    ],
)
def test_a_question_is_left_exactly_as_it_was_if_nothing_fits(question):
    assert read(question, ("is there a dog", "yes")) == question


@pytest.mark.parametrize("denial", [("is there a cat", "no"), ("can you see the cat", "no"), ("how many cats", "0")])
def test_what_was_denied_is_passed_over(denial):
    assert read("what color", ("is there a dog", "yes"), denial) == "what color is the dog"


def test_things_wear_nothing():
    assert read("what are they wearing", ("any trees", "yes"), caption="two men") == "what are the men wearing"


def test_the_edges_decide():
    history = ("is there a dog", "yes"), ("is there a ball", "yes"), ("is there a cat", "no")
    things = [read("it", *history, caption="a bus", weights=weights) for weights in np.eye(4)]
    assert things == ["the bus", "the dog", "the ball", "it"]


@given(st.lists(st.text(" aeinthsr'?é", max_size=20) | st.just("is it the"), min_size=4, max_size=4))
def test_any_text_is_read_and_only_words_of_the_dialog_are_put_in(texts):
    question, caption, *said = texts
    reading = rewrite(question, dg.Dialog(caption, [tuple(said)]), np.ones(2), NOT_NOUNS)
    known = {*Texts.of(texts).lexicon, "the", "'s"}
    assert set(Texts.of([reading.question]).lexicon) <= known
    assert reading.node is not None or reading.question == question


def test_nouns_are_told_from_other_words_by_where_they_stand():
    texts = Texts.of([f"is the {noun} red" for noun in ("bus", "cat")] * 5 + ["a red bus", "see the bus"] * 4)
    assert words_that_are_not_nouns(texts) & {"red", "bus", "cat"} == {"red"}


def test_follow_ups_point_at_the_round_that_named_something_new(monkeypatch):
    monkeypatch.setattr(follow_ups, "_SHARE", 1)
    history = [("any trees", "yes"), ("any cars", "no"), ("is the dog big", "yes"), ("why", "fed"), ("so", "so")]
    corpus = dg.read_dialogs([dg.Dialog("a dog", history, 1)])
    texts, rewrites = follow_ups.with_follow_ups(corpus, *rewrite_with_pronouns(corpus), {"big", "fed"})
    assert [rewrites.antecedents[round_].tolist() for round_ in range(5)] == [[], [1], [1], [], []]
    assert all(" it" not in texts[text] for text in rewrites.question[1:3])
