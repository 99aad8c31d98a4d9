from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F

import dialoggraph as dg
from dialoggraph.data import Tokenizer
from dialoggraph.game.reinforce import GameObjective, GameRecipe, advantages
from dialoggraph.hardware import Hardware
from dialoggraph.training.objective import TrainingData
from dialoggraph.training.sampler import Share
from tests.samples import WIDTH, WORDS, random_dialogs, untrained

DIALOGS = random_dialogs([10, 2, 12])
IMAGES = dict(enumerate(np.random.default_rng(0).normal(size=(3, WIDTH)), 100))


@pytest.fixture
def objective():
    questioner = untrained("qbot", tokenizer=Tokenizer(WORDS), layers=1)
    answerer = untrained("abot", tokenizer=Tokenizer(WORDS[::-1]), layers=1)
    questioner.decoder.longest = answerer.decoder.longest = 5
    return GameObjective(
        questioner,
        answerer,
        TrainingData(dg.read_dialogs(DIALOGS), dg.ImageSource.of(IMAGES), fresh=False),
        GameRecipe(),
    )


@pytest.fixture
def batch(objective):
    return objective.make_batch(Share(np.arange(3), np.arange(3), 0, 0))


def said(model, turns):
    rounds = torch.stack([F.pad(t, (0, 5 - t.size(2))) for t in (turns.question, turns.answer)], dim=2)
    return [[tuple(map(model.tokenizer.decode, pair)) for pair in game] for game in rounds.tolist()]


def test_games_start_with_the_human_rounds_and_the_reward_is_the_drop_in_distance(objective, batch):
    games = objective.roll_out(batch, 4)
    assert games.human.sum(1).tolist() == [4, 2, 4]
    histories = said(objective.guesser, games.questioner)
    assert histories == said(objective.answerer, games.answerer)
    for dialog, history, reward in zip(DIALOGS, histories, games.reward, strict=True):
        assert history[: min(4, len(dialog.history))] == dialog.history[:4]
        assert history[4:] != dialog.history[4:10]
        cosines = objective.guesser.guess(dg.Dialog(dialog.caption, history), {0: IMAGES[dialog.image_id]}).cosines
        torch.testing.assert_close(reward, -(2 - 2 * cosines[:, 0]).diff(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(("epoch", "human_rounds"), [(0, 9), (1, 8), (9, 0), (30, 0)])
def test_the_curriculum_drops_a_human_round_each_epoch(objective, batch, epoch, human_rounds, monkeypatch):
    seen, roll_out = [], objective.roll_out
    monkeypatch.setattr(objective, "roll_out", lambda batch, rounds: seen.append(rounds) or roll_out(batch, rounds))
    assert (objective(batch, epoch)["question_loss"] > 0) == (human_rounds > 0)
    assert seen == [human_rounds]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_policy_loss_reaches_both_bots_but_not_the_guess(objective, batch, precision):
    with Hardware.choose("cpu", precision).autocast():
        objective.train()(batch, 9)["policy_loss"].backward()
    idle = {name for name, p in objective.named_parameters() if p.grad is None or not p.grad.any()}
    assert idle == {name for name, _ in objective.named_parameters() if ".regression." in name}


def test_the_baseline_is_the_other_games_mean():
    reward, sampled = (
        torch.tensor([[1.0, 5], [3, 9], [8, 7]]),
        torch.tensor([[True, False], [True, True], [True, True]]),
    )
    expected = torch.tensor([[-4.5, 0], [-1.5, 2], [6, -2]])
    torch.testing.assert_close(advantages(reward, sampled), expected / (expected.square().sum() / 5).sqrt())
    torch.testing.assert_close(advantages(reward + 100, sampled), advantages(reward, sampled))


@pytest.mark.parametrize("one_process", [True, False])
@pytest.mark.parametrize("shares", [[[2], [0, 1]], [[2], [0], [1]]])
def test_the_gradient_does_not_depend_on_how_a_step_is_shared(objective, shares, one_process):
    def gradient(shares, step=5):
        process, total = deepcopy(objective).eval(), 0
        for number, dialogs in enumerate(shares):
            process = process if one_process else deepcopy(objective).eval()
            torch.manual_seed(number)
            losses = process(process.make_batch(Share(np.array(dialogs), np.array([2, 0, 1]), 0, step)), 6)
            parts = torch.autograd.grad(sum(losses.values()), list(process.parameters()))
            total = total + torch.cat([part.flatten() for part in parts])
        return total

    whole = gradient([[2, 0, 1]])
    torch.testing.assert_close(gradient(shares), whole, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(gradient([[2, 0, 1]], step=6), whole, atol=1e-2)


def test_accumulating_passes_trains_the_same_bots(tmp_path):
    for preset in ("qbot", "abot"):
        untrained(preset, layers=1).save(tmp_path / preset)
    bots = {"task": "game", "init": tmp_path / "qbot", "answerer": tmp_path / "abot"}
    run = {"features": IMAGES, "epochs": 2, "human_rounds": 8, "batch_size": 3, "device": "cpu", "precision": "fp32"}
    losses = []
    for passes in (1, 3):
        dg.train(DIALOGS, tmp_path / str(passes), accumulate=passes, **bots, **run)
        losses.append(pd.read_csv(tmp_path / str(passes) / "metrics.csv").filter(like="loss"))
    pd.testing.assert_frame_equal(*losses, rtol=1e-3, atol=1e-4)
