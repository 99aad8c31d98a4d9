import io
import random
import re
import socket
import threading
import time
import zipfile
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import pytest
from filelock import FileLock

from dialoggraph.cli import main
from dialoggraph.data import download as module
from dialoggraph.data.download import ATTEMPTS, CHUNK_BYTES, download
from dialoggraph.errors import InputError

FILE = "visdial_1.0_val.zip"


def zipped(seed, chunks=8):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("dialogs.json", random.Random(seed).randbytes(chunks * CHUNK_BYTES))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        if self.path.startswith("/moved/"):
            return self.reply(302, {"Location": self.path.removeprefix("/moved")}, b"")
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        site.requests.append((self.path, start))
        headers = {"ETag": site.etag} if site.etag else {}
        if site.busy:
            return self.reply(429, {"Retry-After": site.busy.pop(0)}, b"")
        if not (start and site.honours_range and site.status == 200):
            return self.reply(site.status, headers, site.body)
        if start >= len(site.body):
            return self.reply(416, headers, b"")
        headers["Content-Range"] = f"bytes {start}-{len(site.body) - 1}/{len(site.body)}"
        return self.reply(206, headers, site.body[start:])

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: self.server.cut_after])

    def log_message(self, *_):
        """Keeps stderr for the messages under test."""


class Site(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.body, self.etag, self.status = zipped(0), '"first"', 200
        self.honours_range, self.cut_after = True, None
        self.requests = []
        self.busy = []


@pytest.fixture(autouse=True)
def site(monkeypatch):
    """A loopback server that stands in for every official host."""
    with Site() as site:
        links = {name: re.sub(".*/", f"{site.url}/", url) for name, url in module.LINKS.items()}
        monkeypatch.setattr(module, "LINKS", links)
        monkeypatch.setattr(module, "DEFAULT_WAIT", 0.01)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=site.serve_forever, args=(0.005,)).start()
        yield site
        site.shutdown()


@pytest.fixture
def begun(site, tmp_path):
    """The path of a download that was given up part of the way."""
    site.cut_after = CHUNK_BYTES
    with pytest.raises(InputError, match="same command to resume"):
        download("visdial-val", tmp_path)
    assert not (tmp_path / FILE).exists()
    site.cut_after, site.requests = None, []
    return tmp_path / f"{FILE}.unfinished" / FILE


def test_the_command_leaves_only_the_file(site, tmp_path, capsys):
    assert main(["download", "visdial-val", "--out", str(tmp_path / "new")]) == 0
    assert {path.name: path.read_bytes() for path in (tmp_path / "new").iterdir()} == {FILE: site.body}
    printed = capsys.readouterr()
    assert printed.out.strip() == str(tmp_path / "new" / FILE)
    assert "100%" in printed.err


@pytest.mark.parametrize(
    ("mirror", "asked"),
    [
        ("/files", f"/files/{FILE}"),
        ("/files/?key=1", f"/files/{FILE}?key=1"),
        ("/copy.zip?dl=1", "/copy.zip?dl=1"),
        ("/moved/files", f"/files/{FILE}"),
    ],
)
def test_a_mirror_is_a_folder_or_the_file(site, tmp_path, mirror, asked):
    assert download("visdial-val", tmp_path, mirror=site.url + mirror) == tmp_path / FILE
    assert site.requests == [(asked, 0)]


def test_a_cut_off_transfer_goes_on_by_itself(site, tmp_path):
    site.cut_after = 5 * CHUNK_BYTES
    assert download("visdial-val", tmp_path).read_bytes() == site.body
    assert [start for _, start in site.requests] == [0, site.cut_after - 1]


@pytest.mark.parametrize("all_arrived", [False, True])
def test_a_later_call_asks_only_for_the_rest(site, tmp_path, begun, all_arrived):
    if all_arrived:
        begun.write_bytes(site.body)
    arrived = begun.stat().st_size
    assert download("visdial-val", tmp_path).read_bytes() == site.body
    assert [start for _, start in site.requests] == [arrived - 1]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"honours_range": False}, id="ignores ranges"),
        pytest.param({"body": zipped(1), "etag": '"second"'}, id="other file of the same size"),
        pytest.param({"body": zipped(1, chunks=9)}, id="longer file with the same tag"),
        pytest.param({"body": zipped(1, chunks=1)}, id="shorter than what has arrived"),
        pytest.param({"body": zipped(1), "etag": None}, id="no tag"),
    ],
)
def test_old_bytes_are_never_joined_to_another_file(site, tmp_path, begun, change):
    vars(site).update(change)
    assert download("visdial-val", tmp_path).read_bytes() == site.body


