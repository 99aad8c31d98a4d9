"""The model folder: config.json, tokenizer.json and model.safetensors. Nothing in it is unpickled."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.io.json_files import decode, first_bytes, read_json_bytes
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.models.settings import ImageInput, ModelSettings

if TYPE_CHECKING:
    from dialoggraph.nn.text.sentence_encoder import SentenceEncoder

FORMAT_VERSION = 1
CONFIG, TOKENIZER, WEIGHTS = FILES = "config.json", "tokenizer.json", "model.safetensors"
SENTENCE_ENCODER, ANSWERER = "sentence_encoder", "answerer"


class Versioned(msgspec.Struct):
    format_version: int


class Config(Versioned):
    settings: ModelSettings
    image: ImageInput | None


def check_version(content: bytes | bytearray, newest: int, path: StrPath) -> None:
    version = decode(content, Versioned, path).format_version
    if not 1 <= version <= newest:
        cause = f"it has format version {version}, and this release reads up to {newest}: upgrade dialoggraph"
        raise InputError.at(path, None, cause)


def write_tensors(path: StrPath, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    # Copies, because cuDNN keeps an LSTM's weights as views of one buffer, which safetensors refuses.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    write_bytes(path, save(copies, metadata))


def read_tensors(path: StrPath) -> tuple[dict[str, Tensor], dict[str, str]]:
    first_bytes(path)
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name).clone() for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError.at(path, None, f"it is cut off or damaged ({error})") from None


def write(path: StrPath, config: Config, tokenizer: Tokenizer, network: nn.Module) -> None:
    write_tensors(Path(path) / WEIGHTS, network.state_dict())
    tokenizer.save(Path(path) / TOKENIZER)
    write_bytes(Path(path) / CONFIG, msgspec.json.format(msgspec.json.encode(config)) + b"\n")


def write_sentence_encoder(path: StrPath, encoder: "SentenceEncoder") -> None:
    """Its configuration and tokenizer. Its weights are among the model's."""
    with TemporaryDirectory() as scratch:
        encoder.describe_in(Path(scratch))
        files = {Path(path, SENTENCE_ENCODER, file.name): file.read_bytes() for file in Path(scratch).iterdir()}
    for file, content in files.items():
        write_bytes(file, content)
    for stale in set(Path(path, SENTENCE_ENCODER).iterdir()) - set(files):  # of an overwritten model
        stale.unlink()


def read_description(path: StrPath) -> tuple[Config, Tokenizer]:
    file = Path(path) / CONFIG
    if not file.exists():
        cause = f"it is not a model folder: it has no {CONFIG}" if Path(path).exists() else "no such model folder"
        raise InputError.at(path, None, cause)
    content = read_json_bytes(file)
    check_version(content, FORMAT_VERSION, file)
    return decode(content, Config, file), Tokenizer.load(Path(path) / TOKENIZER)


def read_weights(path: StrPath, network: nn.Module) -> None:
    file = Path(path) / WEIGHTS
    tensors = {name: tensor.float() for name, tensor in read_tensors(file)[0].items()}
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise InputError.at(file, name, "it holds NaN or infinite weights")
    try:
        network.load_state_dict(tensors, strict=True, assign=True)
    except RuntimeError as error:
        cause = f"the weights do not fit {CONFIG} and {TOKENIZER}: {str(error).splitlines()[1].strip()}"
        raise InputError.at(file, None, cause) from None
