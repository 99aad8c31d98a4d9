import pickle

import h5py
import numpy as np
import pytest
import torch

import dialoggraph as dg
from dialoggraph.data.images import feature_files
from dialoggraph.errors import InputError
from tests.samples import write_json

IDS = [30, 10, 20]
REGIONS = np.random.default_rng(0).integers(1, 99, (3, 4, 6)).astype(np.float32)
GRID = REGIONS.reshape(3, 2, 2, 6)
STARTER = {"features": REGIONS, "image_id": IDS}
NAMES = [f"val2014/COCO_val2014_{image:012}.jpg" for image in IDS]
PARAMS = {"unique_img_val": NAMES, "unique_img_a": IDS[:1], "unique_img_b": IDS[1:], "ind2word": {}}


def unit(values):
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


@pytest.fixture
def opened(tmp_path):
    def run(datasets, params=PARAMS, **storage):
        with h5py.File(tmp_path / "f.h5", "w") as file:
            for name, values in datasets.items():
                file.create_dataset(name, data=values, **storage)
        return dg.open_features(tmp_path / "f.h5", params and write_json(tmp_path / "params.json", params))

    return run


LAYOUTS = {
    "starter": STARTER | {"image_id": np.float32(IDS)},
    "extractor": {"features": REGIONS, "image_ids": IDS, "boxes": np.zeros((3, 4, 4))},
    "LTMI": STARTER | {"features": np.hstack([REGIONS, REGIONS * np.nan]), "num_boxes": [4, 4, 4]},
    "Lua": {"images_val": GRID.transpose(0, 3, 1, 2)},
    "HCIAE": {"images_val": GRID},
    "two splits": {"images_a": GRID[:1], "images_b": GRID[1:]},
    "names as ids": STARTER | {"image_id": NAMES},
    "ids in a column": STARTER | {"image_id": np.array(IDS)[:, None]},
    "other order and more rows": {"features": REGIONS[[2, 0, 0, 1]], "image_id": [20, 99, 30, 10]},
    **{kind: STARTER | {"features": REGIONS.astype(kind)} for kind in ("float16", "float64", ">f4", "uint8")},
}


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_all_layouts_give_the_same_regions(opened, name, compression):
    table = opened(LAYOUTS[name], compression=compression).read(["20", "30", "10", "20"])
    np.testing.assert_allclose(table.regions, unit(REGIONS[[2, 0, 1, 2]]), rtol=1e-6)
    assert table.mask.all()


def test_a_vector_is_one_region(opened):
    in_memory = dg.open_features({10.0: torch.tensor(REGIONS[1, 0], requires_grad=True)})
    for store in (opened({"images_val": REGIONS[:, 0]}), in_memory):
        np.testing.assert_allclose(store.read(["10"]).regions, unit(REGIONS[1:2, :1]), rtol=1e-6)


def test_padding_is_masked_whether_counted_or_zero(opened):
    real = np.arange(4) < np.array([[4], [0], [2]])
    for datasets in ({"num_boxes": [4, 0, 2]}, {"features": REGIONS * real[..., None]}):
        table = opened(STARTER | datasets).read(["30", "10", "20"])
        assert np.array_equal(table.mask, real)
        np.testing.assert_allclose(table.regions, unit(REGIONS) * real[..., None], rtol=1e-6)


def test_an_open_store_can_be_sent_to_a_worker(opened):
    store = opened(STARTER)
    before = store.read(["10"]).regions
    assert torch.equal(pickle.loads(pickle.dumps(store)).read(["10"]).regions, before)


