"""Tiny files under the names that the docs use, and stand-ins for what is large or needs the network."""

import io
import json
import shutil
import socket
import zipfile
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import dialoggraph as dg
from dialoggraph.data.synthetic.scenes import make_scenes, write_scenes
from dialoggraph.models import loading
from dialoggraph.models.vlm import hf
from dialoggraph.models.vlm.blip import Blip
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.vision import extractor
from dialoggraph.vision.backbones import ImageEncoder
from dialoggraph.workflows.training import configuration
from tests.samples import WIDTH, write_json
from tests.tiny_language_models import write_tiny_model

SIZES = {"word_size": 8, "hidden_size": 12, "min_count": 1}
SCHEDULE = {"epochs": 1, "max_steps": 1}
SIGLIP = "google/siglip-base-patch16-224"
COPIES = {
    "DATA/subset/objects_train.h5": "train.h5",
    "DATA/subset/objects_val.h5": "val.h5",
    "DATA/subset/antecedents_val.json": "val_antecedents.json",
    "DATA/official/val_dense.json": "val_dense.json",
    "photos/desk.jpg": "photos/0.jpg",
    "photos/cat.jpg": "photos/0.jpg",
    "photos/cup.jpg": "photos/0.jpg",
    "DATA/photos/val_candidates.json.gz": "DATA/photos/val.json.gz",
    "server/visdial_1.0_val_dense_annotations.json": "val_dense.json",
}
PHOTO_ARCHIVES = {
    "train": {"train2014": slice(8), "val2014": slice(8, None)},
    "val": {"VisualDialog_val2018": slice(None)},
    "test": {"VisualDialog_test2018": slice(None)},
}


def tiny_backbone(name, download=False):
    """It takes the pixels of a 2 x 2 photo for regions."""
    torch.manual_seed(0)
    network = torch.nn.Linear(3, WIDTH)

    def encode(pixels):
        regions = network(pixels.flatten(2).mT)
        return regions if name.gives_regions else regions.mean(dim=1)

    return ImageEncoder(
        network, lambda photo: torch.tensor(np.array(photo.resize((2, 2)))).permute(2, 0, 1) / 255, encode
    )


@pytest.fixture(scope="module")
def shrunk():
    """Every preset is tiny and trains for one step, every backbone is tiny, and no host can be looked up."""
    resolve = configuration.resolve

    def tiny_plan(preset, small, config, init, model, **settings):
        plan = resolve(preset, small, config, init, model, **settings)
        return plan.with_defaults(SCHEDULE | ({} if init or model else SIZES))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(import_module("dialoggraph.workflows.train"), "resolve", tiny_plan)
        patch.setattr(configuration, "MIN_STEPS", 1)
        patch.setattr(
            extractor,
            "import_module",
            lambda _: SimpleNamespace(load=tiny_backbone, preprocessing=lambda name: tiny_backbone(name).prepare),
        )
        patch.setattr(socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"{host} needs a stand-in"))
        yield


@pytest.fixture(scope="module")
def files(shrunk, tmp_path_factory):
    root, scenes = tmp_path_factory.mktemp("files"), make_scenes(24)
    for folder in "photos", "server", "DATA/subset", "DATA/official", "DATA/photos/images":
        (root / folder).mkdir(parents=True)
    for scene in scenes:
        scene.render().reduce(8).save(root / f"photos/{scene.dialog.image_id}.jpg")
    for folder in "images", "val":
        shutil.copytree(root / "photos", root / "DATA/photos" / folder, dirs_exist_ok=True)
    for split, part in {"train": scenes[:12], "val": scenes[12:20], "test": scenes[20:]}.items():
        write_scenes(part, root, split)
        if split == "test":
            hide_last_answers(root / "test.json")
        else:
            write_json_lines(part, root / f"{split}.jsonl")
            write_relevance(root / f"{split}.json", root / f"{split}_dense.json")
            dg.extract(root / "photos", SIGLIP, root / f"DATA/photos/siglip_{split}.h5")
        corpus = dg.read_dialogs(root / f"{split}.json")
        dg.write_dialogs(corpus, root / f"server/visdial_1.0_{split}.zip")
        for archive, own in PHOTO_ARCHIVES[split].items():
            with zipfile.ZipFile(root / f"server/{archive}.zip", "w") as file:
                for image in (scene.dialog.image_id for scene in part[own]):
                    file.write(
                        root / f"photos/{image}.jpg",
                        f"{archive}/{'COCO_' * (split == 'train')}{archive}_{image:012}.jpg",
                    )
        for folder in "subset", "official", "photos":
            dg.write_dialogs(corpus, root / f"DATA/{folder}/{split}.json.gz")
    for copy, original in COPIES.items():
        shutil.copy(root / original, root / copy)
    return root


