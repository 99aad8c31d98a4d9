"""What must hold for every model that guesses images."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import dialoggraph as dg
from dialoggraph.data import Tokenizer
from dialoggraph.data.turns import Turns
from dialoggraph.game.bot_states import QuestionerState
from dialoggraph.hardware import Hardware
from dialoggraph.models.settings import ImageInput
from dialoggraph.training.sampler import Share
from dialoggraph.workflows.training.configuration import resolve
from tests.samples import WIDTH, objective_of, random_dialogs, untrained

KINDS = {name: {"preset": name} for name in ("plus", "pretrained", "recap", "qbot")} | {
    "constant": {"preset": "plus", "graph": "constant"},
    "unmatched-encoder": {"preset": "plus", "pretrained": "tiny_bert"},
    "caption-only": {"preset": "recap", "reads": "caption", "asks": "never"},
    "dialog-only": {"preset": "recap", "reads": "dialog", "asks": "never"},
    "apart": {"preset": "recap", "asks": "apart", "layers": 2},
    "caption-vectors": {"preset": "recap", "reads": "caption", "asks": "never", "pretrained": "tiny_bert"},
}
KINDS["pretrained"]["pretrained"] = "tiny_siglip"
DIALOGS = random_dialogs([1, 5, 3])
IMAGES = dict(enumerate(np.random.default_rng(0).normal(size=(9, WIDTH)), 100))
CPU = Hardware.choose("cpu", "fp32")


@pytest.fixture(params=KINDS)
def model(request):
    kind = KINDS[request.param]
    if "pretrained" in kind:
        kind = kind | {"pretrained": request.getfixturevalue(kind["pretrained"])}
    return untrained(task="guess", **kind)


def guesses(model, dialogs, hardware=None):
    corpus, all_ = dg.read_dialogs(dialogs), np.arange(len(dialogs))
    with model.evaluating(hardware):
        return model.guesses(model.tokenize(corpus, all_), all_).split((corpus.answered + 1).tolist())


def objective(model):
    return objective_of(model, dg.read_dialogs(DIALOGS), IMAGES)


def test_the_exported_checks_pass(model):
    dg.check_model(model)


def test_a_batch_equals_single_dialogs_and_later_rounds_change_nothing(model):
    batched = guesses(model, DIALOGS)
    for dialog, rows in zip(DIALOGS, batched, strict=True):
        for rounds in range(1, len(dialog.history) + 1):
            (alone,) = guesses(model, [replace(dialog, history=dialog.history[:rounds])])
            torch.testing.assert_close(alone, rows[: rounds + 1], atol=1e-3, rtol=1e-3)


def test_the_target_image_does_not_reach_a_guess(model):
    first, second = (model.guess(replace(DIALOGS[1], image_id=target), IMAGES) for target in (100, 104))
    assert torch.equal(first.cosines, second.cosines)


def test_it_reads_what_it_should_and_nothing_else(model):
    dialog = DIALOGS[1]
    same, captioned, answered = guesses(
        model, [dialog, replace(dialog, caption="two man"), replace(dialog, history=dialog.history[::-1][:4])]
    )
    assert torch.allclose(same, captioned, atol=1e-6) == (getattr(model.settings, "reads", "both") == "dialog")
    assert torch.allclose(same[4], answered[4], atol=1e-6) == (getattr(model.settings, "reads", "both") == "caption")


def test_guess_gives_the_evaluators_ranks(model):
    games = dg.evaluate(model, DIALOGS, IMAGES, whole_pool=True, device="cpu", precision="fp32")
    for dialog, ranks in zip(DIALOGS, games.ranks, strict=True):
        guess, rounds = model.guess(dialog, IMAGES), len(dialog.history)
        assert guess.ranks.tolist() == ranks[: rounds + 1].tolist()
        assert set(ranks[rounds:]) == {guess.ranking.image_id.tolist().index(dialog.image_id) + 1}
        assert guess.best == guess.ranking.image_id[0]
        assert guess.ranking.distance.is_monotonic_increasing
        assert (guess.structure is None) == hasattr(model, "ask")
    opening = model.guess(dg.Dialog(DIALOGS[2].caption), np.stack(list(IMAGES.values())))
    assert [100 + row for row in opening.top(9)] == guess.top(9, 0)
    assert opening.ranks is None


def test_every_parameter_gets_a_gradient(model):
    trained = objective(model).train()
    batch, optimizer = (
        trained.make_batch(Share(np.arange(3), np.arange(3), 0, 0)),
        torch.optim.SGD(trained.parameters(), 0.1),
    )
    for _ in range(2):  # some start behind a matrix of zeros
        sum(trained(batch, 0).values()).backward()
        optimizer.step()
    assert [n for n, p in trained.named_parameters() if p.requires_grad and (p.grad is None or not p.grad.any())] == []


def test_the_shares_of_a_step_add_up_to_its_losses(model):
    trained, whole = objective(model).eval(), np.arange(3)
    one, *shares = (trained(trained.make_batch(Share(part, whole, 0, 0)), 0) for part in (whole, whole[:1], whole[1:]))
    for name, loss in one.items():
        assert sum(share[name].item() for share in shares) == pytest.approx(loss.item(), rel=1e-4)


def test_save_and_load_agree_and_bf16_is_close(model, tmp_path):
    objective(model).save(tmp_path)
    exact = torch.cat(guesses(model, DIALOGS))
    assert torch.equal(torch.cat(guesses(dg.load(tmp_path, device="cpu"), DIALOGS)), exact)
    rounded = torch.cat(guesses(model, DIALOGS, Hardware.choose("cpu", "bf16")))
    torch.testing.assert_close(rounded, exact, atol=0.05 * exact.abs().max(), rtol=0)


@pytest.mark.parametrize("kind", ["recap", "qbot", "apart", "dialog-only", "caption-only"])
def test_a_questioner_hears_round_by_round_what_it_reads_at_once(kind):
    model = untrained(task="guess", **KINDS[kind])
    turns = Turns.of(model.tokenize(dg.read_dialogs(random_dialogs([4, 4])), None), np.arange(2))
    encoded, seat = model(turns), QuestionerState(model, turns)
    for t in range(4):
        seat.add_round(turns.question[:, t], turns.answer[:, t])
        torch.testing.assert_close(seat.context, encoded.asking[:, t + 1])
        torch.testing.assert_close(seat.guess(), model.regress(encoded.guessing[:, t + 1]))


def test_the_graph_guessers_structure_weighs_the_rounds_for_the_image():
    guess = untrained("plus", task="guess").guess(DIALOGS[2], IMAGES)
    assert [node.label for node in guess.structure.nodes] == ["C", "QA1", "QA2", "QA3", "I"]
    assert guess.structure.matrix()[-1].sum() == pytest.approx(1)
    assert guess.structure.prediction == f"image {guess.best}"


def test_untrained_the_aligned_guesser_starts_from_the_text_encoders_vector(tiny_siglip):
    model = untrained("pretrained", task="guess", pretrained=tiny_siglip)
    cosine = torch.cosine_similarity(guesses(model, DIALOGS)[0][:1], model.pretrained_encoder([DIALOGS[0].caption]))
    assert cosine.item() == pytest.approx(1, abs=1e-4)


def test_asking_with_blocked_repeats_finds_a_new_question():
    model, dialog = untrained("qbot"), dg.Dialog("a dog")
    for _ in range(4):
        dialog = replace(dialog, history=[*dialog.history, (model.ask(dialog, "beam", block_repeats=True), "no")])
    assert len(set(dialog.history)) == 4


@pytest.mark.real_data
@pytest.mark.pretrained
def test_untrained_on_real_photos_it_has_siglips_own_recall(real_data):
    corpus = dg.read_dialogs(real_data / "photos/val.json.gz")
    plan = resolve("pretrained", True, task="guess")
    model = plan.family(plan.settings, Tokenizer([]), ImageInput(768))
    captions = [replace(dialog, history=[]) for dialog in corpus]
    assert dg.evaluate(model, captions, real_data / "photos/siglip_val.h5")["r1"] == pytest.approx([0.680], abs=0.01)