FAULTY = {
    "it has no `features` or `images_<split>`, only: x": {"x": [1]},
    "it has `features` but no `image_id`": {"features": REGIONS},
    "features: it has 3 rows, but there are 2 image ids": STARTER | {"image_id": [1, 2]},
    "features: it is not an array with rows": STARTER | {"features": 1.0},
    "features: expected numbers in 2 to 4 dimensions": STARTER | {"features": [1.0, 2.0, 3.0]},
    "features: the channel axis .* is unclear": STARTER | {"features": np.ones((3, 2, 2, 2))},
    "image 10: it is doubled, in rows 0 and 2": STARTER | {"image_id": [10, 20, 10]},
    "image_id, row 1: .* holds exactly": STARTER | {"image_id": np.float32([1, 2**24 + 1, 3])},
    "image_id, row 2: nan": STARTER | {"image_id": [1, 2, np.nan]},
    "image_id: expected one value for each image": STARTER | {"image_id": np.ones((3, 2))},
    "image_id: expected numbers or text": STARTER | {"image_id": np.zeros(3, "i4,i4")},
    "num_boxes: it has 1 rows": STARTER | {"num_boxes": [1]},
    "num_boxes, row 1: 5 is not between 0 and 4": STARTER | {"num_boxes": [1, 5, 1]},
    "images_a, images_b: .* different shapes": {"images_a": GRID[:1], "images_b": REGIONS[1:, 0]},
    "image 10: its features hold NaN": STARTER | {"features": REGIONS * [[[1]], [[np.nan]], [[1]]]},
    "image 10: .* infinite": STARTER | {"features": REGIONS * [[[1]], [[np.inf]], [[1]]]},
}


@pytest.mark.parametrize("cause", FAULTY)
def test_a_faulty_file_is_named(opened, cause):
    with pytest.raises(InputError, match=rf"f\.h5: {cause}"):
        opened(FAULTY[cause]).read(["30", "10"])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (None, "f.h5: images_val: .*--feature-ids"),
        ({"unique_img_train": IDS}, "params.json: it has no `unique_img_val`"),
        ({"unique_img_val": [1, None, 3]}, r"params.json: unique_img_val: .*\$\[1\]"),
    ],
)
def test_rows_by_position_need_their_params(opened, params, message):
    with pytest.raises(InputError, match=message):
        opened(LAYOUTS["HCIAE"], params)


@pytest.mark.parametrize("limit", ["MAX_IMAGES", "MAX_VALUES_PER_IMAGE"])
def test_limits(opened, monkeypatch, limit):
    monkeypatch.setattr(feature_files, limit, 2)
    with pytest.raises(InputError, match=r"f\.h5: .*the limit is 2"):
        opened(STARTER)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:-50], "the file is cut off"),
        (lambda whole: b"[1, 2]", "it is not a readable HDF5 file"),
        (lambda whole: b"<html>", "it is a web page"),
        (lambda whole: whole.replace(b"SNOD", b"????"), "it is damaged"),
        (lambda whole: whole.replace(np.array(IDS).tobytes(), bytes(24)), "it is damaged"),
        (lambda whole: whole.replace(REGIONS[1, 0].tobytes(), bytes(24)), "image 10: it is damaged"),
    ],
)
def test_damage_is_named(opened, tmp_path, damage, cause):
    opened(STARTER, fletcher32=True)
    (tmp_path / "bad.h5").write_bytes(damage((tmp_path / "f.h5").read_bytes()))
    with pytest.raises(InputError, match=rf"bad\.h5: {cause}"):
        dg.open_features(tmp_path / "bad.h5").read(["10"])


def test_missing_images_are_named(opened):
    corpus = dg.read_dialogs([dg.Dialog("c", [("q", "a")], image) for image in (10, 11, 11, 12)])
    with pytest.raises(InputError, match=r"f\.h5: image 11, 12: no features for 2 "):
        opened(STARTER).check_covers(corpus)


@pytest.mark.parametrize("image", [[[1, 2], [3]], [], "photo.jpg", np.ones((2, 2, 2))])
def test_faulty_arrays_are_named(image):
    with pytest.raises(InputError, match="the features: image 7: "):
        dg.open_features({7: image})
