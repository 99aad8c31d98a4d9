"""A folder of photos to a feature file."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import h5py
import torch
from tqdm import tqdm

from dialoggraph.atomic import StrPath, remove_leftovers, replacing
from dialoggraph.data.images.photo_folders import list_photos
from dialoggraph.data.images.photos import photo_digest
from dialoggraph.errors import InputError
from dialoggraph.hardware import Precision
from dialoggraph.outputs import check_output
from dialoggraph.vision.extractor import Extractor, load_extractor
from dialoggraph.vision.journal import Journal, open_journal
from dialoggraph.vision.names import BackboneName

log = logging.getLogger(__name__)


def extract(
    image_dir: StrPath,
    backbone: str,
    out: StrPath,
    *,
    batch_size: int = 16,
    device: str = "auto",
    precision: Precision = "fp32",
    overwrite: bool = False,
    skip_unreadable: bool = False,
) -> Path:
    """Write the features of the photos in and below ``image_dir`` to ``out``, and return its path.

    The HDF5 file holds ``features`` (``[N, D]`` or ``[N, R, D]``, float32, not normalised), ``image_id``
    (paths relative to ``image_dir``) and the attribute ``extractor``. It appears only when complete. Until
    then every batch is saved in the folder ``<out>.unfinished``, from which the same call resumes.

    Args:
        image_dir: The folder of photos.
        backbone: A name as for `load_extractor`.
        out: The HDF5 file to write.
        batch_size: How many photos go through the backbone, and are saved, at once.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        precision: ``fp32``, ``bf16``, or ``auto`` for bf16 where the hardware has it.
        overwrite: Whether to replace ``out``, and unfinished work of another backbone or precision.
        skip_unreadable: Whether to name unreadable photos and leave them out, instead of raising at the end.
    """
    if batch_size < 1:
        raise InputError(f"the batch size must be at least 1, not {batch_size}")
    root = Path(image_dir)
    target = Path(out).resolve()
    listing = list_photos(root)
    listing.report()
    photos = [root / file.name for file in listing.files]
    inputs = (photos, BackboneName.parse(backbone).model)
    # Another run's features may have taken hours, so they too are replaced only on request.
    check_output(out, None, inputs, overwrite=overwrite)
    extractor = load_extractor(backbone, device, precision)
    recipe = f"{extractor.name} in {'bf16' if extractor.hardware.bf16 else 'fp32'}"

    work = target.with_name(f"{target.name}.unfinished")
    work.mkdir(parents=True, exist_ok=True)
    with open_journal(work / "rows.sqlite", recipe) as journal:
        remove_leftovers(work)
        if other := journal.other_recipe():
            if not overwrite:
                cause = f"was begun with {other}, not {recipe}; go on with that, or pass `overwrite=True`"
                raise InputError.at(work, None, cause)
            journal.clear()
        digests, unreadable = _fill_journal(journal, extractor, root, photos, batch_size)
        if unreadable:
            report = "\n  ".join([f"{len(unreadable)} of {len(photos)} photos cannot be read:", *unreadable])
            if not (skip_unreadable and digests):
                advice = "Mend or remove them, or pass `skip_unreadable=True`. The work on the others is kept."
                raise InputError(f"{report}\n{advice}" if digests else report)
            log.warning("%s\nThey are left out.", report)
        complete = work / "features.h5"
        _write_features(complete, journal, digests, extractor.name)
        check_output(out, None, inputs, overwrite=overwrite)  # hours may have passed
        complete.replace(target)
    for journal_file in work.glob("rows.sqlite*"):
        journal_file.unlink()
    with suppress(OSError):  # whatever else is in the folder is the user's
        work.rmdir()
    log.info("Wrote the %s features of %d photos to %s", extractor.name, len(digests), out)
    return Path(out)


def _fill_journal(
    journal: Journal, extractor: Extractor, root: Path, photos: list[Path], batch_size: int
) -> tuple[dict[str, bytes], list[str]]:
    """Save the rows that the journal lacks. Returns digests by image id, and the other photos' errors."""
    digests: dict[str, bytes] = {}
    unreadable: list[str] = []
    with (
        ThreadPoolExecutor(min(8, torch.get_num_threads())) as decoders,
        tqdm(total=len(photos), desc="Extracting", unit="photo") as progress,
    ):
        for start in range(0, len(photos), batch_size):
            batch = photos[start : start + batch_size]
            decoding = {}
            prepared = {}
            for photo in batch:
                try:
                    image_id, digest = _identify(photo, root)
                except InputError as error:
                    unreadable.append(str(error))
                    continue
                digests[image_id] = digest
                if digest not in journal:
                    decoding[image_id] = decoders.submit(extractor.prepare, photo)
            for image_id, pixels in decoding.items():
                try:
                    prepared[digests[image_id]] = pixels.result()
                except InputError as error:
                    unreadable.append(str(error))
                    del digests[image_id]
            if prepared:
                journal.add(zip(prepared, extractor.encode(list(prepared.values())), strict=True))
            progress.update(len(batch))
    return digests, unreadable


def _identify(photo: Path, root: Path) -> tuple[str, bytes]:
    """A photo's image id, and the digest of its bytes."""
    image_id = photo.relative_to(root).as_posix()
    try:
        image_id.encode()
    except UnicodeEncodeError:
        raise InputError.at(ascii(str(photo)), None, "its name is not UTF-8") from None
    return image_id, bytes.fromhex(photo_digest(photo))


def _write_features(path: Path, journal: Journal, digests: dict[str, bytes], extractor_name: str) -> None:
    row_shape = journal[next(iter(digests.values()))].shape
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs["extractor"] = extractor_name
        file.create_dataset("image_id", data=list(digests), dtype=h5py.string_dtype())
        features = file.create_dataset("features", (len(digests), *row_shape), dtype="float32")
        for row, digest in enumerate(tqdm(digests.values(), desc="Writing", unit="photo", delay=1)):
            features[row] = journal[digest]
