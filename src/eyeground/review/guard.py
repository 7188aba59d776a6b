"""Only the page at the printed address may talk to the server."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 300_000
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Patients' pictures should not stay in the browser's cache on disk.
    "Cache-Control": "no-store",
}


class Guard:
    """The token is in the path, not in a cookie, because browsers share cookies between ports."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self.token = app, token
        self.hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        if scope["type"] == "http":
            await (self._refusal(scope) or self.app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        own_origin = f"http://{headers.get('host')}"
        if headers.get("host") not in self.hosts or headers.get("origin", own_origin) != own_origin:
            return PlainTextResponse("This request did not come from the review page.", 403)
        if not secrets.compare_digest(scope["path"][1:].partition("/")[0].encode(), self.token.encode()):
            return PlainTextResponse("Open the whole address that eyeground review printed.", 403)
        length = headers.get("content-length", "")
        if scope["method"] == "POST" and not (length.isdecimal() and int(length) <= MOST_BODY_BYTES):
            return PlainTextResponse("The request is too large.", 413)
        return None
