import os
from dataclasses import dataclass
from unittest.mock import Mock

import numpy as np
import pytest

import dialoggraph as dg
from dialoggraph.data import cache, candidates
from dialoggraph.data.io import dialog_files
from tests.samples import random_records, write_json


@dataclass
class Numbers:
    values: np.ndarray


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(dialog_files, "CACHED_FROM_BYTES", 0)
    return tmp_path / "cache"


@pytest.fixture
def make():
    return Mock(return_value=Numbers(np.arange(3)))


def test_a_copy_is_not_parsed_again_and_keeps_its_own_name(tmp_path, monkeypatch):
    first, second = (write_json(tmp_path / name, random_records([2, 3])) for name in ("a.json", "b.json"))
    parsed = dg.read_dialogs(first)
    monkeypatch.delattr(dialog_files, "_parse")
    found = dg.read_dialogs(second)
    assert (list(found), found.fingerprint(), found.source) == (list(parsed), parsed.fingerprint(), str(second))
    assert np.array_equal(found.answer_candidates.options.values, parsed.answer_candidates.options.values)


def test_a_change_that_keeps_size_and_time_is_noticed(tmp_path):
    (record,) = random_records([1])
    for caption in ("a cat", "a dog"):
        os.utime(path := write_json(tmp_path / "a.json", [record | {"caption": caption}]), (1, 1))
        assert dg.read_dialogs(path)[0].caption == caption


def test_damage_anywhere_in_an_entry_never_shows(folder, make, monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock())
    cache.cached(Numbers, "key", make)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in (b"", whole[:-30], *flipped):
        entry.write_bytes(damaged)
        assert cache.cached(Numbers, "key", make).values.tolist() == [0, 1, 2]


def test_an_unwritable_folder_only_warns(folder, make, monkeypatch):
    folder.write_text("a file in the folder's place")
    monkeypatch.setattr(cache, "log", log := Mock())
    assert cache.cached(Numbers, "key", make).values.tolist() == [0, 1, 2]
    assert folder in log.warning.call_args.args


def test_other_code_makes_its_own_entry(make, monkeypatch):
    cache.cached(Numbers, "key", make)
    monkeypatch.setitem(cache._SOURCES, Numbers.__module__, b"another version")
    cache.cached(Numbers, "key", make)
    assert make.call_count == 2


def test_the_least_recently_used_entry_goes_and_other_files_stay(folder, make, monkeypatch):
    for key in "ab":
        cache.cached(Numbers, key, make)
    monkeypatch.setattr(cache, "MAX_BYTES", sum(entry.stat().st_size for entry in folder.iterdir()))
    (folder / "mine.npz").write_bytes(bytes(9999))
    for entry in folder.iterdir():
        os.utime(entry, (1, 1))
    for key, made in zip("acacb", (2, 3, 3, 3, 4), strict=True):
        cache.cached(Numbers, key, make)
        assert make.call_count == made
    assert (folder / "mine.npz").exists()


def test_an_entry_that_another_process_takes_away_is_no_failure(folder, make, caplog):
    folder.mkdir(exist_ok=True)
    (folder / "dialoggraph-gone.npz").symlink_to("nowhere")
    cache.cached(Numbers, "a", make)
    assert not caplog.records


def test_cached_candidates_equal_fresh_ones_whatever_was_cached_before(monkeypatch):
    dialogs = [dg.Dialog("c", [(f"q {n}", f"a {n}"), (f"r {n}", "no")], n) for n in range(5)]
    cases = [(d, task, seed) for d in (dialogs, dialogs[::-1]) for task in ("answer", "question") for seed in (0, 1)]

    def built():
        return [dg.build_candidates(d, t, seed=s).candidates(t).options.values.tolist() for d, t, s in cases]

    fresh = built()
    monkeypatch.setattr(candidates, "CACHED_FROM_ROUNDS", 0)
    assert built() == fresh
    monkeypatch.delattr(candidates, "_build")
    assert built() == fresh


@pytest.mark.parametrize(
    ("module", "counts"),
    [("data.text.normalise", True), ("data.io.layouts", True), ("data.download", False), ("viz.graph", False)],
)
def test_the_digest_covers_what_is_imported_and_nothing_else(monkeypatch, module, counts):
    before = cache.code_digest([dialog_files.__name__])
    monkeypatch.setitem(cache._SOURCES, f"dialoggraph.{module}", b"changed")
    assert (cache.code_digest([dialog_files.__name__]) != before) == counts


def test_a_library_counts_by_its_version(make, monkeypatch):
    for version in ("1", "1", "2"):
        monkeypatch.setattr(np, "__version__", version)
        cache.cached(Numbers, "key", make, code=["numpy"])
    assert make.call_count == 2
