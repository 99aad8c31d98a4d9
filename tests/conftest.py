import json
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import dialoggraph as dg
from dialoggraph import hub
from dialoggraph.cli import main
from dialoggraph.data.synthetic.scenes import make_scenes, write_scenes
from tests.finders import write_photo, write_tiny_finder
from tests.samples import TINY, WIDTH, WORDS, random_records, write_json
from tests.tiny_blip import PHOTO_SIZE, write_tiny_blip

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIALOGGRAPH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("DIALOGGRAPH_DATA")
    if not folder:
        pytest.skip("DIALOGGRAPH_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder with train.json, train.h5, val.json, val.h5, their antecedents and images/."""
    folder = tmp_path_factory.mktemp("scenes")
    made = make_scenes(50)
    write_scenes(made[:37], folder, "train")
    write_scenes(made[37:], folder, "val")
    (folder / "images").mkdir()
    made[40].render().save(folder / "images" / "40.png")
    return folder


@pytest.fixture(scope="session")
def trained(scenes, tmp_path_factory):
    """The folder of a tiny model trained on `scenes`."""
    out = tmp_path_factory.mktemp("trained")
    dg.train(
        scenes / "train.json",
        out,
        features=scenes / "train.h5",
        val_dialogs=scenes / "val.json",
        val_features=scenes / "val.h5",
        **TINY,
    )
    return out


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a Hugging Face text encoder with random weights."""
    import transformers

    folder = tmp_path_factory.mktemp("bert")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, "okapi", "gnu"]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_siglip(tiny_bert, tmp_path_factory):
    """The folder of a model with an image and a text tower, with random weights."""
    import transformers

    folder, tokenizer = tmp_path_factory.mktemp("siglip"), transformers.AutoTokenizer.from_pretrained(tiny_bert)
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    text = sizes | {"vocab_size": len(tokenizer), "max_position_embeddings": 16}
    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 16})
    transformers.SiglipModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_blip(tmp_path_factory):
    return write_tiny_blip(tmp_path_factory.mktemp("blip"))


@pytest.fixture(scope="session")
def finder_folder(tiny_siglip, tiny_blip, tmp_path_factory):
    return write_tiny_finder(tmp_path_factory.mktemp("finder"), tiny_siglip, second_look=hub.reference(tiny_blip))


@pytest.fixture(scope="session")
def answerer_folder(tiny_blip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("answerer")
    photos = {image: write_photo(folder / f"{image}.png", image) for image in range(100, 104)}
    dialogs = write_json(folder / "d.json", random_records([3] * 4))
    dg.train(dialogs, folder / "run", images=photos, preset="vqa", vqa=tiny_blip, photo_size=PHOTO_SIZE, **TINY)
    return folder / "run"


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its standard output; parsed, if it had --json."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert status == 0, output.err
        return json.loads(output.out) if "--json" in arguments else output.out

    return run


@pytest.fixture
def refused(capsys):
    """Runs a command that must exit with status 2, and returns its message."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 2
        return capsys.readouterr().err

    return run
