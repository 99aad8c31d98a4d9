import pickle
import re

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

import dialoggraph as dg
from dialoggraph.data.images import feature_files, features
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
    "FGA": {"val_features": REGIONS},
    "bottom-up": {"image_features": REGIONS, "spatial_features": np.ones((3, 4, 6)), "ids": IDS},
    "ragged": {"image_features": REGIONS[::-1].reshape(12, 6), "pos_boxes": [[8, 12], [4, 8], [0, 4]], "ids": IDS},
    "any name": {"embeddings": REGIONS, "ids": IDS},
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
    "pos_boxes, row 1: 2 to 5 is not within 4": {
        "image_features": REGIONS[0],
        "pos_boxes": [[0, 2], [2, 5]],
        "ids": [1, 2],
    },
    "these are preprocessed dialogs": {"ques_val": np.ones((2, 2, 5), "u4")},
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
        (None, "f.h5: images_val: .*feature_ids"),
        ({"unique_img_train": IDS}, "params.json: it has no `unique_img_val`"),
        ({"unique_img_val": [1, None, 3]}, r"params.json: unique_img_val: .*\$\[1\]"),
    ],
)
def test_rows_by_position_need_their_params(opened, params, message):
    with pytest.raises(InputError, match=message):
        opened(LAYOUTS["HCIAE"], params)


@pytest.mark.parametrize(("params", "cause"), [(None, "has `features` but no `image_id`"), (PARAMS, "no single list")])
def test_the_ids_of_a_bare_table_are_not_guessed(opened, params, cause):
    with pytest.raises(InputError, match=cause):
        opened({"features": REGIONS}, params)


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


def test_ragged_images_keep_their_own_number_of_regions(opened):
    table = opened({"image_features": REGIONS[0], "pos_boxes": [[0, 1], [1, 4], [4, 4]]}, IDS).read(IDS)
    assert table.mask.sum(dim=1).tolist() == [1, 3, 0]
    np.testing.assert_allclose(table.regions[1], unit(REGIONS[0, 1:]), rtol=1e-6)


ID_FILES = {
    "list.json": lambda path: write_json(path, IDS),
    "rows.json": lambda path: write_json(path, {"20": 2, "30": 0, "10": 1}),
    "params.json": lambda path: write_json(path, {"unique_img_val": IDS}),
    "ids.txt": lambda path: path.write_bytes("\r\n".join([*NAMES, ""]).encode("utf-8-sig")),
    "ids.npy": lambda path: np.save(path, NAMES),
    "metadata.parquet": lambda path: pd.DataFrame({"image_path": NAMES}).to_parquet(path),
}


@pytest.mark.parametrize("name", ID_FILES)
def test_a_numpy_matrix_is_read_with_any_list_of_ids(tmp_path, name):
    np.save(tmp_path / "f.npy", REGIONS[:, 0].astype("f2"))
    ID_FILES[name](tmp_path / name)
    for ids in (tmp_path / name, IDS):
        store = pickle.loads(pickle.dumps(dg.open_features(tmp_path / "f.npy", ids)))
        np.testing.assert_allclose(store.vectors([10, 30]), unit(REGIONS[[1, 0], 0]), rtol=1e-6)


def test_an_npz_file_holds_its_own_ids(tmp_path):
    np.savez_compressed(tmp_path / "f.npz", embeddings=REGIONS, ids=NAMES)
    np.testing.assert_allclose(dg.open_features(tmp_path / "f.npz").read(IDS).regions, unit(REGIONS), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("f.pt", lambda path: torch.save(torch.ones(3, 2), path)),
        ("f.pkl", lambda path: path.write_bytes(pickle.dumps(REGIONS))),
        ("f.npy", lambda path: np.save(path, {10: REGIONS})),
        ("f.npz", lambda path: np.savez(path, features={10: REGIONS})),
    ],
)
def test_nothing_is_unpickled(tmp_path, name, save):
    save(tmp_path / name)
    with pytest.raises(InputError, match=f"{re.escape(name)}: it (is a|holds) pickle"):
        dg.open_features(tmp_path / name, IDS)


@pytest.mark.parametrize(
    ("datasets", "said"),
    [(LAYOUTS["ragged"], "ragged"), (LAYOUTS["FGA"], "--feature-ids"), ({"ques_val": [[1]]}, "preprocessed.*JSON")],
)
def test_the_facts_name_a_layout_that_cannot_be_read_alone(tmp_path, datasets, said):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.update(datasets)
    assert re.search(said, str(feature_files.feature_facts(tmp_path / "f.h5")))


@pytest.mark.parametrize("options", [{"mode": "r"}, {"mode": "r+"}, {"mode": "r", "locking": False}])
def test_a_file_that_h5py_has_open_is_read(opened, tmp_path, options):
    opened(STARTER)
    with h5py.File(tmp_path / "f.h5", **options) as own:
        assert dg.open_features(tmp_path / "f.h5").read([10]).mask.all()
        assert own["image_id"][0] == 30


def test_h5py_can_open_a_file_that_is_being_read(opened, tmp_path):
    store = opened(STARTER)
    store.read([10])
    with h5py.File(tmp_path / "f.h5") as own:
        assert own["image_id"][0] == 30


def about(*ids):
    return dg.read_dialogs([dg.Dialog("c", [("q", "a")], image) for image in ids])


def test_empty_images_are_counted_once_and_refused_if_all_are(caplog):
    store = dg.open_features({1: [0, 0], 2: [0, 0], 3: [0, 1]})
    with pytest.raises(InputError, match="all 2 images are only zeros"):
        store.check_covers(about(1, 2))
    store.check_covers(about(1, 2, 3, 3))
    store.check_covers(about(1, 3))
    assert caplog.messages == ["the features: 2 of 3 images have only zero features, such as 1"]
    dg.open_features({1: [0, 0], 3: [0, 1]}).check_covers(about(1))
    with pytest.raises(InputError, match="only zeros"):
        dg.open_features({1: [0, 0]}).check_covers(about(1))


def test_a_sample_of_empty_images_does_not_refuse_the_rest(monkeypatch, caplog):
    monkeypatch.setattr(features, "CHECKED_IMAGES", 2)
    dg.open_features({1: [0], 2: [1], 3: [0], 4: [1]}).check_covers(about(1, 2, 3, 4))
    assert "2 of 2 images sampled from 4" in caplog.text


def test_the_digest_follows_the_values_and_nothing_else(opened):
    digests = {opened(layout).digest(IDS) for layout in LAYOUTS.values()}
    assert digests == {dg.open_features(dict(zip(NAMES, REGIONS, strict=True))).digest([10, 10, 20, 30])}
    changed = REGIONS.copy()
    changed[2, 3, 5] += 1
    assert opened(STARTER | {"features": changed}).digest(IDS) not in digests
    assert opened(STARTER | {"image_id": IDS[::-1]}).digest(IDS) not in digests
