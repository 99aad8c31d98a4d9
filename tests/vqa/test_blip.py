import pytest
import torch
from PIL import Image

from dialoggraph import hub
from dialoggraph.errors import InputError
from dialoggraph.models.vlm import blip_cache
from dialoggraph.models.vlm.blip import BLIP_VQA, Blip
from dialoggraph.models.vlm.blip_cache import BlipCache
from tests.tiny_blip import PHOTO_SIZE, PlainBlip, noise

QUESTIONS = ["what color is it?", "why?", "is there a dog in front of the house?"]


@pytest.fixture(scope="module")
def blip(tiny_blip):
    return Blip(tiny_blip, PHOTO_SIZE)


@pytest.fixture(scope="module")
def plain(tiny_blip):
    return PlainBlip(tiny_blip, PHOTO_SIZE)


def assert_same_first_words(evidence, plain, photo, questions, tolerance):
    for pieces, log_probs, question in zip(evidence.pieces, evidence.log_probs, questions, strict=True):
        expected = plain.next_words(photo, question)[0][0]
        torch.testing.assert_close(log_probs, expected[pieces], atol=tolerance, rtol=0)
        torch.testing.assert_close(log_probs, expected.topk(len(pieces)).values, atol=tolerance, rtol=0)


def test_packed_questions_give_the_plain_forward_pass(blip, plain):
    questions = QUESTIONS * 9  # more than one row
    assert_same_first_words(blip.evidence(blip.look(noise(0)), questions), plain, noise(0), questions, 1e-4)


def test_the_prefix_tree_gives_each_answer_its_own_likelihood(blip, plain):
    answers = [["red", "red dog", "red cat", "", "red"], [], ["yes", "red dog"]]
    found = blip.log_likelihoods(blip.look(noise(0)), QUESTIONS, answers)
    for question, texts, values in zip(QUESTIONS, answers, found, strict=True):
        expected = [plain.log_likelihood(noise(0), question, text) for text in texts]
        assert values.tolist() == pytest.approx(expected, abs=1e-3)


def test_beams_are_whole_answers_with_their_true_likelihoods(blip, plain):
    answers, evidence = blip.answers(blip.look(noise(1)), QUESTIONS, width=3)
    assert_same_first_words(evidence, plain, noise(1), QUESTIONS, 1e-4)
    for question, found in zip(QUESTIONS, answers, strict=True):
        assert 1 <= len(found) <= 3
        expected = [plain.log_likelihood(noise(1), question, answer.text) for answer in found]
        assert [answer.log_prob for answer in found] == pytest.approx(sorted(expected, reverse=True), abs=1e-3)


def test_the_cache_gives_the_plain_forward_pass_and_does_no_work_twice(blip, plain, tmp_path, monkeypatch):
    noise(2).save(tmp_path / "a.png")
    noise(2).save(tmp_path / "copy.png")
    first = BlipCache(blip).evidence(tmp_path / "a.png", QUESTIONS[:2])
    monkeypatch.setattr(blip, "photo_states", None)
    later = BlipCache(blip).evidence(tmp_path / "copy.png", QUESTIONS[::-1])
    assert_same_first_words(later, plain, noise(2), QUESTIONS[::-1], 0.01)
    monkeypatch.setattr(blip, "evidence", None)
    again = BlipCache(blip).evidence(tmp_path / "a.png", ["What color is it", "why"])
    assert all(map(torch.equal, first, again, strict=True))


def test_the_cache_follows_a_changed_photo_and_survives_damage(blip, plain, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(blip_cache, "MAX_PHOTO_STATES", 1)
    cache = BlipCache(blip)
    for seed in (3, 4, 3):
        noise(seed).save(tmp_path / "a.png")
        assert_same_first_words(cache.evidence(tmp_path / "a.png", QUESTIONS), plain, noise(seed), QUESTIONS, 0.01)
        for file in cache.folder.rglob("*.npz"):
            file.write_bytes(file.read_bytes()[:100])
    assert len(list(cache.folder.glob("states/*"))) == 1


def test_another_kind_of_model_is_refused(tiny_bert):
    with pytest.raises(InputError, match=r"tokenizer|not a BlipForQuestionAnswering"):
        Blip(tiny_bert)


@pytest.mark.pretrained
@pytest.mark.real_data
def test_the_real_model_through_the_cache_gives_the_plain_forward_pass(real_data):
    path = min((real_data / "photos" / "images").iterdir())
    blip = Blip(BLIP_VQA)
    evidence = BlipCache(blip).evidence(Image.open(path), QUESTIONS[:2])
    plain = PlainBlip(hub.model_folder(BLIP_VQA), 256)
    assert_same_first_words(evidence, plain, Image.open(path).convert("RGB"), QUESTIONS[:2], 0.01)
