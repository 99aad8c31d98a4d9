from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import log_softmax, softmax
from scipy.stats import entropy

import dialoggraph as dg
from dialoggraph.data import Tokenizer
from dialoggraph.data.io.records import Round
from dialoggraph.game import self_play
from dialoggraph.game.information_gain import Belief, mutual_information
from dialoggraph.models.ranker import one_round
from tests.samples import WIDTH, WORDS, random_dialogs, untrained

DIALOGS = random_dialogs([2, 1, 3, 2])
IMAGES = dict(enumerate(np.random.default_rng(0).normal(size=(4, WIDTH)), 100))
EXACT = {"device": "cpu", "precision": "fp32", "rounds": 3}


def talkative(preset, words=WORDS[:-1]):
    """Untrained, but with short texts that depend on the context."""
    model = untrained(preset, tokenizer=Tokenizer(words), layers=1)
    model.decoder.longest = 3
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    return model.requires_grad_(False)


@pytest.fixture(params=["recap", "qbot"])
def bots(request):
    return talkative(request.param), talkative("abot", WORDS[:1:-1])


@pytest.mark.parametrize("strategy", ["greedy", "beam"])
def test_play_equals_asking_and_answering_from_scratch_across_vocabularies(bots, strategy):
    (questioner, answerer), games = bots, dg.play(*bots, DIALOGS, IMAGES, strategy=strategy, **EXACT)
    assert len({tuple(game.history) for game in games.dialogs}) > 1
    for human, game, ranks in zip(DIALOGS, games.dialogs, games.ranks, strict=True):
        dialog = replace(human, history=[])
        for _ in range(3):
            question = questioner.ask(dialog, strategy)
            answer = answerer.answer(dialog, question, image=IMAGES[human.image_id], strategy="greedy").best
            dialog = replace(dialog, history=[*dialog.history, (question, answer)])
        assert game == dialog
        assert ranks.tolist() == questioner.guess(dialog, IMAGES).ranks.tolist()


@pytest.mark.parametrize("strategy", ["greedy", "beam", "sample", "aqm"])
def test_play_reads_no_human_round_and_can_block_repeats(bots, strategy):
    options = {"strategy": strategy, "block_repeats": True, **EXACT}
    games = dg.play(*bots, DIALOGS, IMAGES, **options)
    bare = dg.play(*bots, [replace(dialog, history=[]) for dialog in DIALOGS[::-1]], IMAGES, **options)
    assert list(games.dialogs) == list(bare.dialogs)[::-1]
    assert games.metrics == bare.metrics
    assert all(len({question for question, _ in game.history}) == 3 for game in games.dialogs)


@pytest.mark.parametrize("strategy", ["greedy", "aqm"])
def test_a_batch_of_games_equals_single_games(bots, strategy, monkeypatch):
    together = dg.play(*bots, DIALOGS, IMAGES, strategy=strategy, **EXACT)
    monkeypatch.setattr(self_play, "ROWS_AT_ONCE", 1)
    alone = dg.play(*bots, DIALOGS, IMAGES, strategy=strategy, **EXACT)
    assert (list(together.dialogs), together.ranks.tolist()) == (list(alone.dialogs), alone.ranks.tolist())


def test_aqm_works_in_bounded_pieces_and_plays_the_same(bots, monkeypatch):
    whole = dg.play(*bots, DIALOGS, IMAGES, strategy="aqm", **EXACT)
    rows = []
    decoder = bots[1].decoder
    monkeypatch.setattr(type(decoder), "rows_at_once", 7)
    with decoder.cells.register_forward_hook(lambda module, inputs, state: rows.append(len(state[0]))):
        pieces = dg.play(*bots, DIALOGS, IMAGES, strategy="aqm", **EXACT)
    assert max(rows) == 7
    assert list(pieces.dialogs) == list(whole.dialogs)
    assert pieces.ranks.tolist() == whole.ranks.tolist()


