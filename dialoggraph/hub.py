"""The one way in for pretrained models, from the Hugging Face Hub or from a folder.

No code that comes with a model is run, nothing is unpickled, no native kernel is fetched, and no weight is made up.
Once a model's files are on disk, the network is left alone.
"""

import hashlib
import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import huggingface_hub
import msgspec
import psutil
from safetensors import safe_open

from dialoggraph.data.cache import cached
from dialoggraph.errors import InputError

# The backbones of the built-in models. Any other is downloaded only when the user names it, never when a file does.
BLIP_VQA = "Salesforce/blip-vqa-base"
SIGLIP = "google/siglip-base-patch16-224"
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
OWN_BACKBONES = (BLIP_VQA, SIGLIP, MINI_LM)

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHT_FILES = ["model.safetensors", "model-*.safetensors", "model.safetensors-*.safetensors"]
_IMAGE_FILES = ("preprocessor_config.json", "processor_config.json")
_TEXT_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
# People set these very high to mean "never", and the Hub's HTTP client overflows from 25 days on.
_TIMEOUTS = ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT")
_LONGEST_TIMEOUT = 24 * 3600

log = logging.getLogger(__name__)


class Backbone(msgspec.Struct, frozen=True):
    """What a model folder stores of a frozen pretrained model, in place of a copy.

    Attributes:
        name: ``OWNER/NAME`` on the Hub, or the absolute path of a folder.
        revision: The commit on the Hub, or None for a folder.
        digest: A SHA-256 over the weight files and config.json.
    """

    name: str
    revision: str | None
    digest: str


Source = str | Backbone


def reference(source: Source, *, download: bool | None = None) -> Backbone:
    """Return the reference that pins a model's present files. The arguments are those of `model_folder`."""
    folder = model_folder(source, download=download)
    if isinstance(source, Backbone):
        return source
    if Path(source).is_dir():
        return Backbone(str(folder), None, _digest(folder))
    return Backbone(source, folder.name, _digest(folder))


def model_folder(source: Source, *, download: bool | None = None, needs: Sequence[str] = ("config.json",)) -> Path:
    """Return the local folder with a model's files. Those of a reference are checked against its digest.

    Args:
        source: ``OWNER/NAME``, a folder, or a reference.
        download: Whether missing files are fetched. By default they are for a name, and for a reference to one of
            `OWN_BACKBONES`. Pass False for a name that was read from a file.
        needs: Patterns of file names, of which the folder must have at least one.
    """
    name, revision = (source.name, source.revision) if isinstance(source, Backbone) else (source, None)
    if download is None:
        download = isinstance(source, str) or name in OWN_BACKBONES
    if revision is None and name and Path(name).is_dir():
        folder = Path(name).resolve()
    else:
        folder = _snapshot(name, revision, download, needs)
    if missing := _missing(folder, needs):
        raise InputError.at(name, None, f"it has no {missing}")
    _check_config(name, folder)
    if isinstance(source, Backbone) and _digest(folder) != source.digest:
        raise InputError.at(name, None, f"the files in {folder} are not those that the model was trained with")
    return folder


def load_model(source: Source, kind: str = "AutoModel", *, dtype: Any = "float32", download: bool | None = None) -> Any:
    """Load a Transformers model on the CPU, in evaluation mode.

    Classifiers ship without their encoder's ``pooler``, which is then None. Any other missing weight is an error.

    Args:
        source: ``OWNER/NAME``, a folder, or a reference.
        kind: The name of a class in `transformers`, such as ``AutoModelForCausalLM`` or ``SiglipVisionModel``.
        dtype: The type of the weights.
        download: As in `model_folder`.
    """
    folder = model_folder(source, download=download)
    options = {"dtype": dtype, "use_safetensors": True, "use_kernels": False, "output_loading_info": True}
    with _guarded(source) as library:
        _check_fits(_name(source), _count_weights(folder) * (2 if "16" in str(dtype) else 4))
        model, report = _with_plain_kernels(
            getattr(library, kind).from_pretrained, folder, local_files_only=True, trust_remote_code=False, **options
        )
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not key.startswith("pooler.")]:
        raise InputError.at(_name(source), None, f"{len(needed)} of its weights are missing, such as {needed[0]}")
    if missing:
        model.pooler = None
    return model.eval()


