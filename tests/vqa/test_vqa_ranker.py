import shutil

import numpy as np
import pytest
import torch
from scipy.special import softmax

import dialoggraph as dg
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.models.vlm.blip import Blip
from dialoggraph.models.vqa.evidence_batches import WordPieces
from dialoggraph.models.vqa.evidence_head import _expectations
from tests.tiny_blip import PHOTO_SIZE, PlainBlip, noise

CANDIDATES = ["red", "big red", "no", "two okapis"]
DOG = dg.Dialog("", [("is there a dog", "yes"), ("is there a cat", "no")])


def test_the_contract_holds(seeing):
    dg.check_model(dg.load(seeing), images=dg.ImageSource.of(images={image: noise(image) for image in range(3)}))


def test_words_get_the_plain_forward_passs_probabilities(tiny_blip):
    blip = Blip(tiny_blip, PHOTO_SIZE)
    evidence = blip.evidence(blip.look(noise(0)), ["why"])
    pieces = WordPieces(blip, Tokenizer(["dog", "okapi", "owl"]))
    expected = PlainBlip(tiny_blip, PHOTO_SIZE).next_words(noise(0), "why?")[0][0]
    firsts = [blip.tokenizer.token_to_id(piece) for piece in ("dog", "o", "g")]
    torch.testing.assert_close(
        pieces.log_probs(evidence, ["dog", "okapi", "gnu"])[0], expected[firsts], atol=1e-4, rtol=0
    )
    assert pieces.token_of_piece[firsts].tolist() == [2, 3, 1]


def test_the_photos_news_is_its_probability_of_a_word_over_the_dialogs():
    no, yes, red, pad = 1, 2, 3, 0
    words = torch.tensor([[[no, pad], [yes, pad], [yes, red], [no, pad]]])
    by_dialog = torch.tensor([[0.5, 0.3, 0.2, 0.0]])
    by_photo = torch.tensor([0.9, 0.05, 0.25, 0.6])[words]
    cues = _expectations(by_dialog.log(), by_photo.log(), words, vocabulary=4)
    first_and_best = torch.tensor([[0.05 / 0.5, 0.05 / 0.5], [0.25 / 0.5, 0.25 / 0.3], [0.25 / 0.5, 0.6 / 0.2]])
    torch.testing.assert_close(cues[0, :3, -2:], (first_and_best.log() / 4).tanh())
    assert cues.isfinite().all()


def test_the_vqa_model_is_asked_the_rewritten_question(seeing, monkeypatch):
    asked = []
    evidence = Blip.evidence
    monkeypatch.setattr(Blip, "evidence", lambda *given: asked.extend(given[2]) or evidence(*given))
    reply = dg.load(seeing).answer(DOG, "is it red", CANDIDATES, noise(50))
    assert asked == ["is the dog red?"]
    assert (reply.read_as, reply.structure.read_as, reply.leaned_on) == ("is the dog red", "is the dog red", 1)


def test_cutting_an_edge_changes_what_is_asked(seeing):
    model = dg.load(seeing)
    history = [*DOG.history, ("is it red", "red")]
    corpus = dg.build_candidates([dg.Dialog("", history, 1)])
    images = dg.ImageSource.of(images={1: noise(51)})
    model.score_rounds(corpus, np.array([2]), images, cut=np.array([1]))
    (stored,) = [
        np.load(file)["questions"].tolist()
        for file in model.viewer(model.device).folder.glob(f"evidence/{images.photos.digest(1)}.npz")
    ]
    assert stored == ["is it red?"]


def test_a_conversation_scores_as_evaluation_does(seeing, album):
    model = dg.load(seeing)
    corpus = dg.read_dialogs(album / "dialogs.json")
    scores = model.score_rounds(corpus, np.arange(24), dg.ImageSource.of(images=album / "photos")).scores
    chat = dg.chat(album / "photos" / "101.png", corpus[1].caption, model)
    for round_, (question, answer) in enumerate(corpus[1].history, 4):
        candidates = [corpus.texts[text] for text in corpus.answer_candidates.options[round_]]
        assert chat.answer(question, candidates).probabilities == pytest.approx(softmax(scores[round_]), abs=2e-3)
        chat.add(question, answer)


