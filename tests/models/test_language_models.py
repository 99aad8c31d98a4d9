import json
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import dialoggraph as dg
from dialoggraph import hub
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware, has_bf16
from dialoggraph.models.vlm.hf import causal_model
from dialoggraph.models.vlm.hf.causal_model import CausalModel
from dialoggraph.models.vlm.hf.prefix_tree import PrefixTree, groups_of
from dialoggraph.vision.source import ImageSource
from tests.samples import write_json
from tests.tiny_blip import PHOTO_SIZE, PlainBlip, write_tiny_blip
from tests.tiny_language_models import MARKS, SEEING_MODELS, TEXT_MODELS, PlainModel, write_tiny_model

ROUNDS = [("is the dog red", "yes it is"), ("how many", "two dogs"), ("is it a dog?", "no")]
CANDIDATES = ["yes", "yes it is", "no", "two dogs", "two red dogs", "yes it is red", "é", "no"]
PATHS = {"gemma2": ["tree", "cached"]} | {kind: ["cached"] for kind in ("mistral", "bloom", "lfm2")}
DIALOG = dg.Dialog("a red dog", ROUNDS[:2])
PIXELS = np.random.default_rng(0).integers(256, size=(2, 90, 120, 3), dtype=np.uint8)
PHOTOS = {1: Image.fromarray(PIXELS[0]), 2: Image.fromarray(PIXELS[1, :60])}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return cache(lambda kind, splits_words=True: write_tiny_model(tmp_path_factory.mktemp(kind), kind, splits_words))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    rounds = [{"question": question, "answer": answer, "options": CANDIDATES[:-1]} for question, answer in ROUNDS]
    dialogs = [{"image_id": image, "caption": "a red dog", "dialog": rounds} for image in PHOTOS]
    return dg.read_dialogs(write_json(tmp_path_factory.mktemp("dialogs") / "dialogs.json", dialogs))


def load(folder, **protocol):
    return dg.load(f"hf:{folder}", "cpu", **{"sentences": False, "score": "sum"} | protocol)


def prompt_for(rounds, sees=False):
    """The tiny chat template, written out for the last of these rounds."""
    text = f"<s>user:{'<v><image>' * sees} a red dog\nBe brief.\n"
    for question, answer in rounds[:-1]:
        text += f"{question.rstrip('?')}?<end>\nassistant: {answer}<end>\nuser: "
    return f"{text}{rounds[-1][0].rstrip('?')}?<end>\nassistant:"


def scores_of(ranker, corpus, rounds=range(6), hardware=None):
    scores = ranker.score_rounds(corpus, np.array(rounds), ImageSource.of(None, PHOTOS), hardware).scores
    return scores.values.reshape(len(scores), -1)


@pytest.mark.parametrize(
    ("kind", "splits_words"), [*((kind, True) for kind in TEXT_MODELS | SEEING_MODELS), ("llama", False)]
)
def test_scores_equal_a_plain_pass_for_each_candidate(tiny, corpus, kind, splits_words):
    folder = tiny(kind, splits_words)
    sees = kind in SEEING_MODELS
    plain = PlainModel(folder, sees)
    endings = [f" {text}<end>" for text in CANDIDATES[:-1]]
    expected = [
        plain.scores(prompt_for(ROUNDS[:count], sees), endings, photo)
        for photo in PHOTOS.values()
        for count in (1, 2, 3)
    ]
    ranker = load(folder, instruction="Be brief.")
    np.testing.assert_allclose(scores_of(ranker, corpus), expected, atol=1e-3)
    sound = [path for path in ("tree", "cached") if ranker._loaded.model._agrees.get(path)]
    # Whether Mamba's cache can take several tokens at once depends on the version of Transformers.
    assert kind == "mamba" or sound == PATHS.get(kind, ["tree"])
    assert bool(ranker.prompts.tokens(DIALOG, "is it", CANDIDATES).prompt) != splits_words


