"""Fetch the official VisDial v1.0 files, resuming where an earlier attempt stopped."""

import json
import logging
import os
import re
import shutil
import time
import zipfile
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from itertools import chain
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import h5py
import requests
from filelock import FileLock, Timeout
from tqdm import tqdm

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.io.packed_files import UNPACKING_ERRORS
from dialoggraph.errors import InputError

_DROPBOX = "https://www.dropbox.com/s"
_FEATURES = "https://s3.amazonaws.com/visual-dialog/data/v1.0/2019"
_COCO = "http://images.cocodataset.org/zips"
# None of these has been tested. A bare file name has no known address, and needs a mirror.
LINKS = {
    "visdial-train": f"{_DROPBOX}/ix8keeudqrd8hn8/visdial_1.0_train.zip?dl=1",
    "visdial-val": f"{_DROPBOX}/ibs3a0zhw74zisc/visdial_1.0_val.zip?dl=1",
    "visdial-test": f"{_DROPBOX}/o7mucbre2zm7i5n/visdial_1.0_test.zip?dl=1",
    "visdial-val-dense": f"{_DROPBOX}/3knyk09ko4xekmc/visdial_1.0_val_dense_annotations.json?dl=1",
    "photos-train2014": f"{_COCO}/train2014.zip",
    "photos-val2014": f"{_COCO}/val2014.zip",
    "photos-val": f"{_DROPBOX}/twmtutniktom7tu/VisualDialog_val2018.zip?dl=1",
    "photos-test": "VisualDialog_test2018.zip",
    **{
        f"{name}-{split}": f"{_FEATURES}/features_{network}_{split}.h5"
        for name, network in (("rcnn", "faster_rcnn_x101"), ("vgg16", "vgg16_fc7"))
        for split in ("train", "val", "test")
    },
}
ATTEMPTS = 3
# Seconds to wait for a busy server that names no time, and the most to wait for one that does.
DEFAULT_WAIT = 1.0
MAX_WAIT = 600
CHUNK_BYTES = 1 << 16
_ELSEWHERE = "Look for a current link at https://visualdialog.org/data and pass it as `mirror`."
_DEAD_FEATURES = "The official feature links are reported dead. If this one is, download the photos and use `extract`."

log = logging.getLogger(__name__)