@pytest.mark.parametrize(
    ("status", "message"),
    [(404, "dead link: HTTP 404"), (200, "dead link: .* web page"), (503, f"{ATTEMPTS} times .HTTP 503")],
)
def test_a_dead_link_is_explained_and_costs_no_work(site, tmp_path, begun, status, message):
    arrived = begun.read_bytes()
    site.status, site.body, site.honours_range = status, b"\n<!DOCTYPE html><p>File deleted", False
    with pytest.raises(InputError, match=f"{site.url}/{FILE}.*{message}"):
        download("visdial-val", tmp_path)
    assert begun.read_bytes() == arrived
    assert not (tmp_path / FILE).exists()


@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "timed out")])
def test_a_closed_or_silent_server_is_explained(tmp_path, listens, cause):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        with pytest.raises(InputError, match=f"{cause}.*`mirror`"):
            download("visdial-val", tmp_path, mirror=f"http://127.0.0.1:{server.getsockname()[1]}", timeout=0.05)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["visdial-val", "visdial-val-dense", "rcnn-val"])
def test_each_format_is_checked(site, tmp_path, name):
    features = io.BytesIO()
    with h5py.File(features, "w") as file:
        file["features"] = range(1000)
    whole = {"visdial-val": site.body, "visdial-val-dense": b'[{"image_id": 1}]'}.get(name, features.getvalue())
    site.body = whole[: len(whole) // 2]
    with pytest.raises(InputError, match="is not a whole"):
        download(name, tmp_path)
    assert not list(tmp_path.iterdir())
    site.body = whole
    assert download(name, tmp_path).read_bytes() == whole


def test_an_existing_file_is_replaced_only_when_asked(site, tmp_path):
    mine = zipped(1)
    (tmp_path / FILE).write_bytes(mine)
    assert download("visdial-val", tmp_path).read_bytes() == mine
    (tmp_path / FILE).write_bytes(mine[:100] + bytes(10) + mine[110:])
    with pytest.raises(InputError, match=r"damaged member.*`overwrite=True`"):
        download("visdial-val", tmp_path)
    assert not site.requests
    assert download("visdial-val", tmp_path, overwrite=True).read_bytes() == site.body


def test_two_downloads_do_not_share_a_file(tmp_path, begun):
    with FileLock(begun.with_name("lock")), pytest.raises(InputError, match="another process"):
        download("visdial-val", tmp_path)
    assert begun.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["val"], "choose from visdial-train"), (["visdial-val", "--mirror", "my/folder"], "http://")],
)
def test_bad_arguments_exit_with_status_2(tmp_path, capsys, arguments, message):
    assert main(["download", *arguments, "--out", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


def test_a_busy_server_is_given_the_time_that_it_asks_for(site, tmp_path, monkeypatch):
    monkeypatch.setattr(module.time, "sleep", (waits := []).append)
    site.busy = ["7", formatdate(time.time() + 300, usegmt=True)]
    assert download("visdial-val", tmp_path).read_bytes() == site.body
    assert waits == [7, pytest.approx(300, abs=60)]
    site.busy = ["3600", "1"]
    with pytest.raises(InputError, match="a pause of 60 minutes"):
        download("visdial-test", tmp_path)
    assert (site.busy, len(waits)) == (["1"], 2)


def test_photos_come_under_their_published_names(site, tmp_path):
    with pytest.raises(InputError, match="no address is known"):
        download("photos-test", tmp_path)
    download("photos-test", tmp_path, mirror=site.url)
    for name in ("photos-train2014", "photos-val2014", "photos-val"):
        download(name, tmp_path)
    names = {"train2014", "val2014", "VisualDialog_val2018", "VisualDialog_test2018"}
    assert {path.stem for path in tmp_path.iterdir()} == names
