import socket

import h5py
import numpy as np
import pytest
from PIL import ImageOps
from torchvision.transforms.functional import to_tensor

import dialoggraph as dg
from dialoggraph.data.synthetic.scenes import COLORS, make_scenes
from dialoggraph.viz.report import region_places

PIXELS = [[[0, 0, 100, 50], [100, 25, 200, 100]]]
FRACTIONS = [[[0, 0, 0.5, 0.5], [0.5, 0.25, 1, 1]]]


@pytest.fixture
def boxes_of(tmp_path):
    """Where the regions of a feature file's one image lie in a photo of 200 x 100."""

    def locate(shape, extractor="", **datasets):
        with h5py.File(tmp_path / "f.h5", "w") as file:
            file.update(features=np.ones((1, *shape)), image_id=[7], **datasets)
            file.attrs["extractor"] = extractor
        return region_places.RegionPlaces(dg.open_features(tmp_path / "f.h5")).locate("7", (200, 100)).boxes

    return locate


@pytest.mark.parametrize(
    ("datasets", "expected"),
    [
        ({"boxes": FRACTIONS}, FRACTIONS[0]),
        ({"boxes": PIXELS, "image_w": [200], "image_h": [100]}, FRACTIONS[0]),
        ({"boxes": [[FRACTIONS[0][0], [-9] * 4]], "num_boxes": [1]}, FRACTIONS[0][:1]),
        ({"boxes": PIXELS}, None),
        ({"boxes": PIXELS, "image_w": [100], "image_h": [50]}, None),
        ({"boxes": PIXELS, "image_w": [0], "image_h": [0]}, None),
        ({"boxes": [[[0.6, 0.6, 0.2, 0.2]] * 2]}, None),
        ({"boxes": np.zeros((1, 2, 4))}, None),
        ({"boxes": np.ones((1, 3, 4))}, None),
    ],
)
def test_boxes_are_placed_only_if_their_scale_is_known(boxes_of, datasets, expected):
    assert boxes_of((2, 5), **datasets) == expected


def test_a_square_count_is_no_grid(boxes_of):
    assert boxes_of((36, 5)) is None
    assert boxes_of((36, 5), extractor="my detector") is None


@pytest.mark.parametrize("shape", [(5, 2, 2), (2, 2, 5)])
def test_a_map_is_a_grid_row_by_row(boxes_of, shape):
    assert boxes_of(shape) == [[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5], [0, 0.5, 0.5, 1], [0.5, 0.5, 1, 1]]


@pytest.fixture
def no_network(monkeypatch):
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError("no network in this test")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert attempts == []


@pytest.mark.parametrize("name", ["nobody/unknown-backbone:regions", "timm/resnet10t.c3_in1k:regions"])
def test_a_backbone_that_a_file_names_is_not_downloaded(boxes_of, no_network, name):
    boxes = boxes_of((49, 5), extractor=name)
    assert boxes is None or (name.startswith("timm") and len(boxes) == 49)


def test_an_extractors_grid_covers_only_its_crop(boxes_of, no_network):
    boxes = boxes_of((49, 5), extractor="vgg19:pool5")
    # VGG scales this photo to 512 x 256 and keeps the middle 224 x 224.
    assert boxes[0][:2] + boxes[-1][2:] == pytest.approx([144 / 512, 16 / 256, 368 / 512, 240 / 256], abs=0.003)


def test_preprocessing_that_pads_or_mirrors_gives_no_grid():
    assert region_places.seen_part(lambda photo: to_tensor(ImageOps.pad(photo, (32, 32))), (200, 100)) is None
    assert region_places.seen_part(lambda photo: to_tensor(ImageOps.mirror(photo)), (32, 32)) is None


def test_a_scenes_box_holds_its_thing():
    (scene,) = make_scenes(1)
    picture = scene.render()
    for thing, box in zip(scene.things, scene.boxes(), strict=True):
        pixels = picture.crop(tuple(box * np.tile(picture.size, 2))).getcolors(2**16)
        assert {f"#{bytes(color).hex()}" for _, color in pixels} & set(COLORS.values()) == {COLORS[thing.color]}