@pytest.fixture(scope="module")
def model_folder(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    dg.train(files / "train.json", out, features=files / "train.h5")
    return out


@pytest.fixture(scope="module")
def built_in(answerer_folder, finder_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("builtin")
    shutil.copytree(answerer_folder, folder / "answer")
    shutil.copytree(finder_folder, folder / "guess")
    return folder


@pytest.fixture
def workspace(files, built_in, tiny_blip, tmp_path, monkeypatch, request):
    """A copy of the files, as the working folder. Downloads come from its folder server/."""
    folder, load_encoder = shutil.copytree(files, tmp_path / "workspace"), SentenceEncoder.pretrained

    def fetch(url, partial, timeout):
        shutil.copy(folder / "server" / partial.name, partial)

    def tiny_encoder(name, fine_tune):
        return load_encoder(request.getfixturevalue("tiny_siglip" if name == SIGLIP else "tiny_bert"), fine_tune)

    def tiny_ranker(name, *arguments, open_ranker=hf.open_ranker, **protocol):
        tiny = tmp_path / name
        if not tiny.exists():
            write_tiny_model(tiny, "llava" if "VLM" in name else "llama")
        return open_ranker(str(tiny), *arguments, **protocol)

    def tiny_vqa(blip, source, *arguments, start=Blip.__init__, **options):
        start(blip, tiny_blip, *arguments, **options)

    monkeypatch.setattr(loading, "BUILT_IN", built_in)
    monkeypatch.setattr(Blip, "__init__", tiny_vqa)
    monkeypatch.setattr("sys.stdin", io.StringIO("is there a dog\nwhat color is it\n"))
    monkeypatch.setattr(import_module("dialoggraph.data.download"), "_fetch", fetch)
    monkeypatch.setattr(SentenceEncoder, "pretrained", tiny_encoder)
    monkeypatch.setattr(hf, "open_ranker", tiny_ranker)
    monkeypatch.chdir(folder)
    return folder


def write_json_lines(scenes, path):
    with path.open("w") as file:
        for dialog in (scene.dialog for scene in scenes):
            rounds = [{"question": question, "answer": answer} for question, answer in dialog.history]
            print(json.dumps({"image_id": dialog.image_id, "caption": dialog.caption, "dialog": rounds}), file=file)


def write_relevance(dialogs, path):
    records = []
    for dialog in json.loads(dialogs.read_text())["data"]["dialogs"]:
        first = dialog["dialog"][0]
        relevance = [float(option == first["answer"]) for option in first["answer_options"]]
        records.append({"image_id": dialog["image_id"], "round_id": 1, "gt_relevance": relevance})
    write_json(path, records)


def hide_last_answers(path):
    """As in the official test split, only the last round has candidates, and it has no truth."""
    content = json.loads(path.read_text())
    for *earlier, last in (dialog["dialog"] for dialog in content["data"]["dialogs"]):
        del last["answer"], last["gt_index"]
        for round_ in earlier:
            del round_["answer_options"], round_["gt_index"]
    write_json(path, content)
