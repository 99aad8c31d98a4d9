"""The jobs that read photos with pretrained models. Their times include the loading of those."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import dialoggraph as dg
from benchmarks import pages
from benchmarks.everything.inputs import Shape
from benchmarks.everything.job import Job, OwnTime

BACKBONE = "timm/resnet18.a1_in1k"
LANGUAGE_MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
DESCRIPTION = "a kite over a beach"
THINGS = ("boat", "window", "lamp", "bird", "fence", "cloud", "bottle", "road", "blanket", "tower")
WORDINGS = (
    "is there a {}",
    "where is the {}",
    "what is next to that {}",
    "is it bigger than a {}",
    "is the {} made of wood",
)
REMARKS = ("there is a {}", "no red {}", "the {} is far away", "a small {} on the left", "the {} is wet")
APP_PHOTOS = 5_000


def _chat(shape: Shape, device: str) -> Job:
    questions = tuple(wording.format(thing) for thing, wording in product(THINGS, WORDINGS))[: shape.rounds]

    def chat() -> None:
        conversation = dg.chat("one.jpg", device=device)
        for question in questions:
            conversation.ask(question)

    return Job("chat", lambda: chat, f"chat one.jpg --device {device}", downloads=True, typed=questions)


def _find(shape: Shape, device: str) -> Job:
    remarks = tuple(wording.format(thing) for thing, wording in product(THINGS, REMARKS))[: shape.rounds]

    def find() -> None:
        search = dg.find("photos", DESCRIPTION, device=device)
        for remark in remarks:
            search.ask()
            search.tell(remark)
            search.top()

    return Job("find", lambda: find, f"find photos '{DESCRIPTION}' --device {device}", downloads=True, typed=remarks)


def _language_model(shape: Shape, device: str) -> Job:
    rounds = [shape.rounds // 5 - 1, shape.rounds // 5]

    def evaluate() -> None:
        dg.evaluate(LANGUAGE_MODEL, dg.read_dialogs("dialogs.json")[:1], images="photos", rounds=rounds, device=device)

    flags = f"--dialogs dialogs.json --slice :1 --images photos --rounds {rounds[0]},{rounds[1]} --device {device}"
    return Job("evaluate hf", lambda: evaluate, f"evaluate {LANGUAGE_MODEL} {flags}", downloads=True)


def _app(shape: Shape) -> Job:
    count = APP_PHOTOS * shape.factor

    def in_browser() -> OwnTime:
        with tempfile.TemporaryDirectory() as folder:
            (_, until_the_grid), _ = pages.time_app("builtin:guess", count, Path(folder))
        return OwnTime(sum(until_the_grid))

    return Job("app", lambda: in_browser, limit=lambda: pages.time_search("builtin:guess", count), downloads=True)


def photo_jobs(shape: Shape, device: str) -> Iterator[Job]:
    yield Job(
        "extraction",
        lambda: lambda: dg.extract("photos", BACKBONE, "extracted.h5", overwrite=True, device=device),
        f"extract photos --backbone {BACKBONE} --out extracted.h5 --overwrite --device {device}",
        downloads=True,
    )
    yield _chat(shape, device)
    yield _find(shape, device)
    yield _language_model(shape, device)
    yield _app(shape)
