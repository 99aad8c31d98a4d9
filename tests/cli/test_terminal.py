import argparse
import os
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialoggraph.cli import commands
from dialoggraph.cli.terminal import printable, with_flags
from tests.samples import random_records, write_json

ESCAPE = "\x1b]0;title\x07\x9b2J\r"


@given(st.text())
def test_no_control_character_reaches_the_terminal(text):
    shown = printable(text, one_line=True)
    assert all(unicodedata.category(letter) != "Cc" or letter == "\t" for letter in shown)
    assert shown == text or not text.isprintable()


def test_escapes_in_errors_and_logs_stay_text(tmp_path, refused):
    records = [{"image_id": ESCAPE + "a", "caption": "c", "dialog": [{"question": "q", "answer": "a"}]}]
    dialogs = write_json(tmp_path / f"{ESCAPE}.json", records)
    ranks = write_json(tmp_path / "ranks.json", [{"image_id": 1, "round_id": 1, "ranks": [1]}])
    message = refused("score", ranks, "--dialogs", dialogs)
    assert r"\x1b]0;title\x07\x9b2J\r" in message
    assert not set(message) & set("\x1b\x07\x9b\r")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("`val_features` or `val_features=`", "--val-features or --val-features"),
        ("`round_id=3`, `task='game'`", "--round 3, --task game"),
        ("`questions=False`, `overwrite=True`", "--no-questions, --overwrite"),
        ("`overwrite=False`, `other`, field `task`", "`overwrite=False`, `other`, field `task`"),
    ],
)
def test_arguments_become_flags(message, shown):
    parser = argparse.ArgumentParser()
    for flag, dest in (("--val-features", None), ("--task", None), ("--round", "round_id")):
        parser.add_argument(flag, dest=dest)
    for flag in ("--no-questions", "--overwrite"):
        parser.add_argument(flag, action="store_true")
    assert with_flags(message, parser) == shown


def test_the_command_line_names_its_own_flag(tmp_path, refused):
    dialogs, notes = write_json(tmp_path / "d.json", random_records([1])), write_json(tmp_path / "notes.json", "mine")
    assert "pass --overwrite to" in refused("candidates", "--dialogs", dialogs, "--out", notes)


def test_commands_are_the_modules_that_run():
    assert {"train", "download"} <= set(commands())
    assert not {"options", "printing", "terminal"} & set(commands())


def test_plugins_are_imported_once_by_name_or_path(tmp_path, monkeypatch, cli, refused):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_parts").mkdir()
    for name in ("first_plugin.py", "my_parts/second.py"):
        (tmp_path / name).write_text("print('imported', __name__)")
    (tmp_path / "broken_plugin.py").write_text("\n1 / 0")
    inspect = "inspect", write_json(tmp_path / "d.json", random_records([1]))
    plugins = "--plugin", "first_plugin", "--plugin", tmp_path / "first_plugin.py", "--plugin", "my_parts.second"
    assert cli(*plugins, *inspect).startswith("imported first_plugin\nimported my_parts.second\nkind")
    assert "ZeroDivisionError" in (message := refused("--plugin", "broken_plugin", *inspect))
    assert "broken_plugin.py, line 2" in message
    assert "No module named 'absent'" in refused("--plugin", "absent", *inspect)
    assert "no such file" in refused("--plugin", "absent.py", *inspect)


def test_a_closed_pipe_ends_quietly(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "dialoggraph", "inspect", write_json(tmp_path / "d.json", random_records([1]))]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")
