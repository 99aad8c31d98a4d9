import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import dialoggraph as dg
from dialoggraph.data.text.pronouns import rewrite_with_pronouns
from dialoggraph.training.recipes import Recipe
from dialoggraph.training.sampler import Sampler, Share
from tests.samples import TINY, objective_of, random_records, untrained, whole_batch, write_json


def everything(corpus, step=0):
    return Share(np.arange(len(corpus)), np.arange(len(corpus)), 0, step)


def test_each_epoch_has_every_dialog_once_in_a_new_order():
    schedule = Sampler(np.arange(10, 21), batch_size=4, seed=0)
    epochs = [
        np.concatenate([s.examples for step in schedule.shares(range(n, n + 3), 2, range(2)) for s in step])
        for n in (0, 3)
    ]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(10, 21))
    assert epochs[0].tolist() != epochs[1].tolist()


def test_learning_rates():
    paper, cycle = Recipe(), Recipe(schedule="one-cycle", learning_rate=1)
    assert [paper.rate_at(step, 10**5) for step in (0, 1, 99_999)] == pytest.approx([1e-3, 0.99976e-3, 5e-5])
    assert [cycle.rate_at(step, 1000) for step in (0, 99, 100, 999)] == pytest.approx([0.01, 1, 900 / 901, 1 / 901])
    assert [cycle.rate_at(0, steps) for steps in (1, 20, 200)] == pytest.approx([1, 0.1, 0.02])


def test_losses_are_cross_entropies_with_the_truth_and_with_relevance(tmp_path):
    corpus, model = dg.read_dialogs(write_json(tmp_path / "d.json", random_records([2, 3]))), untrained(images=False)
    relevance = [
        {"image_id": 100, "round_id": 2, "relevance": [1, 0, 0.5, 0, 0.5]},
        {"image_id": 101, "round_id": 3, "relevance": [0, 0, 0, 0.2, 0]},
    ]
    objective = objective_of(model, corpus, dense=write_json(tmp_path / "dense.json", relevance), dense_weight=0.75)
    losses, batch = objective(objective.make_batch(everything(corpus)), 0), whole_batch(model, corpus, None)
    scores = model(batch).scores
    soft = torch.tensor([[0.5, 0, 0.25, 0, 0.25], [0, 0, 0, 1, 0]])
    torch.testing.assert_close(losses["ranking_loss"], F.cross_entropy(scores, batch.graphs.y))
    torch.testing.assert_close(losses["dense_loss"], F.cross_entropy(scores[[1, 4]], soft))
    assert objective.loss_weights == {"ranking_loss": 0.25, "dense_loss": 0.75}


def test_sampling_negatives_does_not_move_the_best_scores(monkeypatch):
    """Half of all truths are "yes", so the loss must be flat where "yes" gets half of the probability."""
    monkeypatch.setattr("dialoggraph.training.objectives.ranking_batches.COMMON", 0.9)
    answers = ("yes" if number % 2 else f"rare {number}" for number in range(1000))
    corpus = dg.read_dialogs(dg.Dialog("a bus", [("is it red", answer)]) for answer in answers)
    corpus = dg.build_candidates(corpus)
    objective = objective_of(untrained(images=False), corpus, negative_share=0.2)
    batch = objective.make_batch(everything(corpus))
    graphs, kept = batch.rounds.graphs, batch.rounds.candidate_row >= 0
    assert kept.gather(1, graphs.y.unsqueeze(1)).all()
    assert kept.float().mean() < 0.7

    is_yes = graphs.candidates == corpus.answer[1]
    scores = (is_yes * np.log(99) + batch.offset).masked_fill(~kept, -torch.inf)
    assert scores.softmax(1)[is_yes].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("question", "rewritten", "nodes"),
    [
        ("is the bus red", "is it red", [0, 2]),
        ("what color is the man's hat", "what color is his hat", [1]),
        ("is anyone near the man", "is anyone near him", [1]),
        ("are the zebras eating", "are they eating", [2]),
        ("is the woman young", None, []),
        ("is it near the bus", None, []),
    ],
)
def test_a_noun_that_was_said_before_becomes_a_pronoun(question, rewritten, nodes):
    history = [("any people", "one man"), ("any animals", "zebras by a bus"), (question, "yes")]
    teach_nouns = [(f"{verb} the {noun}", "no") for verb in ("see", "like", "want") for noun in ("bus", "zebras")]
    texts, rewrites = rewrite_with_pronouns(dg.read_dialogs([dg.Dialog("a bus", history), dg.Dialog("", teach_nouns)]))
    assert (texts[rewrites.question[2]] if rewrites.question[2] >= 0 else None) == rewritten
    assert rewrites.antecedents[2].tolist() == nodes