def load_processor(source: Source, kind: str = "AutoTokenizer", *, download: bool | None = None) -> Any:
    """Load a model's ``AutoTokenizer``, ``AutoImageProcessor``, ``AutoProcessor`` or ``AutoConfig``."""
    needs = ("config.json",) if "Config" in kind else _TEXT_FILES if "Tokenizer" in kind else _IMAGE_FILES
    return load_described(model_folder(source, download=download, needs=needs), kind)


def load_described(folder: Path, kind: str) -> Any:
    """Load a tokenizer or a configuration from a folder that need not hold weights."""
    with _guarded(str(folder)) as library:
        return getattr(library, kind).from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def build_described(folder: Path) -> Any:
    """Build the ``AutoModel`` of a folder's config.json. The caller loads all of its weights."""
    _check_config(str(folder), folder)
    config = load_described(folder, "AutoConfig")
    with _guarded(str(folder)) as library:
        return _with_plain_kernels(library.AutoModel.from_config, config, trust_remote_code=False)


def weight_files(folder: Path) -> list[Path]:
    """Return the safetensors files that hold a model's weights, whether or not they exist."""
    index = folder / "model.safetensors.index.json"
    if (folder / "model.safetensors").is_file() or not index.is_file():
        return [folder / "model.safetensors"]
    shards = sorted(set(map(str, dict(_read_json(index).get("weight_map", {})).values())))
    if not shards or not all(re.fullmatch(r"[\w.-]+\.safetensors", shard) for shard in shards):
        raise InputError.at(index, None, "it must list safetensors files of its own folder")
    return [folder / shard for shard in shards]


def _name(source: Source) -> str:
    return source.name if isinstance(source, Backbone) else source


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except (OSError, msgspec.DecodeError) as error:
        raise InputError.at(path, None, f"it cannot be read: {error}") from None


def _missing(folder: Path, needs: Sequence[str]) -> str:
    """The files that a folder lacks, in words."""
    missing = [path.name for path in (folder / "config.json", *weight_files(folder)) if not path.is_file()]
    if not any(any(folder.glob(pattern)) for pattern in needs):
        missing.append(" or ".join(needs))
    return ", ".join(dict.fromkeys(missing))


def _snapshot(name: str, revision: str | None, download: bool, needs: Sequence[str]) -> Path:
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name) or not re.fullmatch(r"([0-9a-f]{40})?", revision or ""):
        raise InputError.at(name, None, "it is neither a folder nor a Hugging Face model, which is named OWNER/NAME")
    missing = "config.json, model.safetensors"
    try:
        config = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(config, str) and not (missing := _missing(Path(config).parent, needs)):
            return Path(config).parent
        if download:
            return _download(name, revision)
    except InputError:
        raise
    except Exception as error:  # the Hub's client and its HTTP library share no error type
        cause = f"this computer lacks its files ({missing}), and they cannot be downloaded: {error}"
        raise InputError.at(name, None, cause) from error
    command = f"hf download {name}" + (f" --revision {revision}" if revision else "")
    cause = f"this computer lacks its files ({missing}), and a model that only a file names is not downloaded unasked"
    raise InputError.at(name, None, f"{cause}. If you want it, run: {command}")


