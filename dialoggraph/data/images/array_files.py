"""HDF5 and NumPy files as named arrays, with errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import h5py
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.io.json_files import first_bytes
from dialoggraph.data.io.packed_files import UNPACKING_ERRORS
from dialoggraph.errors import InputError

NUMPY_MAGIC = b"\x93NUMPY"
MAX_NPZ_BYTES = 4 * 2**30
# In a compressed file one chunk holds parts of many rows, and should be unpacked once.
_CHUNK_CACHE = {"rdcc_nbytes": 2**28, "rdcc_nslots": 100_003}

# Each is an h5py dataset or a NumPy array. Only those of an .npz file are in memory.
Arrays = dict[str, Any]


def is_array_file(path: StrPath) -> bool:
    """Whether a file's content is HDF5, .npy or .npz."""
    start = first_bytes(path)
    return start.startswith((NUMPY_MAGIC, b"\x89HDF")) or _is_npz(start) or h5py.is_hdf5(path)


def is_pickle(start: bytes) -> bool:
    """Whether a file that starts with these bytes was written by `pickle` or `torch.save`."""
    return start.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")) or b"/data.pkl" in start


def open_arrays(path: StrPath) -> tuple[Arrays, dict[str, Any]]:
    """Return a file's arrays by name, and its attributes. The file stays open as long as an array is in use.

    The one array of an .npy file is named ``features``.
    """
    start = first_bytes(path)
    with reporting_damage(path):
        if start.startswith(NUMPY_MAGIC):
            return {"features": np.load(path, mmap_mode="r")}, {}
        if _is_npz(start):
            with np.load(path) as archive:
                if sum(member.file_size for member in archive.zip.infolist()) > MAX_NPZ_BYTES:
                    raise InputError.at(path, None, "it unpacks to more than 4 GiB; save the features as .npy or HDF5")
                return {name: np.asarray(array) for name, array in archive.items()}, {}
        if is_pickle(start):
            raise InputError.at(path, None, "it is a pickle, which could run code; save the features as .npy or HDF5")
        file = open_hdf5(path)
        arrays = {str(name): file.get(name) for name in file}
        return {name: item for name, item in arrays.items() if isinstance(item, h5py.Dataset)}, dict(file.attrs)


def open_hdf5(path: StrPath) -> h5py.File:
    """Open an HDF5 file for reading, whether or not h5py has it open elsewhere."""
    first_bytes(path)
    # All handles of one process must lock alike, and users' own handles lock. Some network file systems cannot.
    with suppress(OSError):
        return h5py.File(path, "r", **_CHUNK_CACHE)
    try:
        return h5py.File(path, "r", locking=False, **_CHUNK_CACHE)
    except OSError as error:
        cause = "the file is cut off" if "truncated" in str(error) else "it is not a readable HDF5 file"
        raise InputError.at(path, None, f"{cause} ({error})") from None


@contextmanager
def reporting_damage(path: StrPath, place: str | None = None) -> Iterator[None]:
    """h5py finds damage only when it reads that part, and raises any of several built-in errors for it."""
    try:
        yield
    except InputError:
        raise
    except (*UNPACKING_ERRORS, KeyError, TypeError, ValueError) as error:
        if "allow_pickle" in str(error) or "Python objects" in str(error):
            raise InputError.at(path, place, "it holds pickled objects; save arrays of numbers or text") from None
        raise InputError.at(path, place, f"it is damaged ({error})") from None


def _is_npz(start: bytes) -> bool:
    name_length = int.from_bytes(start[26:28], "little")
    return start.startswith(b"PK") and start[30 : 30 + name_length].endswith(b".npy")
