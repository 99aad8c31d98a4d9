import copy
import io
import json
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import dialoggraph as dg
from dialoggraph.game.photo_search import PhotoSearch
from dialoggraph.models.finder.second_look import KINDS, NOISE, in_doubt
from dialoggraph.vision.photo_index import GivenIndex, Indexed
from tests.finders import QUESTIONS, labelled_vectors, write_photo
from tests.tiny_blip import PlainBlip

VECTORS, DIALOGS = labelled_vectors(30, seed=1)
POOL = dg.Pool(VECTORS)
INDEX = GivenIndex(Indexed(POOL.keys, POOL.vectors))
TURNS = st.tuples(
    st.sampled_from(["", "is the bus red", "any okapi", "any people", *QUESTIONS[:2]]),
    st.sampled_from([None, "yes", "no", "a big cat", "no man", "no, a cat"]),
)


def entropy(chances):
    return -sum(p * math.log(p) for p in chances if p > 0)


def test_it_asks_what_tells_most_and_never_twice(finder):
    search = PhotoSearch(finder, INDEX, "a red bus")
    yes = finder.probes().log_likelihoods(range(5), POOL.vectors)[:, 1].exp()
    gains = dict.fromkeys(QUESTIONS)
    while (question := search.ask()) is not None:
        prior = search.scores.softmax(0)
        for text in gains:
            chances = yes[QUESTIONS.index(text)]
            left = sum(share * entropy([p, 1 - p]) for share, p in zip(prior, chances, strict=True))
            gains[text] = entropy([prior @ chances, 1 - prior @ chances]) - left
        assert max(gains.values()) - gains.pop(question) < 0.003
        assert search.ask() == question
        search.tell("yes" if len(gains) % 2 else None)
    assert not gains


def test_it_stops_when_the_photos_are_alike_and_skips_what_was_said(finder):
    assert PhotoSearch(finder, GivenIndex(Indexed(["a", "b"], POOL.vectors[[0, 0]]))).ask() is None
    search = PhotoSearch(finder, INDEX, "no people", ["is there a person", "Is it outside?"])
    assert search.ask() == "Is it outside?"
    search.add("is it indoors", None)
    assert search.ask() is None


def test_true_answers_find_the_photo_even_after_a_wrong_one(finder):
    places = []
    for dialog in DIALOGS:
        search = PhotoSearch(finder, INDEX)
        search.add(QUESTIONS[0], "no" if dialog.history[0][1] == "yes" else "yes")
        for pair in dialog.history[1:5]:
            search.add(*pair)
        places.append([path.name for path in search.top(30)].index(str(dialog.image_id)))
    assert np.mean(places) < 8  # 14.5 by chance


@pytest.mark.parametrize("said", [("a bus, no people",), ("a bus", "", "nobody there"), ("a bus", "any people", "no")])
def test_no_people_lowers_the_photos_with_people(finder, said):
    search = PhotoSearch(finder, INDEX, said[0])
    if said[1:]:
        search.add(*said[1:])
    change = search.scores - PhotoSearch(finder, INDEX, "a bus").scores
    assert np.corrcoef(change, POOL.vectors[:, 3])[0, 1] < -0.7


def test_a_later_answer_replaces_an_earlier_one_and_remarks_join_the_description(finder):
    search = PhotoSearch(finder, INDEX, "a bus")
    search.add("is there a person", "yes")
    search.tell("a red dog, no people")
    torch.testing.assert_close(search.scores, PhotoSearch(finder, INDEX, "a bus, a red dog without people").scores)
    search.tell("cat " * 40)
    assert search.dialog.caption == "a bus, a red dog"
    assert search.weights[-1] > 0


def test_nothing_fits_unless_a_photo_is_near_the_description(finder):
    guess = torch.nn.functional.normalize(finder.encoder(["a bus"]))
    far = GivenIndex(Indexed(["far"], -guess))
    assert PhotoSearch(finder, far, "a bus").nothing_fits
    assert not PhotoSearch(finder, far).nothing_fits
    assert not PhotoSearch(
        finder, GivenIndex(Indexed(["far", "near"], torch.cat([-guess, guess]))), "a bus"
    ).nothing_fits


def test_a_denial_of_any_other_thing_lowers_what_its_yes_would_raise(finder):
    search = PhotoSearch(finder, INDEX, questions=["any okapi"])
    search.add("any okapi", "yes")
    assert np.corrcoef(PhotoSearch(finder, INDEX, "no okapi").scores, search.scores)[0, 1] < -0.5


@given(st.sampled_from(["", "a dog", "a dog without a man"]), st.lists(TURNS, min_size=1, max_size=4), st.data())
def test_taking_a_turn_back_is_as_if_it_had_not_been(finder, description, turns, data):
    back = data.draw(st.integers(0, len(turns) - 1))
    search, without = (PhotoSearch(finder, INDEX, description) for _ in range(2))
    for number, turn in enumerate(turns):
        search.add(*turn)
        if number != back:
            without.add(*turn)
    assert len(search.weights) == len(turns) + 1
    assert sum(search.weights) == pytest.approx(int(search.dialog != dg.Dialog()))
    search.take_back(back)
    torch.testing.assert_close(search.scores, without.scores)
    assert search.ask() == without.ask()