def _download(name: str, revision: str | None) -> Path:
    def fetch(patterns: list[str], **options: Any) -> Any:
        constants = huggingface_hub.constants
        limited: dict[str, Any] = {key: min(getattr(constants, key), _LONGEST_TIMEOUT) for key in _TIMEOUTS}
        with patch.multiple(constants, **limited):
            return huggingface_hub.snapshot_download(name, allow_patterns=patterns, ignore_patterns="*/*", **options)

    with huggingface_hub.utils.disable_progress_bars():
        files = fetch(_SMALL_FILES + _WEIGHT_FILES, revision=revision, dry_run=True)
        if not any(file.filename.endswith(".safetensors") for file in files):
            raise InputError.at(name, None, "it has no model.safetensors, and pickled weights are not read")
        # Stored in fp32, the weights take half as much in bf16.
        _check_fits(name, sum(file.file_size for file in files) // 2)
        megabytes = sum(file.file_size for file in files if file.will_download) / 1e6
        log.warning("Downloading %s (%s MB). This happens only once.", name, f"{megabytes:,.0f}")
        # The weights come last, so a folder that has them is whole, and a refused model costs no gigabytes.
        folder = Path(fetch(_SMALL_FILES, revision=revision))
    _check_config(name, folder)
    return Path(fetch(_WEIGHT_FILES, revision=folder.name))


def _check_config(name: str, folder: Path) -> None:
    config = _read_json(folder / "config.json")
    if "auto_map" in config:
        from transformers import CONFIG_MAPPING

        if str(config.get("model_type")) not in CONFIG_MAPPING:
            raise InputError.at(name, None, "it needs custom code of its own, and such code is never run")
    parts = [config, *(part for part in config.values() if isinstance(part, dict))]
    if any(part.get("quantization_config") for part in parts):
        raise InputError.at(name, None, "it is quantized, which needs native kernels; use its unquantized version")
    if config.get("transformers_weights") or (folder / "adapter_config.json").exists():
        raise InputError.at(name, None, "it points to other weights; merge them and save it with `save_pretrained`")


def _count_weights(folder: Path) -> int:
    count = 0
    for path in weight_files(folder):
        with safe_open(path, "numpy") as file:
            count += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    return count


def _check_fits(name: str, size: int) -> None:
    """Otherwise the system would end the process without a word."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container's limit, if there is one
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if size > free:
        cause = f"it is too large: its weights need {size / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free"
        raise InputError.at(name, None, f'{cause}. A language model needs half as much with `precision="bf16"`')


@dataclass(frozen=True)
class _FileDigest:
    sha256: str


def _digest(folder: Path) -> str:
    files = [folder / "config.json", *weight_files(folder)]
    return hashlib.sha256(" ".join(_file_digest(path.resolve()) for path in files).encode()).hexdigest()


def _file_digest(path: Path) -> str:
    """The Hub's cache names a large file by its SHA-256. Any other is read once, and again when it has changed."""
    if path.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", path.name):
        return path.name

    def read() -> _FileDigest:
        with path.open("rb") as file:
            return _FileDigest(hashlib.file_digest(file, "sha256").hexdigest())

    stat = path.stat()
    if stat.st_size < 2**24:
        return read().sha256
    return cached(_FileDigest, f"{path!a} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}", read).sha256


def _with_plain_kernels(build: Any, *arguments: Any, **options: Any) -> Any:
    """Left open, these two settings are read from config.json, which can name a kernel to fetch."""
    try:
        return build(*arguments, attn_implementation="sdpa", experts_implementation="eager", **options)
    except ValueError as error:
        if "scaled_dot_product_attention" not in str(error):
            raise
    return build(*arguments, attn_implementation="eager", experts_implementation="eager", **options)


@contextmanager
def _guarded(source: Source) -> Iterator[Any]:
    """Transformers, offline and quiet. Some architectures would fetch a kernel or a second model as they are built."""
    import transformers

    messages = transformers.logging
    verbosity = messages.get_verbosity()
    had_bars = messages.is_progress_bar_enabled()
    messages.set_verbosity_error()
    messages.disable_progress_bar()
    try:
        with (
            patch.dict(os.environ, USE_HUB_KERNELS="NO"),
            patch.object(huggingface_hub.constants, "HF_HUB_OFFLINE", True),
        ):
            yield transformers
    except InputError:
        raise
    except Exception as error:  # Transformers raises errors of many unrelated types
        raise InputError.at(_name(source), None, f"it cannot be loaded: {error}") from error
    finally:
        messages.set_verbosity(verbosity)
        if had_bars:
            messages.enable_progress_bar()
