"""The package as its users get it: in a new environment outside the checkout, without the extras."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from PIL import Image, ImageDraw

from dialoggraph import hub
from dialoggraph.models.loading import BUILT_IN

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PIP = "-m", "pip", "--isolated", "--disable-pip-version-check", "--no-cache-dir"
OFFLINE = "--no-index", "--no-build-isolation"

SHORT_DEMO = """
import dialoggraph
from dialoggraph.cli import main
from dialoggraph.workflows import demo

demo.TRAIN_SCENES, demo.VAL_SCENES, demo.PHOTOS, demo.SETTINGS["epochs"] = 32, 8, 2, 1
assert main(["demo"]) == 0
print(dialoggraph.__file__)
"""
# One process for all commands, because the imports take longer than they do.
EACH_COMMAND = """
import contextlib, io, json, sys
from dialoggraph.cli import main

outcomes = {}
for command in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as message:
        outcomes[command] = main(command.split()), message.getvalue()
print(json.dumps(outcomes))
"""
TRAIN = "train --small --dialogs train.json --features train.h5 --out new"
EXTRA_FOR = {
    "app": "app",
    f"{TRAIN} --tensorboard": "tensorboard",
    "extract images --backbone timm/vgg16.tv_in1k --out new.h5": "pretrained",
}


def run(*command, cwd, said=""):
    # These variables could lead Python or git back to the checkout.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | {"HF_HUB_OFFLINE": "1"}, input=said, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needed_by(requirements):
    """The installed distributions that these requirements bring in, directly or not."""
    found, waiting = {}, [(Requirement(text), "") for text in requirements]
    while waiting:
        requirement, parents_extra = waiting.pop()
        if requirement.marker is None or requirement.marker.evaluate({"extra": parents_extra}):
            for extra in ("", *requirement.extras):
                if (requirement.name, extra) not in found:
                    found[requirement.name, extra] = installed = distribution(requirement.name)
                    waiting += [(Requirement(text), extra) for text in installed.requires or ()]
    return found.values()


def install(target, folder):
    """Make an environment in `folder`. Links to the declared dependencies stand in for gigabytes of downloads."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = needed_by(["pip", *project["build-system"]["requires"], *project["project"]["dependencies"]])
    homes = {top: one.locate_file(top) for one in needed for top in {file.parts[0] for file in one.files}}
    for name in homes.keys() - {"..", "__pycache__"}:
        (packages / name).symlink_to(homes[name])
    run(folder / "bin/python", *PIP, "install", *OFFLINE, target, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The tracked files as a new repository, so that a build needs no history and leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for command in ("init",), ("add", "."), (*author, "commit", "--no-gpg-sign", "-m", "Copy"):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def from_wheel(repository, tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    run(sys.executable, *PIP, "wheel", *OFFLINE, "--no-deps", repository, cwd=wheels)
    (wheel,) = wheels.glob("*.whl")
    return install(wheel, tmp_path_factory.mktemp("from_wheel"))


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    return install(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("from_git"))


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_the_demo_runs(source, request, tmp_path):
    environment = request.getfixturevalue(source)
    imported = run(environment / "bin/python", "-c", SHORT_DEMO, cwd=tmp_path).splitlines()[-1]
    assert Path(imported).resolve().is_relative_to(environment.resolve())
    assert all((tmp_path / "runs/demo" / name).exists() for name in ("structure.png", "dialog.png", "report.html"))
    summary = run(environment / "bin/dialoggraph", "inspect", "runs/demo/data/val.json", "--json", cwd=tmp_path)
    assert json.loads(summary)["dialogs"] == 8


@pytest.mark.pretrained
@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_chat_and_find_run_on_the_models_that_ship(source, request, tmp_path):
    for name in "answer", "guess":  # the commands then work offline
        for file in (BUILT_IN / name).rglob("*.json"):
            if file.name in ("backbone.json", "vqa.json"):
                stored = json.loads(file.read_bytes())
                hub.model_folder(hub.Backbone(**stored.get("backbone", stored)))
    (tmp_path / "photos").mkdir()
    for colour in "red", "green", "blue":
        picture = Image.new("RGB", (256, 256), "white")
        ImageDraw.Draw(picture).ellipse((48, 48, 208, 208), colour)
        picture.save(tmp_path / "photos" / f"{colour}.png")
    command = request.getfixturevalue(source) / "bin/dialoggraph"
    reply = run(command, "chat", "photos/red.png", "--json", cwd=tmp_path, said="what color is the circle\n")
    assert json.loads(reply)["answer"] == "red"
    found = run(command, "find", "photos", "a green circle", "--no-questions", "--json", cwd=tmp_path)
    assert "green.png" in str(json.loads(found)["top"][0])


def test_an_import_prints_nothing_and_leaves_the_environment_alone(from_wheel):
    check = "import os; before = dict(os.environ); import dialoggraph; assert os.environ == before; dialoggraph.nn"
    done = subprocess.run([from_wheel / "bin/python", "-c", check], cwd=from_wheel, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_whatever_needs_an_extra_names_it(from_wheel, scenes, tmp_path):
    folder = shutil.copytree(scenes, tmp_path / "scenes")
    outcomes = json.loads(run(from_wheel / "bin/python", "-c", EACH_COMMAND, *EXTRA_FOR, cwd=folder))
    for command, extra in EXTRA_FOR.items():
        status, message = outcomes[command]
        assert status == 2 and (f"`{extra}` extra" in message or f".[{extra}]" in message), f"{command}: {message}"
