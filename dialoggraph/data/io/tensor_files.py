"""Tensors in safetensors files, and the format version of what is stored beside them. Nothing is unpickled."""

from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.io.json_files import decode, first_bytes
from dialoggraph.errors import InputError


class Versioned(msgspec.Struct):
    format_version: int


def checked_version(content: bytes | bytearray, newest: int, path: StrPath) -> int:
    version = decode(content, Versioned, path).format_version
    if not 1 <= version <= newest:
        cause = f"it has format version {version}, and this release reads up to {newest}: upgrade dialoggraph"
        raise InputError.at(path, None, cause)
    return version


def write_tensors(path: StrPath, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    # Copies, because cuDNN keeps an LSTM's weights as views of one buffer, which safetensors refuses.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    write_bytes(path, save(copies, metadata))


def _open(path: StrPath) -> safe_open:
    first_bytes(path)
    try:
        return safe_open(Path(path), "pt")
    except SafetensorError as error:
        raise InputError.at(path, None, f"it is cut off or damaged ({error})") from None


def read_tensors(path: StrPath) -> dict[str, Tensor]:
    with _open(path) as file:
        return {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118


def read_metadata(path: StrPath) -> dict[str, str]:
    with _open(path) as file:
        return file.metadata() or {}