class _Interrupted(Exception):
    """A failure that the next attempt may not meet, if it is made ``wait`` seconds later."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


def download(
    name: str, out: StrPath, *, mirror: str | None = None, overwrite: bool = False, timeout: float = 60
) -> Path:
    """Fetch the file ``name``, a key of ``LINKS``, into the folder ``out``, and return its path.

    The file appears only when it is whole. Until then it lies in the folder ``<file>.unfinished``, from which
    the same call resumes.

    Args:
        name: Which file, such as "visdial-val" or "photos-val". Archives are not unpacked.
        out: The folder, which is made if need be.
        mirror: Another URL of the file, or of a folder that has it under its official name.
        overwrite: Whether to fetch the file even if ``out`` has it.
        timeout: How many seconds the server may stay silent.
    """
    if name not in LINKS:
        raise InputError(f"unknown download {name!r}; choose from {', '.join(LINKS)}")
    target = Path(out, PurePosixPath(urlsplit(LINKS[name]).path).name)
    url = LINKS[name] if mirror is None else _mirror_url(mirror, target)
    if target.exists() and not overwrite:
        if damage := _find_damage(target):
            raise InputError.at(target, None, f"exists, but {damage}; pass `overwrite=True` to replace it")
        log.info("%s is there already", target)
        return target
    if not urlsplit(url).scheme:
        raise InputError.at(target.name, None, f"no address is known for it. {_ELSEWHERE}")
    if mirror is None and target.suffix == ".h5":
        log.warning(_DEAD_FEATURES)

    work = target.with_name(f"{target.name}.unfinished")
    work.mkdir(parents=True, exist_ok=True)
    partial = work / target.name
    try:
        with FileLock(work / "lock", timeout=0):
            _fetch_with_retries(url, partial, timeout)
            if damage := _find_damage(partial):
                partial.unlink()
                raise InputError.at(url, None, f"what the server sent {damage}. {_ELSEWHERE}")
            partial.replace(target)
    except Timeout:
        raise InputError.at(target, None, "another process is downloading it") from None
    except InputError:
        if not partial.exists():
            shutil.rmtree(work)
        raise
    shutil.rmtree(work)
    return target


def _mirror_url(mirror: str, target: Path) -> str:
    if not re.match(r"https?://[^/]", mirror):
        raise InputError.at(mirror, None, "a mirror must be an http:// or https:// URL")
    path, mark, query = mirror.partition("?")
    return mirror if path.endswith(target.suffix) else f"{path.rstrip('/')}/{target.name}{mark}{query}"


def _fetch_with_retries(url: str, partial: Path, timeout: float) -> None:
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            _fetch(url, partial, timeout)
            return
        except (requests.RequestException, _Interrupted) as error:
            cause = _root_cause(error)
            wait = error.wait if isinstance(error, _Interrupted) else 0
            if wait > MAX_WAIT:
                cause_and_wait = f"the server asks for a pause of {wait / 60:.0f} minutes ({cause})"
                raise InputError.at(url, None, f"{cause_and_wait}. Run the same command after that.") from error
            if not attempts_left:
                advice = "Run the same command to resume." if partial.exists() else _ELSEWHERE
                raise InputError.at(url, None, f"failed {ATTEMPTS} times ({cause}). {advice}") from error
            log.warning("Trying again%s: %s", f" in {wait:.0f} s" if wait else "", cause)
            time.sleep(wait)


def _root_cause(error: BaseException) -> BaseException:
    """requests wraps a plain "Connection refused" in several lines about connection pools."""
    inner = error.__cause__ or error.__context__
    return _root_cause(inner) if inner and not isinstance(error, _Interrupted) else error


def _fetch(url: str, partial: Path, timeout: float) -> None:
    """Make one request, and bring ``partial`` as far as its answer goes."""
    version_file = partial.with_name("version")
    saved_version = version_file.read_text() if version_file.exists() else ""
    # The last byte is asked for again, so that the range is valid even if nothing is missing.
    start = max(partial.stat().st_size - 1, 0) if saved_version and partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})

    with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
        first, total = _extent(response)
        version = _version(url, response, total)
        is_part = response.status_code == HTTPStatus.PARTIAL_CONTENT
        too_short = response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        if start and (too_short or (is_part and (first, version) != (start, saved_version))):
            log.warning("The server's file is not the one that was begun; starting again")
            response.close()
            version_file.unlink()
            _fetch(url, partial, timeout)
            return
        _check_status(url, response)
        chunks = response.iter_content(CHUNK_BYTES)
        head = next(chunks, b"")
        if not first and re.match(rb"(\xef\xbb\xbf)?\s*<", head):
            raise InputError.at(url, None, f"dead link: it leads to a web page, not to the file. {_ELSEWHERE}")

        with (
            partial.open("ab") as file,
            tqdm(desc=partial.name, initial=first, total=total, unit="B", unit_scale=True) as progress,
        ):
            # In this order, a kill never leaves old bytes labelled with the new version.
            file.truncate(first)
            write_bytes(version_file, version.encode())
            for chunk in chain([head], chunks):
                progress.update(file.write(chunk))
            file.flush()
            os.fsync(file.fileno())
    if total and partial.stat().st_size < total:
        raise _Interrupted(f"the server stopped at byte {partial.stat().st_size} of {total}")


def _check_status(url: str, response: requests.Response) -> None:
    status = f"HTTP {response.status_code} {response.reason}"
    if response.status_code >= 500 or response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        raise _Interrupted(status, _seconds_in(response.headers.get("Retry-After", "").strip()))
    if not response.ok:
        raise InputError.at(url, None, f"dead link: {status}. {_ELSEWHERE}")


def _seconds_in(retry_after: str) -> float:
    """The header holds either seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return DEFAULT_WAIT if date is None else max(mktime_tz(date) - time.time(), 0)


def _extent(response: requests.Response) -> tuple[int, int | None]:
    """Where in the file the body starts, and the size of the whole file if the server tells it."""
    if part := re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", "")):
        return int(part[1]), int(part[2])
    length = response.headers.get("Content-Length", "")
    return 0, int(length) if length.isdecimal() else None


def _version(url: str, response: requests.Response, total: int | None) -> str:
    """Text that changes when the server's file does. Empty if the server gives no way to tell."""
    marks = [response.headers.get(name) for name in ("ETag", "Last-Modified")]
    # Without the query, since a signed link is signed anew for each use.
    return json.dumps([url.partition("?")[0], total, *marks]) if any(marks) else ""


def _find_damage(path: Path) -> str | None:
    """No checksums come with the links, so check what the file's own format allows."""
    try:
        if path.suffix == ".h5":
            h5py.File(path).close()
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                if member := archive.testzip():
                    return f"has a damaged member, {member}"
        else:
            json.loads(path.read_bytes())
    except (*UNPACKING_ERRORS, ValueError) as error:
        return f"is not a whole {path.suffix} file ({error})"
    return None
