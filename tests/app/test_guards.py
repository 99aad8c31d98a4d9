import socket
import time
from io import BytesIO
from urllib.parse import quote, urlsplit

import psutil
import pytest
import requests
from PIL import Image

import dialoggraph as dg
from dialoggraph.app import album, guards
from tests.finders import write_photo

ROUTES = ["", "status", "photo/small/0", "upload", "find", "find/question", "find/picture", "ask", "ask/picture"]


def call(address, route="", method="GET", headers=(), **options):
    """A request as the page sends it."""
    own = {"Origin": address.rsplit("/", 2)[0]} if method == "POST" else {}
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, address + route, headers=own | dict(headers), timeout=60, **options)


def png(colour="red", size=(8, 8)):
    file = BytesIO()
    Image.new("RGB", size, colour).save(file, "PNG")
    return file.getvalue()


def test_it_listens_on_loopback_only(start):
    port = urlsplit(start()).port
    listeners = [one.laddr for one in psutil.Process().net_connections() if one.status == "LISTEN"]
    assert [tuple(address) for address in listeners if address.port == port] == [("127.0.0.1", port)]


def test_every_route_needs_this_runs_token(start):
    address = start()
    root, token, _ = address.rsplit("/", 2)
    other = start().rsplit("/", 2)[1]
    assert call(address).status_code == 200
    assert len(token) >= 22
    for wrong in ("", f"{other}/", f"{token[:-1]}/", f"{token}x/", "%C3%A9/"):
        for route in ROUTES:
            for method in ("GET", "POST"):
                answer = call(address.replace(f"{token}/", wrong), route, method, {"Origin": root})
                assert answer.status_code == 403
                assert token not in answer.text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9999"}, 200),
        ({"Host": "photos.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "http://photos.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(start, headers, status):
    assert call(start(), "status", headers=headers).status_code == status


def test_only_the_own_page_may_post(start):
    address = start()
    statuses = [
        call(address, "upload", "POST", headers, data=png()).status_code
        for headers in ({}, {"Origin": None}, {"Origin": "http://photos.example"})
    ]
    assert statuses == [200, 403, 403]


def test_answers_are_kept_out_of_caches_and_frames_and_the_page_may_ask_only_its_server(start):
    page = call(start())
    assert page.headers["Cache-Control"] == "no-store"
    assert page.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert "default-src 'none'; img-src data: 'self'; connect-src 'self'" in page.text
    assert "://" not in page.text


def test_only_indexed_photos_are_served_and_never_by_a_path(start, folder, finder_folder):
    outside = write_photo(folder.parent / "secret.png", 99)
    (folder / "notes.jpg").write_text("private notes")
    exif = Image.Exif()
    exif[0x013B] = "private"
    Image.new("RGB", (3000, 1500)).save(folder / "big.jpg", exif=exif)
    address = start(folder, guess_model=finder_folder)
    while not (index := call(address, "status").json()["index"])["finished"]:
        time.sleep(0.05)
    assert (index["searchable"], index["total"], index["problem"]) == (21, 22, None)
    assert "notes.jpg" in index["unreadable"][0]

    shown = call(address, "find", "POST", json={"description": "", "count": 50}).json()["photos"]
    keys = {photo["name"]: photo["key"] for photo in shown}
    assert len(keys) == 21
    large = call(address, f"photo/large/{keys['big.jpg']}").content
    assert Image.open(BytesIO(large)).size == (1400, 700)
    assert b"private" not in large
    guessed = [album._key(bytes(path)) for path in (outside, folder / "notes.jpg")]
    for name in ("p0.png", "../secret.png", str(outside), str(folder / "p0.png"), *guessed):
        assert call(address, f"photo/small/{quote(name, safe='')}").status_code == 404
        assert call(address, "ask", "POST", json={"photo": name}).status_code == 404
    assert call(address, f"photo/huge/{keys['p0.png']}").status_code == 404
    (folder / "p0.png").unlink()
    assert call(address, f"photo/small/{keys['p0.png']}").status_code == 404


def test_uploads_are_limited_in_size_and_number_and_must_be_photos(start, monkeypatch):
    monkeypatch.setattr(guards, "MAX_UPLOAD_BYTES", 1000)
    monkeypatch.setattr(album, "UPLOADS_KEPT", 2)
    address = start()
    assert call(address, "upload", "POST", data=bytes(1001)).status_code == 413
    assert call(address, "upload", "POST", data=iter([png()])).status_code == 411
    refused = call(address, "upload?name=notes.png", "POST", data=b"<svg/>")
    assert (refused.status_code, refused.json()["error"][:24]) == (400, "notes.png: not an image ")
    kept = [call(address, "upload?name=../a.png", "POST", data=png(colour)).json() for colour in ("red", "blue", "tan")]
    assert {photo["name"] for photo in kept} == {"a.png"}
    assert [call(address, f"photo/small/{photo['key']}").status_code for photo in kept] == [404, 200, 200]


@pytest.mark.parametrize(
    ("route", "content", "cause"),
    [
        ("find", b"{", "truncated"),
        ("find", b'{"description": "%s"}' % (b"a" * 501), "length <= 500"),
        ("find", b'{"description": "a", "count": 0}', ">= 1"),
        ("find", b'{"description": "a"}', "no folder to search"),
        ("ask", b'{"photo": 3}', "Expected `str`"),
        ("ask/picture", b'{"photo": "", "caption": "", "history": [["a", "b"]], "weights": [[1, 0]]}', "every line"),
    ],
)
def test_a_bad_request_gets_its_cause(start, route, content, cause):
    answer = call(start(), route, "POST", data=content)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


def test_the_command_refuses_a_missing_folder_and_a_taken_port(refused, tmp_path):
    assert "absent" in refused("app", tmp_path / "absent")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Leave out --port" in refused("app", "--port", taken.getsockname()[1])
    assert "port 70000" in refused("app", "--port", 70000)


def test_serve_gives_a_working_address_and_frees_its_port_at_an_interrupt():
    seen = []

    def ready(address):
        seen.extend([urlsplit(address).port, call(address).status_code])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dg.serve(ready=ready)
    assert seen[1] == 200
    socket.create_server(("127.0.0.1", seen[0])).close()
