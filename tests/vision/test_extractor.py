import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from dialoggraph import hub
from dialoggraph.data.images.photos import open_photos
from dialoggraph.errors import InputError
from dialoggraph.vision import load_extractor

TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
TINY_VISION = TINY | {"image_size": 32, "patch_size": 16}


@pytest.fixture
def photos():
    pixels = np.random.default_rng(0).integers(256, size=(2, 6, 8, 3), dtype=np.uint8)
    return [Image.fromarray(photo).resize((80, 60)) for photo in pixels]


@pytest.fixture
def transformers():
    torch.manual_seed(0)
    return pytest.importorskip("transformers")


def save(transformers, model, folder):
    """Save a model with a preprocessor, and return the function from photos to its input."""
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    processor.save_pretrained(folder)
    model.eval().requires_grad_(False).save_pretrained(folder)
    return lambda photos: processor(photos, return_tensors="pt")["pixel_values"]


@pytest.fixture
def vit_folder(transformers, tmp_path):
    save(transformers, transformers.ViTModel(transformers.ViTConfig(**TINY_VISION)), tmp_path)
    return tmp_path


def test_a_classifier_gives_its_class_token_and_its_patches(transformers, tmp_path, photos):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY_VISION))
    tokens = model.vit(save(transformers, model, tmp_path)(photos)).last_hidden_state
    np.testing.assert_allclose(load_extractor(str(tmp_path), "cpu")(photos), tokens[:, 0], atol=1e-5)
    np.testing.assert_allclose(load_extractor(f"{tmp_path}:regions", "cpu")(photos), tokens[:, 1:], atol=1e-5)


def test_clip_gives_vectors_in_the_space_of_its_texts(transformers, tmp_path, photos):
    config = transformers.CLIPConfig(text_config=TINY, vision_config=TINY_VISION, projection_dim=6)
    model = transformers.CLIPModel(config)
    pixels = save(transformers, model, tmp_path)(photos)
    expected = model(input_ids=torch.tensor([[1]]), pixel_values=pixels).image_embeds
    features = load_extractor(str(tmp_path), "cpu")(photos)
    np.testing.assert_allclose(features / np.linalg.norm(features, axis=1, keepdims=True), expected, atol=1e-5)


def test_the_name_rebuilds_the_extractor_from_anywhere(vit_folder, photos, monkeypatch):
    monkeypatch.chdir(vit_folder)
    extractor = load_extractor(".", "cpu")
    monkeypatch.chdir(vit_folder.parent)
    np.testing.assert_allclose(load_extractor(extractor.name, "cpu")(photos[1:]), extractor(photos)[1:], atol=1e-5)


def test_bf16_still_gives_float32(vit_folder, photos):
    exact, rounded = (load_extractor(str(vit_folder), "cpu", precision)(photos) for precision in ("fp32", "bf16"))
    assert rounded.dtype == np.float32
    np.testing.assert_allclose(rounded, exact, atol=0.02)


def test_missing_weights_are_not_made_up(vit_folder):
    weights = load_file(vit_folder / "model.safetensors")
    del weights["embeddings.cls_token"]
    save_file({name: tensor.clone() for name, tensor in weights.items()}, vit_folder / "model.safetensors")
    with pytest.raises(InputError, match=r"missing, such as embeddings\.cls_token"):
        load_extractor(str(vit_folder))


def test_a_model_that_masks_at_random_is_refused(transformers, tmp_path):
    config = transformers.ViTMAEConfig(**TINY_VISION | {"patch_size": 4})
    save(transformers, transformers.ViTMAEModel(config), tmp_path)
    with pytest.raises(InputError, match="different features for the same photo"):
        load_extractor(f"{tmp_path}:regions")


