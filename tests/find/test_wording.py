import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dialoggraph.game.turn_reading import read_remark, read_turn
from dialoggraph.models.finder.probes import Probes
from dialoggraph.models.finder.questions import QUESTIONS
from dialoggraph.models.finder.wording import split_denials

PROBES = Probes(QUESTIONS, torch.zeros(len(QUESTIONS), 1), torch.zeros(len(QUESTIONS)))
DOG = "is there a dog"


def test_each_question_finds_its_own_probe():
    assert [PROBES.find(question) for question in QUESTIONS] == [(row, False) for row in range(len(QUESTIONS))]


@pytest.mark.parametrize(
    ("asked", "own", "opposite"),
    [
        ("Any people?", "is there a person", False),
        ("can you see any buses in the picture", "is there a bus", False),
        ("are there sofas", "is there a couch", False),
        ("is it a sunny day", "is it sunny", False),
        ("outside?", "is it indoors", True),
        ("is it at night", "is it daytime", True),
        ("is this photo black and white", "is it in color", True),
        ("is it orange", None, None),
        ("any other people", None, None),
        ("is the dog big", None, None),
        ("", None, None),
    ],
)
def test_paraphrases_find_a_probe_and_other_questions_none(asked, own, opposite):
    assert PROBES.find(asked) == (own and (QUESTIONS.index(own), opposite))


@pytest.mark.parametrize(
    ("remark", "rest", "denied"),
    [
        ("No people!", "", ["any people"]),
        ("a beach without people", "a beach", ["any people"]),
        ("a street with no cars at night", "a street at night", ["any cars"]),
        ("a lake, nobody around", "a lake", ["any people"]),
        ("there aren\u2019t any dogs or cats", "", ["any dogs", "any cats"]),
        ("it isn't sunny", "", ["is it sunny"]),
        ("a dog but not a cat", "a dog", ["any cat"]),
        ("a no parking sign", "a no parking sign", []),
        ("a plane that is not moving", "a plane that is not moving", []),
        ("a piano on snow", "a piano on snow", []),
    ],
)
def test_denials_are_taken_out_of_a_remark(remark, rest, denied):
    assert split_denials(remark) == (rest, denied)


@pytest.mark.parametrize(
    ("answer", "lines"),
    [
        (None, []),
        ("I don't know", []),
        ("dont remember", []),
        ("?", []),
        ("not sure, but it is on a beach", [("", "it is on a beach")]),
        ("Y", [(DOG, "Y")]),
        ("two", [(DOG, "yes")]),
        ("yes, it is", [(DOG, "yes")]),
        ("no dogs", [(DOG, "no")]),
        ("no, a cat", [(DOG, "no"), ("", "a cat")]),
        ("yes but no people", [(DOG, "yes"), ("any people", "no")]),
        ("no people", [("any people", "no")]),
        ("a red kite", [("", "a red kite")]),
    ],
)
def test_free_answers_to_a_yes_or_no_question(answer, lines):
    assert read_turn(DOG, answer, PROBES) == lines


@given(st.lists(st.sampled_from(["no", "not", "a", "dog", "or", ",", "without", "it is", "'", "\n", "猫", "yes"])))
def test_any_text_is_read_as_pairs_of_texts_that_say_something(words):
    text = " ".join(words)
    for question, answer in [*read_remark(text), *read_turn(DOG, text, PROBES)]:
        assert answer.strip()
        assert question != "any "
