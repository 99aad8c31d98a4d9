import os

import pytest
from matplotlib.figure import Figure
from PIL import Image

import dialoggraph as dg
from dialoggraph.outputs import MARK, PLOT, check_output
from tests.samples import random_dialogs, random_records, write_json


@pytest.mark.parametrize("overwrite", [False, True])
def test_no_input_is_replaced_by_any_of_its_names(tmp_path, overwrite):
    photos, disk = tmp_path / "photos", tmp_path / "disk"
    for folder in (photos, disk):
        folder.mkdir()
        (folder / "a.png").write_text("a photo")
    (photos / "album").symlink_to(disk)
    (photos / "loop").symlink_to(photos)
    (tmp_path / "soft.png").symlink_to(photos / "a.png")
    os.link(photos / "a.png", tmp_path / "hard.png")
    for out in (photos / "a.png", disk / "a.png", tmp_path / "soft.png", tmp_path / "hard.png"):
        for inputs in (photos, [None, {7: out}]):
            with pytest.raises(dg.InputError, match="would be lost"):
                check_output(out, PLOT, inputs, overwrite=overwrite)
    check_output(photos / "new.png", PLOT, photos, overwrite=overwrite)


@pytest.mark.parametrize(("suffix", "key"), [("png", "Software"), ("svg", "Creator"), ("pdf", "Creator")])
def test_only_our_own_plots_are_replaced_unasked(tmp_path, suffix, key):
    out, figure = tmp_path / f"out.{suffix}", Figure((1, 1))
    figure.savefig(out, metadata={key: MARK})
    check_output(out, PLOT, tmp_path)
    for write in (figure.savefig, lambda path: Image.new("RGB", (4, 4)).save(path, "png")):
        write(out)
        with pytest.raises(dg.InputError, match="is not a plot made by dialoggraph"):
            check_output(out, PLOT)
        check_output(out, PLOT, overwrite=True)


def test_ranks_replace_ranks_and_dialogs_replace_dialogs(tmp_path):
    source = write_json(tmp_path / "source.json", random_records([2]))
    evaluation = dg.evaluate(lambda dialog, question, options: range(len(options)), source)
    writers = {
        tmp_path / "ranks.json": evaluation.write_ranks,
        tmp_path / "dialogs.json": lambda path, **more: dg.write_dialogs(source, path, **more),
    }
    for path, write in [*writers.items()] * 2:
        write(path)
    for path, write in zip(reversed(writers), writers.values(), strict=True):
        before = path.read_bytes()
        with pytest.raises(dg.InputError, match="it exists and is not a"):
            write(path)
        with pytest.raises(dg.InputError, match="also an input"):
            write(source, overwrite=True)
        assert path.read_bytes() == before
        write(path, overwrite=True)
        assert path.read_bytes() != before


def test_the_dialogs_that_lent_candidates_are_an_input(tmp_path):
    dg.write_dialogs(random_dialogs([3]), train := tmp_path / "train.json")
    with pytest.raises(dg.InputError, match="also an input"):
        dg.write_dialogs(dg.build_candidates(random_dialogs([2]), train=train), train)


def test_an_output_that_cannot_be_written_is_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    for out, cause in ((tmp_path, "it is a folder"), (tmp_path / "file/deep/out.png", "is not a folder")):
        with pytest.raises(dg.InputError, match=cause):
            check_output(out, PLOT, overwrite=True)
