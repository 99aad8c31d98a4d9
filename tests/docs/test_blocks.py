"""Each page's bash and python blocks run in order, in one folder and one Python namespace."""

import argparse
import contextlib
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
import zipfile
from unittest import mock

import pytest
import torch

import dialoggraph as dg
from tests.docs.pages import PAGES, ROOT, blocks_of

# Bash only expands the blocks. Their commands then run in this process, which saves the imports of each.
RECORDER = r"""
set -euo pipefail
PATH=/nonexistent
exec 3>&1 >/dev/null
record() { printf '%s\0' "$block_line" "$PWD" "$@" >&3; printf '\1' >&3; }
dialoggraph() { record dialoggraph "$@"; }
python() { record python "$@"; }
torchrun() { record torchrun "$@"; }
mkdir() { record mkdir "$@"; }
mv() { record mv "$@"; }
pip() { record pip "$@"; }
top=$PWD
"""
GIVEN_MODELS = "runs/visdial", "runs/a", "runs/b", "MODEL"


class Parsed(BaseException):
    """Stops a benchmark before its minutes of work."""


def runnable_blocks(page):
    return [block for block in blocks_of(page, "bash", "python") if not block.makes_environment]


def given_names():
    """What blocks use without defining it."""
    graph = {"x": torch.randn(3, 64), "edge_index": torch.tensor([[0, 1], [2, 2]]), "observed": torch.arange(3) < 2}
    return {"dg": dg, "features": dg.data.make_scenes(1)[0].features(), **graph}


def models_used_before_trained(blocks):
    code = "\n".join(block.code for block in blocks)
    first_mentions = {name: re.search(rf"(--out )?{name}\b", code) for name in GIVEN_MODELS}
    return [name for name, mention in first_mentions.items() if mention and not mention[1]]


def expand(blocks):
    """The folder and the words of each command, by its block's line. Variables outlive a block; `cd` does not."""
    scripts = (f'block_line={block.line}; cd "$top"\n{block.code}' for block in blocks if block.language == "bash")
    done = subprocess.run(["bash", "-c", RECORDER + "".join(scripts)], capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr
    commands = {}
    for record in done.stdout.split("\0\1")[:-1]:
        line, folder, *words = record.split("\0")
        commands.setdefault(int(line), []).append((folder, words))
    return commands


def fill_placeholders(arguments):
    """NAME stands for any preset, and MODEL for a new folder each time that it is written."""
    filled = ["plus" if word == "NAME" else word for word in arguments]
    return [*filled, "--overwrite"] if "--out MODEL " in " ".join(filled) + " " else filled


def check_flags(module, arguments):
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_stop(*given):
        parse_args(*given)
        raise Parsed

    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
        mock.patch.object(sys, "argv", [module, *arguments]),
        pytest.raises(Parsed),
    ):
        script = ROOT.joinpath(*module.split("."))
        runpy.run_path(str(script if script.is_dir() else script.with_suffix(".py")), run_name="__main__")


def replay(words, cli):
    match words:
        case ["dialoggraph", *arguments] | ["python", "-m", "dialoggraph", *arguments]:
            cli(*fill_placeholders(arguments))
        case ["python", "-m", module, *arguments] if module.startswith(("benchmarks.", "examples.")):
            check_flags(module, arguments)
        case ["python", "-m", "zipfile", *arguments]:
            zipfile.main(arguments)
        case ["mkdir" | "mv", *_]:
            subprocess.run(words, check=True)
        case ["torchrun", *arguments]:
            from torch.distributed.run import parse_args

            launch = parse_args(arguments)
            assert launch.module
            replay(["python", "-m", launch.training_script, *launch.training_script_args], cli)
        case ["pip", "install", target] if extras := re.fullmatch(r"\.\[(.+)\]", target):
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert set(extras[1].split(",")) <= project["optional-dependencies"].keys()
        case _:
            pytest.fail(f"there is no way to replay {words}")


@pytest.mark.parametrize("page", list(filter(runnable_blocks, PAGES)), ids=lambda page: page.name)
def test_the_blocks_run(page, workspace, model_folder, cli):
    blocks, names = runnable_blocks(page), given_names()
    for name in models_used_before_trained(blocks):
        shutil.copytree(model_folder, workspace / name)
    commands = expand(blocks)
    for block in blocks:
        if block.language == "python":
            # The padding makes a traceback show the page's own lines.
            exec(compile("\n" * block.line + block.code, page, "exec"), names)
            continue
        assert block.line in commands, f"{page.name}:{block.line} runs nothing"
        for folder, words in commands[block.line]:
            try:
                with contextlib.chdir(folder):
                    replay(words, cli)
            except BaseException as error:
                error.add_note(f"{page.name}:{block.line}: {' '.join(words)}")
                raise
