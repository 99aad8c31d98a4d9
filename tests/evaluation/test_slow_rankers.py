import json
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

import dialoggraph as dg
from benchmarks import language_models
from dialoggraph.errors import InputError
from dialoggraph.models.vlm.hf.language_ranker import LanguageRanker
from tests.launching import torchrun
from tests.samples import write_json
from tests.tiny_language_models import write_tiny_model

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def dialogs(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "photos").mkdir()
    records = []
    for number, colour in enumerate(COLOURS):
        Image.new("RGB", (8, 8), colour).save(tmp_path / f"photos/{number}.png")
        rounds = [{"question": f"which colour {turn}", "answer": colour, "options": COLOURS} for turn in range(3)]
        records.append({"image_id": number, "caption": "a square", "dialog": rounds})
    dense = [{"image_id": number, "round_id": number + 1, "gt_relevance": [1, 0.5, 0]} for number in range(3)]
    write_json(tmp_path / "dense.json", dense)
    return write_json(tmp_path / "dialogs.json", records)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return f"hf:{write_tiny_model(tmp_path_factory.mktemp('llava'), 'llava')}"


class Hashing:
    """An outside model that can be interrupted."""

    def __init__(self, seed=0, stop_at=None):
        self.seed = seed
        self.stop_at = stop_at
        self.calls = 0

    def __call__(self, dialog, question, candidates):
        self.calls += 1
        if self.calls == self.stop_at:
            raise KeyboardInterrupt
        return [zlib.crc32(f"{self.seed} {dialog} {question} {text}".encode()) for text in candidates]


def test_a_function_gets_the_photo(dialogs, tmp_path):
    def looking(dialog, question, candidates, photo: KnownOnlyToTypeCheckers):  # noqa: F821
        return photo.getpixel((0, 0))

    assert dg.evaluate(looking, dialogs, images=tmp_path / "photos")["mrr"] == 1
    with pytest.raises(InputError, match="pass `images`"):
        dg.evaluate(looking, dialogs)
    (tmp_path / "photos/2.png").unlink()
    with pytest.raises(InputError, match="image 2: no photo"):
        dg.evaluate(looking, dialogs, images=tmp_path / "photos")


def test_a_function_resumes_to_the_same_result(dialogs, tmp_path):
    saved = tmp_path / "scores.sqlite"
    with pytest.raises(KeyboardInterrupt):
        dg.evaluate(Hashing(stop_at=6), dialogs, resume=saved)
    again = Hashing()
    assert dg.evaluate(again, dialogs, resume=saved).table().equals(dg.evaluate(Hashing(), dialogs).table())
    assert again.calls == 4 + 1
    with pytest.raises(InputError, match="are not this ranker's"):
        dg.evaluate(Hashing(seed=1), dialogs, resume=saved)
    before = dialogs.read_bytes()
    for other, cause in ((dialogs, "also an input"), (tmp_path / "dense.json", "not a file of saved scores")):
        with pytest.raises(InputError, match=cause):
            dg.evaluate(Hashing(), dialogs, resume=other)
    assert dialogs.read_bytes() == before


def test_only_the_chosen_rounds_are_scored(dialogs, tmp_path):
    dense = tmp_path / "dense.json"
    whole = dg.evaluate(Hashing(), dialogs, dense=dense)
    ranker = Hashing()
    annotated = dg.evaluate(ranker, dialogs, dense=dense, rounds="annotated")
    assert (annotated["ndcg"], ranker.calls) == (whole["ndcg"], 3)
    some = dg.evaluate(Hashing(), dialogs, dense=dense, rounds=[3, 1])
    assert some.table().equals(whole.table().query("round_id != 2").reset_index(drop=True))
    assert (some.protocol, whole.protocol) == ({"rounds": [1, 3]}, {})
    for rounds, cause in (("annotated", "pass `dense`"), ([0], "from 1"), ("last", "from 1"), ([9], "no dialog has")):
        with pytest.raises(InputError, match=cause):
            dg.evaluate(Hashing(), dialogs, rounds=rounds)


def test_a_hub_model_resumes_unasked_to_the_same_bits(model, dialogs, tmp_path, monkeypatch):
    scores = []
    stops = [5]
    score_example = LanguageRanker.score_example

    def recording(self, example):
        if stops and len(scores) + 1 == stops[0]:
            raise KeyboardInterrupt(stops.pop())
        scores.append(score_example(self, example))
        return scores[-1]

    def run(**options):
        scores.clear()
        dg.evaluate(dg.load(model, **options.pop("protocol", {})), dialogs, images=tmp_path / "photos", **options)
        return np.array(scores)

    monkeypatch.setattr(LanguageRanker, "score_example", recording)
    with pytest.raises(KeyboardInterrupt):
        run()
    np.testing.assert_array_equal(run(), run(resume=tmp_path / "fresh.sqlite")[3:])
    assert len(run()) == 0
    Image.new("RGB", (8, 8), "pink").save(tmp_path / "photos/1.png")
    assert len(run()) == 3
    assert len(run(protocol={"instruction": "Guess."})) == 9
    assert len(run(protocol={"history": "none"})) == 9


def test_the_protocol_is_printed_and_stored(model, dialogs, tmp_path, cli, refused, trained):
    arguments = ["--dialogs", dialogs, "--images", tmp_path / "photos", "--precision", "fp32", "--rounds", "2"]
    arguments += ["--history", "all", "--score", "mean", "--no-end-mark", "--no-sentences", "--instruction", ""]
    result = cli("evaluate", model, *arguments, "--json")
    assert result["rounds"] == 3
    assert result["protocol"].pop("revision").startswith("sha256:")
    assert result["protocol"] == {
        "model": model,
        "prompt": "chat",
        "instruction": "",
        "sentences": False,
        "history": "all",
        "score": "mean",
        "end_mark": False,
        "tiles": False,
        "example": "<s>user:<v><image> CAPTION\nQUESTION 1?<end>\nassistant: ANSWER 1<end>\n"
        "user: QUESTION?<end>\nassistant: CANDIDATE",
        "precision": "fp32",
        "rounds": [2],
    }
    assert 'score: "mean"' in cli("evaluate", model, *arguments)
    assert "applies only to" in refused("evaluate", trained, *arguments)


@pytest.mark.slow
def test_two_processes_give_the_result_of_one(model, dialogs, tmp_path, cli):
    arguments = ["evaluate", model, "--dialogs", dialogs, "--images", tmp_path / "photos", "--device", "cpu", "--json"]
    output = torchrun("-m", "dialoggraph", *arguments)
    assert json.loads(output.splitlines()[-1]) == cli(*arguments, "--resume", tmp_path / "alone.sqlite")


def test_the_benchmark_compares_equal_scores(model, dialogs, tmp_path, capsys):
    flags = [f"--model={model}", f"--dialogs={dialogs}", f"--images={tmp_path / 'photos'}", "--count=2", "--rounds=2"]
    threads = torch.get_num_threads()
    language_models.main(["speed", *flags])
    torch.set_num_threads(threads)
    gaps = [float(line.split("|")[-2]) for line in capsys.readouterr().out.splitlines()[3:7]]
    assert max(gaps) < 1e-3
    language_models.main(["choose", *flags])
    chosen = capsys.readouterr().out.partition("| True | all | mean | True |")[2].partition("|")[0]
    language_models.main(["table", *flags, "--history", "all", "none"])
    assert capsys.readouterr().out.splitlines()[2].split("|")[2] == chosen
