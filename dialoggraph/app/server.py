"""Starting the app's server on this machine."""

import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn

from dialoggraph.app.routes import App
from dialoggraph.atomic import StrPath
from dialoggraph.data.images.photo_folders import list_photos
from dialoggraph.errors import InputError

LOOPBACK = "127.0.0.1"


def serve(
    photos: StrPath | None = None,
    *,
    port: int = 0,
    answer_model: StrPath = "builtin:answer",
    guess_model: StrPath = "builtin:guess",
    device: str = "auto",
    ready: Callable[[str], object] = print,
) -> None:
    """Serve the page for finding photos and asking about them, until Ctrl-C.

    The server listens only on this machine, and answers only at an address that holds a new secret token.

    Args:
        photos: a folder to search. Without one, photos can only be dropped on the page and asked about.
        port: the port to listen on; by default a free one.
        answer_model: the model that answers, as `chat` takes it.
        guess_model: the model that searches, as `find` takes it.
        device: where the models run: "auto", "cpu", "cuda" or "cuda:N".
        ready: is called with the page's address as soon as it can be opened.
    """
    listing = None if photos is None else list_photos(photos)
    if listing is not None:
        listing.report()
    app = App(listing, answer_model, guess_model, device)
    with listening(app, port) as address:
        ready(address)
        app.work()


@contextmanager
def listening(app: App, port: int = 0) -> Iterator[str]:
    """Answer requests in another thread for the length of the block, and give the page's address."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(f"port {port} cannot be used: {cause}. Leave out `port` to get a free one") from None
    token = secrets.token_urlsafe(18)
    # No access log, since it would hold the token.
    config = uvicorn.Config(
        app.guarded(token),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        finally:
            server.should_exit = True
            thread.join()