def test_a_search_ranks_as_guess_and_evaluate_do(finder):
    games = dg.evaluate(finder, DIALOGS, features=dict(enumerate(VECTORS)), device="cpu", precision="fp32")
    for dialog, ranks in zip(DIALOGS[:4], games.ranks, strict=False):
        search = PhotoSearch(finder, INDEX, dialog.caption)
        for pair in dialog.history:
            search.add(*pair)
        guess = finder.guess(dialog, POOL)
        assert guess.ranks.tolist() == ranks.tolist()
        assert [int(path.name) for path in search.top(30)] == guess.top(30)
        np.testing.assert_allclose(search.structure.matrix(), guess.structure.matrix())


def test_the_second_look_sums_the_plain_models_probabilities(finder, tmp_path):
    photo = write_photo(tmp_path / "photo.png", 0)
    plain = PlainBlip(finder.settings.second_look.name, 256)
    agreement = finder.second_look.agreement(photo, dg.Dialog("", [("is it big", "yes it is"), ("a cat", "dunno")]))
    first_words = plain.next_words(Image.open(photo), "is it big?")[0][0].exp()
    chance = first_words[plain.tokenizer.convert_tokens_to_ids("yes")]
    chance = chance * (chance >= first_words.topk(32).values[-1])
    assert agreement.tolist() == pytest.approx([math.log(chance + NOISE) * (kind == "yes") for kind in KINDS], abs=0.01)


def test_the_second_look_reorders_only_the_photos_in_doubt(finder, monkeypatch):
    looked = []

    def agreement(photo, dialog):
        looked.append(photo)
        if photo == 3:
            raise dg.InputError("it is gone")
        return torch.full((4,), -20.0 if photo == 0 else -10.0)

    monkeypatch.setattr(finder.second_look, "agreement", agreement)
    dialog = dg.Dialog("a dog")
    assert finder.second_look(torch.tensor([0.0, -30, -1, -2]), dialog, int).argsort(descending=True).tolist() == [
        2,
        0,
        3,
        1,
    ]
    assert in_doubt(torch.tensor([0.0, -30])) == []
    assert looked == [0, 2, 3]


def test_evaluate_takes_the_second_look_when_given_photos(finder, tmp_path, monkeypatch):
    photos = {row: write_photo(tmp_path / f"{row}.png", row) for row in range(4)}

    def agreement(photo, dialog):
        return torch.full((4,), 0.0 if photo == photos[dialog.image_id] else -99.0)

    monkeypatch.setattr(finder.second_look, "agreement", agreement)
    dialogs = [dg.Dialog("a bus", [("is it big", "yes")], row) for row in photos]
    features = dict(enumerate(VECTORS))
    assert dg.evaluate(finder, dialogs, features=features)["r1"] == [0.25, 0.25]
    assert dg.evaluate(finder, dialogs, features=features, images=photos)["r1"] == [0.25, 1]


def test_it_plays_with_any_ranker(finder):
    def truth(dialog, question, candidates, image=None):
        return [float((question, candidate) in DIALOGS[dialog.image_id].history) for candidate in candidates]

    games = dg.play(finder, truth, DIALOGS, dict(enumerate(VECTORS)), rounds=7)
    assert games["mpr"][-1] > games["mpr"][0] + 25
    assert all(set(game.history) == set(DIALOGS[game.image_id].history[:5]) for game in games.dialogs)
    with pytest.raises(dg.InputError, match="asks by information gain"):
        dg.play(finder, truth, DIALOGS, dict(enumerate(VECTORS)), strategy="beam")


def test_a_used_finder_is_copied_and_saved_whole(finder, tmp_path):
    expected = finder.guess(DIALOGS[0], POOL).cosines
    copy.deepcopy(finder).save(tmp_path)
    assert torch.equal(dg.load(tmp_path, device="cpu").guess(DIALOGS[0], POOL).cosines, expected)


def test_the_command_talks_and_draws(finder_folder, finder, album, tmp_path, cli, monkeypatch):
    write_photo(album / "$tall$\x1b.png", 30, (10, 60))
    expected = dg.find(album, "a dog", model=finder, second_look=True)
    assert cli(
        "find", album, "a dog", "--model", finder_folder, "--no-questions", "--second-look", "--top", 20
    ) == "".join(f"{path}\n".replace("\x1b", "\\x1b") for path in expected.top(20))
    monkeypatch.setattr("sys.stdin", io.StringIO("undo\nyes\nundo\n\nquit\nno\n"))
    printed = cli("find", album, "a dog", "--model", finder_folder, "--sheet", tmp_path / "sheet.svg", "--js")
    turns = [json.loads(line) for line in printed.splitlines()]
    assert [turn["turn"] for turn in turns] == [0, 0, 1, 0, 1]
    assert turns[0] == turns[3]
    assert turns[0]["question"] in (tmp_path / "sheet.svg").read_text()

    figure = dg.viz.plot_sheet(expected, 20)
    for image in figure.axes[0].images:
        left, right, bottom, top = image.get_extent()
        assert (right - left) / (bottom - top) == pytest.approx(image.get_size()[1] / image.get_size()[0])
    assert len(figure.axes[0].images) == 13


def test_bad_input_is_refused(finder_folder, finder, album, trained, refused):
    assert "no such folder" in refused("find", album / "none", "a dog")
    assert "--top must be" in refused("find", album, "a dog", "--top", 0)
    assert "give a description" in refused("find", album, "--no-questions")
    assert "nothing is written into" in refused("find", album, "a dog", "--sheet", album / "0.png", "--overwrite")
    assert "cannot search photos" in refused("find", album, "a dog", "--model", trained)
    with pytest.raises(dg.InputError, match="list of texts"):
        dg.find(album, "a dog", "is it red", model=finder)
    with pytest.raises(dg.InputError, match="must be text"):
        PhotoSearch(finder, INDEX).tell(True)
