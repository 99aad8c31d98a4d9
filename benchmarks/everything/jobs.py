"""What is timed. A job runs in the folder of its inputs, and later jobs use the models of earlier ones."""

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import torch

import dialoggraph as dg
from benchmarks.everything import limits
from benchmarks.everything.inputs import Shape
from benchmarks.everything.job import Job, Work
from benchmarks.everything.photo_jobs import photo_jobs
from benchmarks.measuring import seconds

STEPS, BATCH, CALLS = 24, 8, 50
DATA = "--dialogs dialogs.json --features features.h5"


def _python(code: str) -> Work:
    return lambda: subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


def _data(count: int) -> tuple[dg.Corpus, str]:
    return dg.read_dialogs("dialogs.json")[:count], "features.h5"


def _model_jobs(task: str, preset: str, device: str) -> Iterator[Job]:
    """Training and an evaluation. The models that work longest on each candidate get fewer dialogs."""
    folder, downloads = f"{task}-{preset}", preset == "pretrained"
    trained, evaluated = (2, 2) if downloads else (STEPS * BATCH, STEPS * BATCH if task == "guess" else 32)
    evaluated = 4 if preset == "abot" else evaluated
    settings: dict[str, Any] = {"task": task, "preset": preset, "epochs": 1, "batch_size": BATCH, "device": device}
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())

    def train() -> None:
        dialogs, features = _data(trained)
        dg.train(dialogs, folder, features=features, small=True, config="all-words.yaml", overwrite=True, **settings)

    command = f"train {DATA} --slice :{trained} {flags} --small --config all-words.yaml --out {folder} --overwrite"
    yield Job(f"train {task} {preset}", lambda: train, command, downloads=downloads)
    yield Job(
        f"evaluate {task} {preset}",
        lambda: lambda: dg.evaluate(folder, *_data(evaluated), device=device).metrics,
        f"evaluate {folder} {DATA} --slice :{evaluated} --device {device}",
        downloads=downloads,
    )


def _answer(device: str) -> Work:
    (corpus, features), model = _data(CALLS), dg.load("answer-plus", device)
    image, texts = dg.open_features(features).read(["0"]).regions[0], corpus.texts
    calls = [
        (corpus.before(row), texts[corpus.question[row]], [texts[t] for t in corpus.answer_candidates.options[row]])
        for row in corpus.round_ptr[1:] - 1
    ]
    return lambda: [model.answer(*call, image) for call in calls]


def _guess(device: str) -> Work:
    (corpus, features), model = _data(CALLS), dg.load("guess-plus", device)
    return lambda: [model.guess(dialog, features).ranking for dialog in corpus]


def _play(strategy: str, games: int, rounds: int, device: str) -> Job:
    bots = "guess-qbot", "answer-abot"
    return Job(
        f"play {strategy}",
        lambda: lambda: dg.play(*bots, *_data(games), strategy=strategy, rounds=rounds, device=device).metrics,
        f"play {' '.join(bots)} {DATA} --slice :{games} --strategy {strategy} --rounds {rounds} --device {device}",
    )


def _reinforce(device: str) -> Job:
    given: dict[str, Any] = {
        "task": "game",
        "init": "guess-qbot",
        "answerer": "answer-abot",
        "epochs": 2,
        "device": device,
    }
    return Job(
        "train game",
        lambda: lambda: dg.train(_data(32)[0], "game", features="features.h5", overwrite=True, **given),
        f"train {DATA} --slice :32 --out game --overwrite " + " ".join(f"--{k} {v}" for k, v in given.items()),
    )


def _mrf(shape: Shape, device: str) -> Iterator[Job]:
    graphs, nodes, states = 1000 * shape.factor, 12, 16

    def tables() -> torch.Tensor:
        return torch.rand(graphs * (nodes - 1), states, states, device=device)

    def infer() -> Work:
        child = torch.arange(graphs * nodes, device=device).view(graphs, nodes)[:, 1:].flatten()
        edges = torch.stack([child - 1, child])
        field = dg.mrf.MRF(torch.rand(graphs * nodes, states, device=device), edges, tables())
        return lambda: dg.mrf.max_product(field).states.cpu()

    def two_passes() -> float:
        energies = tables()
        return seconds(lambda: (energies.amin(1).cpu(), energies.amin(2).cpu()))

    yield Job("MRF", infer, limit=two_passes)


def _explain(name: str, model: str, out: str, count: int, device: str) -> Job:
    return Job(
        name,
        lambda: lambda: dg.explain(model, *_data(count), images="photos", out=out, device=device),
        f"explain {model} {DATA} --slice :{count} --images photos --out {out} --device {device}",
        (lambda: limits.blank_picture(out)) if out.endswith(".png") else None,
    )


def all_jobs(shape: Shape, device: str) -> Iterator[Job]:
    importing = _python("import dialoggraph; dialoggraph.load")
    yield Job("start-up", lambda: importing, "--help", lambda: seconds(_python("import torch_geometric")))
    yield Job(
        "reading",
        lambda: lambda: dg.read_dialogs("many.json"),
        "inspect many.json",
        lambda: limits.json_round_trip("many.json", write=False),
    )
    yield Job(
        "candidates",
        lambda: lambda: dg.write_dialogs(dg.build_candidates(dg.read_dialogs("bare.json")), "built.json"),
        "candidates --dialogs bare.json --out built.json",
        lambda: limits.json_round_trip("built.json", write=True),
    )
    yield Job(
        "score",
        lambda: lambda: dg.score("ranks.json", "many.json").metrics,
        "score ranks.json --dialogs many.json",
        lambda: sum(limits.json_round_trip(name, write=False) for name in ("ranks.json", "many.json")),
    )
    yield Job(
        "compare",
        lambda: lambda: dg.compare("ranks.json", "ranks.json", "many.json"),
        "compare ranks.json ranks.json --dialogs many.json",
        lambda: sum(limits.json_round_trip(name, write=False) for name in ("ranks.json", "ranks.json", "many.json")),
    )
    for task, presets in (
        ("answer", [*dg.Model.presets, "abot"]),
        ("question", ["plus"]),
        ("guess", ["plus", "pretrained", "recap", "qbot"]),
    ):
        for preset in presets:
            yield from _model_jobs(task, preset, device)
    yield _reinforce(device)
    yield Job("single answers", lambda: _answer(device))
    yield Job("single guesses", lambda: _guess(device))
    yield _play("greedy", 128, shape.rounds, device)
    yield _play("aqm", 8, shape.rounds // 5, device)
    yield from photo_jobs(shape, device)
    yield from _mrf(shape, device)
    yield _explain("structure plot", "answer-plus", "structure.png", 1, device)
    yield _explain("game plot", "guess-plus", "game.png", 32, device)
    yield _explain("report", "answer-plus", "report.html", 16, device)