@pytest.mark.parametrize("kind", sorted(set(TEXT_MODELS | SEEING_MODELS) - {"mamba"}))
def test_rounding_to_bf16_does_not_cost_a_model_its_fast_path(tiny, corpus, kind):
    ranker = load(tiny(kind), instruction="Be brief.")
    scores_of(ranker, corpus, [0, 1, 2], Hardware.choose("cpu", "bf16"))
    model = ranker._loaded.model
    assert [path for path in ("tree", "cached") if model._agrees.get(path)] == PATHS.get(kind, ["tree"])
    assert {parameter.dtype for parameter in model.network.parameters()} == {torch.bfloat16}


def test_the_photo_and_the_dialog_run_once(tiny, corpus):
    ranker = load(tiny("idefics3"))
    scores_of(ranker, corpus, [0])
    network = ranker._loaded.model.network
    photos = []
    tokens = []
    network.model.vision_model.register_forward_hook(lambda *_: photos.append(1))
    network.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens.append(ids[0].numel()))
    scores_of(ranker, corpus, [3, 4, 5])
    last = ranker.prompts.tokens(DIALOG, ROUNDS[2][0], CANDIDATES)
    nodes = len(PrefixTree.of(0, last.candidates).tokens)
    assert len(photos) == 1
    assert sum(tokens) == ranker._loaded.model.opening_length + len(last.shared) - 1 + 3 * nodes


@pytest.mark.parametrize("broken", [["position_ids"], ["attention_mask"], ["cache"]])
@pytest.mark.parametrize(("precision", "share"), [("fp32", 0), ("bf16", 0.02)])
def test_a_wrong_fast_path_is_noticed_and_left(tiny, corpus, monkeypatch, caplog, broken, precision, share):
    expected = scores_of(load(tiny("llama")), corpus)
    run = CausalModel._run

    def faulty(self, tokens, count, cache, **inputs):
        kept = {name: value for name, value in inputs.items() if name not in broken}
        return run(self, tokens, count, None if "cache" in broken else cache, **kept)

    monkeypatch.setattr(CausalModel, "_run", faulty)
    if "cache" in broken:
        monkeypatch.setattr(causal_model, "MAX_NODES", 4)
    scores = scores_of(load(tiny("llama")), corpus, hardware=Hardware.choose("cpu", precision))
    np.testing.assert_allclose(scores, expected, atol=1e-3, rtol=share)
    assert "slower one" in caplog.text


def test_a_model_that_sees_the_answer_ahead_is_refused(tiny, corpus, monkeypatch):
    run = CausalModel._run

    def peeking(self, *arguments, **inputs):
        logits, cache = run(self, *arguments, **inputs)
        return logits + logits[-1], cache

    monkeypatch.setattr(CausalModel, "_run", peeking)
    with pytest.raises(InputError, match="from both ends"):
        scores_of(load(tiny("llama")), corpus)


def test_small_trees_and_bf16_give_the_same_scores(tiny, corpus, monkeypatch):
    ranker = load(tiny("llava"))
    expected = scores_of(ranker, corpus)
    monkeypatch.setattr(causal_model, "MAX_NODES", 3)
    np.testing.assert_allclose(scores_of(ranker, corpus), expected, atol=1e-4)
    np.testing.assert_allclose(scores_of(ranker, corpus, hardware=Hardware.choose("cpu", "bf16")), expected, rtol=0.02)


@given(st.lists(st.lists(st.integers(0, 2), max_size=5), min_size=1, max_size=9), st.integers(1, 9))
def test_each_node_sees_exactly_its_own_prefix(sequences, max_nodes):
    tree = PrefixTree.of(7, sequences)
    for sequence, path in zip(sequences, tree.paths, strict=True):
        seen = [np.array(tree.tokens)[tree.sees[node]].tolist() for node in path]
        assert seen == [[7, *sequence[:end]] for end in range(len(sequence))]
        assert [tree.depths[node] for node in path] == list(range(len(sequence)))
    groups = list(groups_of(sequences, max_nodes))
    assert sorted(number for group in groups for number in group) == list(range(len(sequences)))
    for group in groups:
        assert len(PrefixTree.of(7, [sequences[number] for number in group]).tokens) <= 1 + max(max_nodes, 4)


