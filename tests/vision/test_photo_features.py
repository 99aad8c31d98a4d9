import pickle
import shutil

import pytest
import torch
from PIL import Image

import dialoggraph as dg
from dialoggraph.errors import InputError
from dialoggraph.vision.extractor import Extractor, load_preprocessing
from dialoggraph.vision.photo_features import photo_features

IDS = ["red", "green", "blue"]


@pytest.fixture
def backbone(tiny_siglip, tmp_path, monkeypatch):
    import transformers

    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    folder = shutil.copytree(tiny_siglip, tmp_path / "siglip")
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for colour in IDS:
        Image.new("RGB", (8, 8), colour).save(tmp_path / f"photos/{colour}.png")
    return tmp_path / "photos"


def test_they_equal_those_of_extract_and_are_computed_once(backbone, photos, tmp_path, monkeypatch):
    expected = dg.open_features(dg.extract(photos, backbone, tmp_path / "f.h5"))
    store = photo_features(photos, backbone)
    store.check_covers(dg.read_dialogs([dg.Dialog("c", [("q", "a")], name) for name in IDS]))
    assert (store.width, store.extractor) == (expected.width, expected.extractor)
    monkeypatch.setattr(Extractor, "encode", lambda *_: pytest.fail("computed again"))
    (photos / "red.png").rename(photos / "red.jpg")
    for again in (pickle.loads(pickle.dumps(store)), photo_features(photos, backbone)):
        torch.testing.assert_close(again.read(IDS).regions, expected.read(IDS).regions)


def test_a_changed_photo_gets_new_features(backbone, photos):
    before = photo_features(photos, backbone)
    digest = before.digest(IDS)
    green = before.vectors(IDS)[1]
    Image.new("RGB", (9, 9), "green").save(photos / "red.png")
    after = photo_features(photos, backbone)
    torch.testing.assert_close(after.vectors(["red"])[0], green)
    assert after.digest(IDS) != digest


def test_a_damaged_or_unwritable_cache_changes_nothing(backbone, photos, tmp_path, monkeypatch):
    expected = photo_features(photos, backbone).vectors(IDS)
    for entry in (tmp_path / "cache").rglob("*.npy"):
        entry.write_bytes(entry.read_bytes()[:-4])
    torch.testing.assert_close(photo_features(photos, backbone).vectors(IDS), expected)
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(photos / "red.png"))
    torch.testing.assert_close(photo_features(photos, backbone).vectors(IDS), expected)


def test_a_name_from_a_file_downloads_nothing(photos, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("downloaded"))
    monkeypatch.setattr("torchvision.models.WeightsEnum.get_state_dict", lambda *_, **__: pytest.fail("downloaded"))
    with pytest.raises(InputError, match="unasked"):
        photo_features(photos, "some/model")
    with pytest.raises(InputError, match="unasked"):
        load_preprocessing("some/model:regions")
    for name in ("vgg19", "timm/vgg11.tv_in1k"):
        assert load_preprocessing(name)(Image.new("RGB", (9, 7))).shape == (3, 224, 224)