def test_pickled_weights_are_refused(vit_folder):
    torch.save(load_file(vit_folder / "model.safetensors"), vit_folder / "pytorch_model.bin")
    (vit_folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        load_extractor(str(vit_folder))


def test_code_that_comes_with_a_model_is_not_run(vit_folder):
    (vit_folder / "custom.py").write_text(f"open({str(vit_folder / 'ran')!r}, 'w')")
    config = {
        "model_type": "custom",
        "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"},
    }
    (vit_folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="custom code"):
        load_extractor(str(vit_folder))
    assert not (vit_folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet", "unknown backbone"),
        ("", "unknown backbone"),
        ("timm/vgg16", "add the tag"),
        ("vgg19:regions", "pool5 or fc7"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(name, message):
    with pytest.raises(InputError, match=message):
        load_extractor(name)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    monkeypatch.delitem(sys.modules, "dialoggraph.vision.backbones.from_timm", raising=False)
    with pytest.raises(InputError, match="`pretrained` extra"):
        load_extractor("timm/vgg16.tv_in1k")


def test_opening_images_loads_no_model_library():
    script = "import sys, dialoggraph.vision; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "torchvision", "timm", "transformers"} & set(loaded)


def serve_to_torchvision(monkeypatch, weights):
    monkeypatch.setattr("torchvision.models.WeightsEnum.get_state_dict", lambda *_, **__: weights)


def test_vgg19_regions_run_row_by_row(monkeypatch, photos):
    from torchvision.models import VGG19_Weights, vgg19

    torch.manual_seed(0)
    with torch.device("meta"):
        vgg = vgg19().requires_grad_(False)
    for name, parameter in vgg.features.to_empty(device="cpu").named_parameters():
        (torch.nn.init.kaiming_uniform_ if name.endswith("weight") else torch.nn.init.zeros_)(parameter)
    serve_to_torchvision(monkeypatch, vgg.state_dict())
    pool5 = vgg.features(VGG19_Weights.IMAGENET1K_V1.transforms()(photos[0]))
    (regions,) = load_extractor("vgg19", "cpu")(photos[:1])
    assert regions.shape == (49, 512)
    np.testing.assert_allclose(regions[2 * 7 + 5], pool5[:, 2, 5], atol=1e-3)


@pytest.mark.pretrained
@pytest.mark.parametrize(("ours", "timms", "shape"), [("pool5", "regions", (49, 512)), ("fc7", "pooled", (4096,))])
def test_torchvision_and_timm_agree_on_vgg16(monkeypatch, photos, ours, timms, shape):
    linear = {"pre_logits.fc1": "classifier.0", "pre_logits.fc2": "classifier.3", "head.fc": "classifier.6"}
    weights = {}
    for name, tensor in load_file(hub.model_folder("timm/vgg16.tv_in1k") / "model.safetensors").items():
        layer, _, kind = name.rpartition(".")
        is_matrix = layer in linear and kind == "weight"
        weights[f"{linear.get(layer, layer)}.{kind}"] = tensor.flatten(1) if is_matrix else tensor
    serve_to_torchvision(monkeypatch, weights)
    features = load_extractor(f"vgg16:{ours}", "cpu")(photos[:1])
    assert features.shape == (1, *shape)
    expected = load_extractor(f"timm/vgg16.tv_in1k:{timms}", "cpu")(photos[:1])
    np.testing.assert_allclose(features, expected, atol=1e-3)


@pytest.mark.pretrained
@pytest.mark.parametrize(("output", "shape"), [("pooled", (1, 384)), ("regions", (1, 256, 384))])
def test_dinov2(photos, output, shape):
    assert load_extractor(f"facebook/dinov2-small:{output}")(photos[:1]).shape == shape


@pytest.mark.pretrained
@pytest.mark.real_data
def test_siglip_matches_the_reference_features(real_data):
    photos = open_photos(real_data / "photos" / "images")
    keys = list(photos.keys())[::16]
    features = load_extractor("google/siglip-base-patch16-224")([photos[key] for key in keys])
    with h5py.File(real_data / "photos" / "siglip_val.h5") as file:
        rows = file["image_id"][:].tolist()
        expected = np.stack([file["features"][rows.index(int(key))] for key in keys])
    assert torch.cosine_similarity(torch.tensor(features), torch.tensor(expected).float()).min() >= 0.99


@pytest.mark.parametrize(
    ("model", "shape"),
    [("test_vit.r160_in1k", (100, 64)), ("swin_tiny_patch4_window7_224.ms_in1k", (49, 768))],
)
def test_timm_regions_have_no_class_token_and_channels_last(monkeypatch, tmp_path, photos, model, shape):
    timm = pytest.importorskip("timm")
    weights = tmp_path / "model.safetensors"
    save_file(timm.create_model(model).state_dict(), weights)
    monkeypatch.setattr("dialoggraph.hub.model_folder", lambda *_, **__: tmp_path)
    assert load_extractor(f"timm/{model}:regions")(photos[:1]).shape == (1, *shape)