def test_each_choice_of_the_protocol_means_what_it_says(tiny, corpus):
    plain = PlainModel(tiny("llama"), sees=False)
    ranker = load(tiny("llama"), instruction="Be brief.")
    texts = CANDIDATES[:-1]
    alone = plain.scores(prompt_for(ROUNDS[2:]), [f" {text}<end>" for text in texts])
    bare = plain.scores(prompt_for(ROUNDS), [f" {text}" for text in texts])
    lengths = [len(plain.processor.tokenize(f" {text}")) for text in texts]
    proper = "<s>user: A red dog.\nBe brief.\nIs it a dog?<end>\nassistant:"
    written = "a red dog\nQ: is the dog red? A: yes it is.\nQ: how many? A: two dogs.\nQ: is it a dog? A:"
    for protocol, expected in [
        ({"history": "none"}, alone),
        ({"end_mark": False}, bare),
        ({"sentences": True, "history": "none"}, plain.scores(proper, [f" {t.capitalize()}.<end>" for t in texts])),
        ({"end_mark": False, "score": "mean"}, np.divide(bare, lengths)),
        ({"prompt": "{caption}\nQ: {question} A: {answer}.\n"}, plain.scores(written, [f" {t}.\n" for t in texts])),
    ]:
        np.testing.assert_allclose(scores_of(ranker.with_protocol(**protocol), corpus, [2])[0], expected, atol=1e-3)


def test_a_graph_models_edges_pick_the_history(tiny, corpus, monkeypatch):
    edges = np.array([[0.2, 0.3], [0.7, 0.1], [0.1, 0.6]])
    graph = SimpleNamespace(edges_of=lambda *_: [edges])
    ranker = load(tiny("llama"), instruction="Be brief.", history="graph")
    monkeypatch.setattr(ranker, "_graph_model", lambda: graph)
    endings = [f" {text}<end>" for text in CANDIDATES[:-1]]
    expected = PlainModel(tiny("llama"), sees=False).scores(prompt_for(ROUNDS[1:]), endings)
    np.testing.assert_allclose(scores_of(ranker, corpus, [2])[0], expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["llama", "idefics3"])
def test_text_that_spells_a_special_token_stays_text(tiny, kind):
    ranker = load(tiny(kind))
    spelled = f"{' '.join(MARKS)} <e<end>nd> {{answer}}"

    def tokens(text):
        found = ranker.prompts.tokens(dg.Dialog(text, [(text, text)]), text, [text])
        return found.shared + found.candidates[0]

    marks = [[token for token in tokens(text) if token < len(MARKS)] for text in (spelled, "dog")]
    assert marks[0] == marks[1]
    assert ranker.prompts.tokenizer.decode(tokens(spelled)).count(spelled) == 5
    assert ranker.answer(dg.Dialog(spelled), spelled, [spelled, "no"], PHOTOS[1]).best == "no"


def test_a_conversation_scores_as_from_scratch_and_can_propose_answers(tiny):
    chat = load(tiny("idefics3")).converse("a red dog", CANDIDATES, PHOTOS[1])
    for question, answer in ROUNDS[:2]:
        chat.answer(question)
        chat.add(question, answer)
    fresh = load(tiny("idefics3"))
    expected = fresh.answer(DIALOG, "is it", CANDIDATES, PHOTOS[1]).probabilities
    np.testing.assert_allclose(chat.answer("is it").probabilities, expected, atol=1e-5)
    reply = fresh.answer(DIALOG, "is it", None, PHOTOS[1])
    assert 1 < len(reply.candidates) <= 4
    assert not any(mark in text for mark in MARKS for text in reply.candidates)


