"""What the page can ask of the server. Each tab keeps its own dialog, and sends it whole with every turn."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from dialoggraph.app.album import Album, UnknownPhotoError, as_text
from dialoggraph.app.asking import Asking
from dialoggraph.app.finding import Finding
from dialoggraph.app.guards import MAX_UPLOAD_BYTES, Guard
from dialoggraph.app.messages import MAX_CHARACTERS, MAX_SHOWN, ChatPicture, ChatTurn, SearchTurn, Status
from dialoggraph.app.worker import Worker
from dialoggraph.data.images.photo_folders import PhotoListing
from dialoggraph.errors import InputError
from dialoggraph.viz.web.bundle import bundle

_SCRIPTS = ("requests.js", "memory.js", "lines.js", "find.js", "ask.js", "photo.js", "start.js")


class App:
    """The app's two jobs on one worker. The arguments are those of `serve`, with the folder already listed."""

    def __init__(self, photos: PhotoListing | None, answer_model: Any, guess_model: Any, device: str = "auto") -> None:
        self.album = Album()
        self.worker = Worker()
        self.asking = Asking(answer_model, device, self.album, self.worker)
        self.finding = Finding(photos, guess_model, device, self.album, self.worker)

    def work(self) -> None:
        """Index the photos and take the page's turns in this thread, until the worker is stopped."""
        self.worker.run(self.finding.index_some)

    def guarded(self, token: str) -> ASGIApp:
        """The ASGI app, which answers only below ``/token/``."""
        routes = [
            Route("/", self._page),
            Route("/status", self._status),
            Route("/photo/{size}/{key}", self._photo),
            Route("/upload", self._upload, methods=["POST"]),
            self._job("/find", SearchTurn, self.finding.rank),
            self._job("/find/question", SearchTurn, self.finding.question),
            self._job("/find/picture", SearchTurn, self.finding.picture),
            self._job("/ask", ChatTurn, self.asking.reply),
            self._job("/ask/picture", ChatPicture, self.asking.picture),
        ]
        refusals = dict.fromkeys((InputError, msgspec.DecodeError, OSError, Exception), _refusal)
        return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=refusals), token)

    def _page(self, request: Request) -> Response:
        data = {
            "canFind": self.finding.photos is not None,
            "maxUploadBytes": MAX_UPLOAD_BYTES,
            "maxCharacters": MAX_CHARACTERS,
            "maxShown": MAX_SHOWN,
        }
        return HTMLResponse(bundle("dialoggraph.app.static", "app", _SCRIPTS, data, may_request="'self'"))

    async def _status(self, request: Request) -> Response:
        doing = self.worker.doing
        return _answer(Status(doing and as_text(doing), self.finding.progress))

    def _photo(self, request: Request) -> Response:
        return Response(self.album.jpeg(**request.path_params), media_type="image/jpeg")

    async def _upload(self, request: Request) -> Response:
        name = request.query_params.get("name", "")
        return _answer(await run_in_threadpool(self.album.upload, await request.body(), name))

    def _job(self, path: str, message: type, work: Callable[[Any], object]) -> Route:
        """A route that hands its ``message`` to the worker."""

        async def endpoint(request: Request) -> Response:
            given: object = msgspec.json.decode(await request.body(), type=message)
            return _answer(await asyncio.wrap_future(self.worker.submit(lambda: work(given))))

        return Route(path, endpoint, methods=["POST"])


def _answer(content: object, status: int = 200) -> Response:
    if isinstance(content, bytes):
        return Response(content, media_type="image/png")
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, UnknownPhotoError | FileNotFoundError):
        return _answer({"error": as_text(error)}, 404)
    if isinstance(error, InputError | msgspec.DecodeError):
        return _answer({"error": as_text(error)}, 400)
    return _answer({"error": as_text(f"That failed: {error}")}, 500)