def test_the_order_and_spelling_of_records_do_not_change_the_weights(tmp_path):
    records = [
        record | {"dialog": [{key: entry[key] for key in ("question", "answer")} for entry in record["dialog"]]}
        for record in random_records([3, 1, 4, 2, 5] * 4)
    ]
    loud = json.loads(json.dumps(records[::-1]))
    for entry in (entry for record in loud for entry in record["dialog"]):
        entry["question"] = entry["question"].upper() + "?"
    for name, content in {"clean": records, "loud": loud}.items():
        dg.train(write_json(tmp_path / f"{name}.json", content), tmp_path / name, device="cpu", **TINY)
    assert (tmp_path / "clean/model.safetensors").read_bytes() == (tmp_path / "loud/model.safetensors").read_bytes()


def test_dense_fine_tuning_raises_ndcg_where_it_is_trained(scenes, trained, tmp_path):
    corpus = dg.read_dialogs(scenes / "val.json")
    options = corpus.answer_candidates.options
    records = [
        {
            "image_id": corpus.image_id(dialog),
            "round_id": 1,
            "relevance": [float("top" in corpus.texts[text]) for text in options[10 * dialog]],
        }
        for dialog in range(len(corpus))
    ]
    data = {"features": scenes / "val.h5", "dense": write_json(tmp_path / "dense.json", records)}
    tuned = dg.train(
        corpus, tmp_path / "tuned", init=trained, dense_weight=1, epochs=2, batch_size=1, learning_rate=0.02, **data
    )
    assert dg.evaluate(tuned, corpus, **data)["ndcg"] > dg.evaluate(trained, corpus, **data)["ndcg"] + 0.3
    assert tuned.tokenizer.words == dg.load(trained).tokenizer.words


def test_edge_dropout_removes_its_share_anew_in_each_step(tmp_path):
    corpus = dg.read_dialogs(write_json(tmp_path / "d.json", random_records([10] * 60, longest=9)))
    objective = objective_of(untrained(images=False), corpus, edge_dropout=0.25)
    first, second = (
        set(objective.make_batch(everything(corpus, step)).rounds.graphs.edge_index[0].tolist()) for step in (0, 1)
    )
    shares = np.array([len(first), len(second), len(first & second)]) / (60 * 55)
    assert shares == pytest.approx([0.75, 0.75, 0.75**2], abs=0.03)


def test_edge_losses_of_equal_weights_worked_out_by_hand():
    """Round 2 is rewritten to "is he tall", and the first of its two edges is its antecedent."""
    corpus = dg.read_dialogs([dg.Dialog("a man", [("is it big", "yes"), ("is the man tall", "no"), ("any cat", "no")])])
    model = untrained(images=False)
    for parameter in model.reasoner.conv.link.parameters():
        parameter.data.zero_()
    objective = objective_of(model, corpus, link_weight=1, entropy_weight=1)
    early, late = (objective(objective.make_batch(everything(corpus)), epoch) for epoch in (1, 5))
    assert late["link_loss"].item() == pytest.approx(np.log(2))
    assert late["entropy_loss"].item() == pytest.approx(np.log([1, 2, 3]).mean())
    assert early["entropy_loss"].item() == pytest.approx(late["entropy_loss"].item() / 2)
