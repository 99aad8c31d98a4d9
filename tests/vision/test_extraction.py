import multiprocessing
import os
import signal
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from dialoggraph.cli import main
from dialoggraph.data.images.feature_files import open_features
from dialoggraph.errors import InputError
from dialoggraph.vision import extract, load_extractor
from dialoggraph.vision.backbones import ImageEncoder
from dialoggraph.vision.journal import Journal, open_journal

GREYS = {"a.png": 10, "b.png": 20, "c.png": 30, "trip/d.png": 40, "é.png": 50}


class GreyLibrary:
    """A backbone whose features are the photo's grey level, so each row shows where it came from."""

    def __init__(self):
        self.batches = []
        self.stop_at = None
        self.width = 4

    def load(self, name, download):
        def encode(pixels):
            if self.stop_at in pixels.tolist():
                raise KeyboardInterrupt
            self.batches.append(pixels.tolist())
            vectors = pixels[:, None].expand(-1, self.width)
            return vectors[:, None].expand(-1, 2, -1) if name.gives_regions else vectors

        return ImageEncoder(torch.nn.Identity(), lambda image: torch.tensor(image.getpixel((0, 0))[0]), encode)


@pytest.fixture(autouse=True)
def library(monkeypatch):
    library = GreyLibrary()
    monkeypatch.setitem(sys.modules, "dialoggraph.vision.backbones.from_torchvision", library)
    return library


def paint(path, grey):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (4, 4), grey).save(path)


def greys_in(path):
    with h5py.File(path) as file:
        return {name: row.mean() for name, row in zip(file["image_id"].asstr(), file["features"], strict=True)}


