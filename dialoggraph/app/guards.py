"""Who may talk to the server: only its own page, on this machine, with the token."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 50_000_000
MAX_REQUEST_BYTES = 1_000_000

_OWN_HOSTS = ("127.0.0.1", "localhost")
_PRIVATE = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Refuses a request before the app sees it, and keeps every answer out of caches and other sites' pages.

    The token is the first part of the path. A cookie would also be sent to every other port of this machine.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_PRIVATE)
            await send(message)

        refusal = self._refusal(scope)
        answer = self._app if refusal is None else JSONResponse({"error": refusal[1]}, refusal[0])
        await answer(scope, receive, send_privately)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Any port will do, so that the app can be reached through a tunnel.
        if host.partition(":")[0] not in _OWN_HOSTS:
            return 403, "This server answers only to 127.0.0.1 and localhost."
        is_read = scope["method"] in ("GET", "HEAD")
        own_origin = f"http://{host}"
        if headers.get("origin", own_origin if is_read else None) != own_origin:
            return 403, "This server answers only its own page."
        token, _, route = scope["path"].removeprefix("/").partition("/")
        if not compare_digest(token.encode(), self._token.encode()):
            return 403, "Open the whole address that the command printed. It is new at each start."
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        limit = MAX_UPLOAD_BYTES if route == "upload" else MAX_REQUEST_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return 413, f"This is larger than the limit of {limit // 1_000_000} MB."
        return None
