"""Who may talk to the workbench: its own page, in a browser on this machine, and nobody else."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
HEADERS = {
    # Plotly styles what it draws inline.
    "content-security-policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'; base-uri 'none'; "
    "form-action 'none'",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """The token is the first part of every path. A cookie would also go to every other port."""

    def __init__(self, port: int) -> None:
        self.token, self._port = secrets.token_urlsafe(24), port
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}
        self._ticket: str | None = None

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self._port}/{self.token}/"

    def ticket(self) -> str:
        """An address that leads in only once, since other users can read a browser's arguments."""
        self._ticket = secrets.token_urlsafe(24)
        return f"http://{HOST}:{self._port}/{self._ticket}"

    def around(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(HEADERS)
                await send(message)

            await (self._turned_away(scope) or app)(scope, receive, with_headers)

        return guarded

    def _turned_away(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        # Another site can point its own name at this machine, but cannot change what Host says.
        if (host := headers.get("host")) not in self._hosts:
            return _refusal("This is not the workbench's host.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal("Only the workbench's own page may ask.")
        first = scope["path"].removeprefix("/").partition("/")[0].encode()
        if self._ticket and secrets.compare_digest(first, self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(f"/{self.token}/")
        if not secrets.compare_digest(first, self.token.encode()):
            return _refusal("The address lacks the workbench's token.")
        return None


def _refusal(cause: str) -> Response:
    return PlainTextResponse(f"{cause} Use the address that `curvesmith open` printed.\n", 403)