def test_missing_photos_are_refused_unless_asked_for(album, tiny_vqa, seeing, tmp_path):
    some = {image: album / "photos" / f"{image}.png" for image in (100, 103)}
    with pytest.raises(InputError, match=r"4 dialogs have no photo.*missing_photos"):
        dg.train(album / "dialogs.json", tmp_path / "a", images=some, **tiny_vqa)
    model = dg.train(album / "dialogs.json", tmp_path / "b", images=some, missing_photos=True, **tiny_vqa)
    assert model.head.gate.weight.any()
    with pytest.raises(InputError, match="101"):
        dg.evaluate(seeing, album / "dialogs.json", images=some)
    with pytest.raises(InputError, match="`images`"):
        dg.evaluate(seeing, album / "dialogs.json")


def test_a_model_trained_on_text_ignores_photos_until_it_is_fine_tuned_on_them(album, tiny_vqa, tmp_path):
    def depends_on_photo(model):
        first, second = (model.answer(DOG, "why", CANDIDATES, noise(seed)).probabilities for seed in (0, 1))
        return not np.array_equal(first, second)

    blind = dg.train(album / "dialogs.json", tmp_path / "text", **tiny_vqa)
    assert not depends_on_photo(blind)
    with pytest.raises(InputError, match="can only rank given candidates"):
        dg.chat(noise(0), model=blind)
    tuned = dg.train(
        album / "dialogs.json", tmp_path / "more", init=blind, images=album / "photos", text_rate=0, epochs=3
    )
    assert depends_on_photo(tuned)
    assert torch.equal(tuned.reasoner.conv.gru.weight_hh, blind.reasoner.conv.gru.weight_hh)


def test_resuming_is_exact_encodes_nothing_and_notices_other_photos(album, tiny_vqa, seeing, tmp_path, monkeypatch):
    monkeypatch.setattr(Blip, "evidence", None)
    photos = shutil.copytree(album / "photos", tmp_path / "photos")
    run = {"dialogs": album / "dialogs.json", "out": tmp_path / "run", "images": photos, **tiny_vqa, "epochs": 4}
    dg.train(**run, max_steps=2)
    resumed = dg.train(**run, resume=True).state_dict()
    assert all(torch.equal(resumed[name], weights) for name, weights in dg.load(seeing).state_dict().items())
    monkeypatch.undo()
    noise(9).save(photos / "100.png")
    with pytest.raises(InputError, match="photos"):
        dg.train(**run, resume=True)


def test_the_folder_refers_to_the_vqa_model_and_holds_no_copy(seeing, tiny_blip):
    assert tiny_blip in (seeing / "vqa.json").read_text()
    assert not any(name.startswith("vqa") for name in dg.load(seeing).state_dict())


def test_train_evaluate_and_explain_take_images(cli, album, tiny_blip, tmp_path):
    data = ["--dialogs", album / "dialogs.json", "--images", album / "photos"]
    (tmp_path / "tiny.yaml").write_text(f"vqa: {tiny_blip}\nphoto_size: {PHOTO_SIZE}")
    sizes = ["--config", tmp_path / "tiny.yaml", "--missing-photos", "--epochs", 1, "--small"]
    cli("train", "--preset", "vqa", *data, *sizes, "--out", tmp_path / "run")
    rough, exact = (cli("evaluate", tmp_path / "run", *data, "--precision", way, "--json") for way in ("bf16", "fp32"))
    assert rough["mrr"] == pytest.approx(exact["mrr"], abs=0.05)
    cli("explain", tmp_path / "run", *data, "--out", tmp_path / "report.html")
    assert (tmp_path / "report.html").exists()