def test_the_seed_decides_sampled_games(bots):
    a, b, c = (list(dg.play(*bots, DIALOGS, IMAGES, strategy="sample", seed=s, **EXACT).dialogs) for s in (1, 1, 2))
    assert a == b != c


def test_other_captions_take_the_place_of_the_dialogs_own(bots):
    games = dg.play(*bots, DIALOGS, IMAGES, captions=dict.fromkeys(IMAGES, "a cat"), **EXACT)
    assert {(game.caption, game.history[0][0]) for game in games.dialogs} == {
        ("a cat", bots[0].ask(dg.Dialog("a cat")))
    }


def log_likelihoods(answerer, dialog, question, answers):
    """``[images, answers]``, each from scratch."""
    corpus, _ = one_round(dialog, Round(question, None, answers), None)
    last = np.array([len(dialog.history)])
    return np.array(
        [
            answerer.score_rounds(corpus, last, dg.ImageSource.of({corpus.image_id(0): image})).scores[0]
            for image in IMAGES.values()
        ]
    )


def test_the_belief_equals_bayes_rule_and_the_gain_its_definition(bots):
    answerer, dialog, questions = bots[1], dg.Dialog("a dog"), ["is it red", "two man", "there"]

    def tokens(*texts):
        rows = [torch.tensor(answerer.tokenizer.encode(text)) for text in texts]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)

    cosines = torch.tensor([[0.5, 0.52, 0.49, 0.5]])
    belief = Belief(answerer, tokens(dialog.caption), answerer.image_gates(dg.Pool(IMAGES).vectors), cosines)
    expected = 6 * log_softmax(-10 * np.sqrt(2 - 2 * cosines[0].numpy()))
    for asked, answer in (("is it big", "no"), ("a bus", "yes red")):
        gains = []
        for question in questions:
            answers = {answerer.answer(dialog, question, image=v, strategy="greedy").best for v in IMAGES.values()}
            joint = softmax(expected)[:, None] * softmax(
                log_likelihoods(answerer, dialog, question, list(answers)), axis=1
            )
            gains.append(entropy(joint.ravel(), np.outer(joint.sum(1), joint.sum(0)).ravel()))
        assert max(gains) > 1e-3
        assert belief.gains(tokens(*questions)[None])[0].tolist() == pytest.approx(gains, abs=1e-4)
        belief.update(tokens(asked), tokens(answer))
        expected = log_softmax(expected + log_likelihoods(answerer, dialog, asked, [answer])[:, 0])
        np.testing.assert_allclose(belief.log_posterior[0], expected, atol=1e-3)
        dialog = replace(dialog, history=[*dialog.history, (asked, answer)])


def test_a_question_that_halves_the_images_is_worth_one_bit():
    halving = torch.tensor([[1.0, 1, 0, 0], [0, 0, 1, 1]]).log()
    assert mutual_information(torch.zeros(4), halving).item() == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"questioner": untrained("plus", task="guess")}, "cannot be the questioner"),
        ({"questioner": untrained("recap", asks="never")}, "cannot be the questioner"),
        ({"answerer": untrained("paper")}, "cannot be the answerer"),
        ({"approx_answerer": untrained("abot")}, "only the strategy aqm"),
        ({"strategy": "best"}, "no strategy 'best'"),
        ({"rounds": 0}, "1 to 200 rounds"),
        ({"features": {100: [1.0] * 6}}, "no features for 3"),
        ({"features": dict.fromkeys(IMAGES, (1.0,))}, "1 wide"),
        ({"captions": {100: "a"}}, "no caption for 3"),
    ],
)
def test_what_cannot_be_played_is_refused(change, cause):
    usual = {"questioner": untrained("qbot"), "answerer": untrained("abot"), "dialogs": DIALOGS, "features": IMAGES}
    with pytest.raises(dg.InputError, match=cause):
        dg.play(**usual | change)