def test_a_nodes_weight_is_what_leaving_it_out_does(tiny):
    import torch

    plain = PlainModel(tiny("llama"), sees=False)

    def first_token(text):
        with torch.no_grad():
            return plain.model(**plain.processor(text, return_tensors="pt")).logits[0, -1].softmax(dim=0).numpy()

    whole = prompt_for(ROUNDS)
    without = [whole.replace("a red dog\n", ""), prompt_for(ROUNDS[1:]), prompt_for(ROUNDS[::2])]
    moves = np.array([np.abs(first_token(text) - first_token(whole)).sum() for text in without])
    structure = load(tiny("llama"), instruction="Be brief.").structure(DIALOG, ROUNDS[2][0])
    np.testing.assert_allclose(structure.matrix()[-1, :3], moves / moves.sum(), atol=1e-4)


def test_blip_scores_equal_its_plain_pass(corpus, tmp_path):
    folder = write_tiny_blip(tmp_path)
    plain = PlainBlip(folder, PHOTO_SIZE)
    expected = [
        [plain.log_likelihood(photo, "how many?", text) for text in CANDIDATES[:-1]] for photo in PHOTOS.values()
    ]
    ranker = dg.load(f"hf:{folder}", "cpu")
    np.testing.assert_allclose(scores_of(ranker, corpus, [1, 4]), expected, atol=1e-3)
    assert ranker.answer(DIALOG, "how many", None, PHOTOS[1]).best
    with pytest.raises(InputError, match="reads at most 512"):
        ranker.answer(DIALOG, "dog " * 600, ["no"], PHOTOS[1])
    with pytest.raises(InputError, match="`history` cannot be chosen"):
        dg.load(f"hf:{folder}", history="all")


def test_what_cannot_be_scored_gets_a_clear_message(tiny, tiny_bert, corpus, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="reads photos: pass `images`"):
        dg.evaluate(f"hf:{tiny('llava')}", corpus)
    with pytest.raises(InputError, match="image 2: no photo for 1 of"):
        dg.evaluate(f"hf:{tiny('llava')}", corpus, images={1: PHOTOS[1]})
    with pytest.raises(InputError, match=r"round 61: it takes [\d,]+ tokens, and the model reads at most 256"):
        load(tiny("gpt2")).answer(dg.Dialog("a dog", ROUNDS * 20), "is it", ["no"])
    with pytest.raises(InputError, match="only decoder-only"):
        load(tiny_bert)
    for protocol in ({"history": "some"}, {"histroy": "all"}, {"prompt": "{caption}"}):
        with pytest.raises(InputError, match=next(iter(protocol))):
            load(tiny("llama"), **protocol)
    folder = Path(shutil.copytree(tiny("llama"), tmp_path / "own"))
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoModel": "own.Model"}}))
    with pytest.raises(InputError, match="custom code"):
        load(folder)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(InputError, match="too large: its weights need"):
        scores_of(load(tiny("llama")), corpus)


@pytest.mark.pretrained
@pytest.mark.parametrize(
    ("name", "sees"), [("HuggingFaceTB/SmolVLM-256M-Instruct", True), ("HuggingFaceTB/SmolLM2-135M-Instruct", False)]
)
def test_real_models_equal_their_plain_pass(corpus, name, sees):
    ranker = load(name)
    before, end = ranker.prompts.text(DIALOG, ROUNDS[2][0])
    prompt = before.rstrip(" ")
    endings = [before[len(prompt) :] + text + end for text in CANDIDATES[4:6]]
    expected = PlainModel(hub.model_folder(name), sees).scores(prompt, endings, PHOTOS[1])
    np.testing.assert_allclose(scores_of(ranker, corpus, [1, 2])[1, 4:6], expected, atol=1e-3)
    assert ranker._loaded.model._agrees == {"tree": True}
    if has_bf16(torch.device("cpu")):
        scores_of(ranker, corpus, [2], Hardware.choose("cpu", "bf16"))
        assert ranker._loaded.model._agrees == {"tree": True}