@pytest.fixture
def job(tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out" / "f.h5"
    for name, grey in GREYS.items():
        paint(photos / name, grey)

    def run(backbone="vgg19", **options):
        return extract(photos, backbone, out, **{"batch_size": 2} | options)

    return SimpleNamespace(photos=photos, out=out, run=run)


@pytest.fixture
def stopped(job, library):
    """The job after Ctrl-C in its second batch."""
    library.stop_at = 30
    with pytest.raises(KeyboardInterrupt):
        job.run()
    assert not job.out.exists()
    library.stop_at, library.batches = None, []
    return job


@pytest.mark.parametrize(
    ("backbone", "canonical", "shape"),
    [("vgg19", "vgg19:pool5", (5, 2, 4)), ("vgg16:fc7", "vgg16:fc7", (5, 4))],
)
def test_the_command_writes_one_row_a_photo(job, library, capsys, backbone, canonical, shape):
    arguments = [str(job.photos), "--backbone", backbone, "--out", str(job.out), "--batch-size", "3"]
    assert main(["extract", *arguments]) == 0
    assert greys_in(job.out) == GREYS
    assert library.batches == [[10, 20, 30], [40, 50]]
    assert list(job.out.parent.iterdir()) == [job.out]
    assert "5/5" in capsys.readouterr().err
    with h5py.File(job.out) as file:
        assert (file.attrs["extractor"], file["features"].shape) == (canonical, shape)
        np.testing.assert_array_equal(load_extractor(canonical)([job.photos / "a.png"]), file["features"][:1])


def test_resuming_computes_only_what_is_missing(stopped, library):
    assert greys_in(stopped.run()) == GREYS
    assert library.batches == [[30, 40], [50]]


def test_resuming_follows_changes_to_the_folder(stopped):
    before = (stopped.photos / "a.png").stat()
    paint(stopped.photos / "a.png", 11)
    os.utime(stopped.photos / "a.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    (stopped.photos / "b.png").unlink()
    paint(stopped.photos / "0.png", 30)
    assert greys_in(stopped.run()) == {"0.png": 30, "a.png": 11, "c.png": 30, "trip/d.png": 40, "é.png": 50}


@pytest.mark.parametrize("change", [{"backbone": "vgg16"}, {"precision": "bf16"}])
def test_work_is_not_mixed_with_that_of_other_settings(stopped, library, change):
    with pytest.raises(InputError, match="begun with vgg19:pool5 in fp32"):
        stopped.run(**change)
    stopped.run(**change, overwrite=True)
    assert library.batches == [[10, 20], [30, 40], [50]]


@pytest.mark.parametrize(
    ("owner", "step", "fatal_call", "left_to_do"),
    [
        pytest.param(np, "save", 4, [[30, 40], [50]], id="while saving a batch"),
        pytest.param(Journal, "__getitem__", 4, [], id="while writing the file"),
        pytest.param(Path, "replace", 2, [], id="before the last rename"),
    ],
)
def test_a_killed_run_loses_at_most_one_batch(job, library, owner, step, fatal_call, left_to_do):
    def run_until_killed():
        torch.set_num_threads(1)  # the thread pool does not survive a fork
        original, calls = getattr(owner, step), iter(range(1, 100))

        def fatal(*arguments):
            if next(calls) == fatal_call:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments)

        setattr(owner, step, fatal)
        job.run(device="cpu")

    library.width = 300_000  # more than SQLite's cache holds, so half a batch reaches the disk
    child = multiprocessing.get_context("fork").Process(target=run_until_killed)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert not job.out.exists()
    assert greys_in(job.run()) == pytest.approx(GREYS)
    assert library.batches == left_to_do
    assert list(job.out.parent.iterdir()) == [job.out]


def test_unreadable_photos_are_all_named_and_get_no_row(job, library, caplog):
    (job.photos / "broken.jpg").write_text("not a photo")
    (job.photos / "link.jpg").symlink_to("nowhere.jpg")
    Image.new("L", (1, 300)).save(job.photos / "strip.png")
    with pytest.raises(InputError, match="3 of 8 photos") as raised:
        job.run()
    assert not job.out.exists()
    library.batches = []
    assert greys_in(job.run(skip_unreadable=True)) == GREYS
    assert not library.batches
    for name in ("broken.jpg", "link.jpg", "strip.png"):
        assert name in str(raised.value)
        assert name in caplog.text


def test_an_existing_file_is_replaced_only_when_asked_and_finished(job, library):
    job.out.parent.mkdir()
    job.out.write_text("mine")
    with pytest.raises(InputError, match="overwrite=True"):
        job.run()
    library.stop_at = 50
    with pytest.raises(KeyboardInterrupt):
        job.run(overwrite=True)
    assert job.out.read_text() == "mine"
    library.stop_at = None
    assert greys_in(job.run(overwrite=True)) == GREYS


def test_no_photo_and_no_other_file_is_lost(job):
    with pytest.raises(InputError, match="also an input"):
        extract(job.photos, "vgg19", job.photos / "a.png", overwrite=True)
    paint(job.out.with_name("f.h5.unfinished") / "mine.png", 1)
    job.run()
    assert [path.name for path in job.out.with_name("f.h5.unfinished").iterdir()] == ["mine.png"]
    for _ in range(2):
        assert greys_in(extract(job.photos, "vgg19", job.photos / "f.h5", overwrite=True)) == GREYS


def test_photos_of_one_stem_each_get_their_row(job):
    paint(job.photos / "a.bmp", 60)
    assert greys_in(job.run()) == GREYS | {"a.bmp": 60}
    assert len(open_features(job.out)) == 6


def test_two_runs_do_not_share_their_work(stopped):
    journal = stopped.out.with_name("f.h5.unfinished") / "rows.sqlite"
    with open_journal(journal, "any"), pytest.raises(OSError, match="another extraction"):
        stopped.run()


def test_features_do_not_pile_up_in_memory(job, library):
    for grey in range(100, 160):
        paint(job.photos / f"{grey}.png", grey)
    library.width = 50_000
    tracemalloc.start()
    job.run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < job.out.stat().st_size / 5


def test_bad_arguments_are_explained(job, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="empty: holds no photos"):
        extract(tmp_path / "empty", "vgg19", job.out)
    with pytest.raises(InputError, match="is a folder"):
        extract(job.photos, "vgg19", tmp_path, overwrite=True)
    with pytest.raises(InputError, match="batch size"):
        job.run(batch_size=0)
    with pytest.raises(InputError, match="takes a list"):
        load_extractor("vgg19")("photo.jpg")
