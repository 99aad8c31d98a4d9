import logging
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import dialoggraph as dg
from dialoggraph.data.images.image_ids import image_key
from dialoggraph.data.images.image_index import ImageIndex
from dialoggraph.data.images.photo_folders import list_photos
from dialoggraph.data.images.photos import open_photos
from dialoggraph.errors import InputError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def names_in(folder):
    return [file.name for file in list_photos(folder).files]


def test_every_photo_is_listed_and_the_rest_is_counted(tmp_path, caplog):
    photos = ["a/z.JFIF", "a b.avif", "d.HEIC", "trash/can.jpg"]
    system = ["@eaDir/a.jpg/thumb.jpg", "a/#recycle/b.jpg", "$RECYCLE.BIN/c.jpg", ".Trash-1000/d.jpg", "._d.HEIC"]
    touch(tmp_path, *photos, *system, "e.MOV", "f.mov", "g.cr3", "notes")
    os.mkfifo(tmp_path / "pipe.jpg")
    listing = list_photos(tmp_path)
    assert [(file.name, file.size) for file in listing.files] == [(name, len(name)) for name in photos]
    assert listing.files[2].mtime_ns == (tmp_path / "d.HEIC").stat().st_mtime_ns
    assert listing.passed_over == {
        "hidden or system folders": 4,
        "hidden files": 1,
        ".mov": 2,
        ".cr3": 1,
        "without a suffix": 1,
        "pipes or devices": 1,
    }
    with caplog.at_level(logging.INFO, "dialoggraph"):
        listing.report()
    assert "2 .mov" in caplog.text


def test_a_folder_without_photos_says_what_it_has(tmp_path):
    with pytest.raises(InputError, match=r"holds no photos .*passed over 1 \.nef"):
        open_photos(touch(tmp_path, "a.NEF"))


def test_links_are_followed_once(tmp_path):
    touch(tmp_path, "photos/here/deep/a.jpg", "disk/b.jpg", "private/c.jpg")
    links = {"there": "../disk", "there2": "../disk", "a_link": "here/deep", "here/loop": "..", "up": "..", "x": "x"}
    for name, target in links.items():
        (tmp_path / "photos" / name).symlink_to(target)
    assert names_in(tmp_path / "photos") == ["here/deep/a.jpg", "there/b.jpg"]


NAMES = ["a.jpg", "a.png", "b.jpg", "x/c.jpg", "y/c.jpg", "x/y/d.jpg", "x/e.jpg", "x/e.png", "val/000000000011.jpg"]


@pytest.mark.parametrize(
    ("image_id", "meant"),
    [
        *((name, name) for name in NAMES),
        ("b", "b.jpg"),
        ("./b.PNG", "b.jpg"),
        ("x\\c", "x/c.jpg"),
        ("d", "x/y/d.jpg"),
        ("y/d.jpg", "x/y/d.jpg"),
        ("e.png", "x/e.png"),
        (11, "val/000000000011.jpg"),
        ("coco/val2017/000000000011.jpg", "val/000000000011.jpg"),
        ("z/b.jpg", None),
        ("z/c.jpg", None),
        ("train/11.jpg", None),
        (12, None),
    ],
)
def test_an_id_finds_the_only_photo_that_it_can_mean(image_id, meant):
    assert open_photos({name: name for name in NAMES}).get(image_id) == meant


@pytest.mark.parametrize("image_id", ["a", "c.jpg", "e", "x/e"])
def test_an_id_that_fits_two_photos_names_both(image_id):
    with pytest.raises(InputError, match=r"it could be \S+ or \S+;"):
        open_photos({name: name for name in NAMES}).get(image_id)


def test_dialogs_tell_two_photos_of_one_stem_apart():
    store = dg.open_features({"a.jpg": [1, 0], "a.png": [0, 1]})
    corpus = dg.read_dialogs([dg.Dialog("c", [("q", "a")], name) for name in ("a.png", "a.jpg")])
    assert store.vectors(store.keys_of(corpus)).tolist() == [[0, 1], [1, 0]]


def test_missing_photos_are_counted(tmp_path):
    corpus = dg.read_dialogs([dg.Dialog("c", [("q", "a")], image) for image in (1, 2, 3)])
    with pytest.raises(InputError, match="image 1, 3: no photo for 2 of"):
        open_photos(touch(tmp_path, "2.jpg")).check_covers(corpus)


PIECES = st.lists(st.sampled_from(["a", "0", "1", ".0", " ", "/", "./", ".png", ".JPG", "COCO_val2014_"]), max_size=5)


@given(st.lists(PIECES.map("".join), max_size=8))
def test_every_name_and_every_key_finds_its_own_row(stems):
    names = list({f"{stem.strip('./ ')}.jpg" for stem in stems})
    index = ImageIndex(names, "photos")
    keys = list(index.keys())
    assert [index.find(name) for name in names] == keys == [index.find(key) for key in keys]
    assert all(image_key(image_key(name)) == image_key(name) for name in names)


def test_the_digest_follows_the_content(tmp_path):
    Image.new("RGB", (2, 3), "red").save(tmp_path / "a.png")
    shutil.copy(tmp_path / "a.png", tmp_path / "b.png")
    photos = open_photos(
        {1: tmp_path / "a.png", 2: tmp_path / "b.png", 3: Image.new("L", (2, 3)), 4: Image.new("L", (3, 2))}
    )
    assert photos.digest(1) == photos.digest(2)
    assert len({photos.digest(image_id) for image_id in (1, 3, 4)}) == 3
    assert (photos.path(1), photos.path(3)) == (tmp_path / "a.png", None)
    assert photos.image(2).getpixel((0, 0)) == (255, 0, 0)
