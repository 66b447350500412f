"""The service over HTTP, on this machine only."""

import json
import shutil
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import uvicorn
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from curvesmith.errors import FitError, InputError
from curvesmith.report.render.markup import environment, part, render
from curvesmith.workbench.guards import HOST, Guard
from curvesmith.workbench.service import Download, Service
from curvesmith.workbench.turns import Superseded, Turns

MOST_UPLOADED_BYTES = 256 << 20
MOST_REQUEST_BYTES = 16 << 20
HERE = Path(__file__).parent

Endpoint = Callable[[Request], Awaitable[Response]]


class Server:
    """It listens from the moment it is made, so its address can be used at once."""

    def __init__(self, service: Service, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another, or leave --port "
                "out to get a free one."
            ) from error
        # Connections inherit this. Without it, a reply's body waits 40 ms for its head's receipt.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.guard = Guard(self._socket.getsockname()[1])
        app = Starlette(routes=[Mount(f"/{self.guard.token}", routes=_routes(service))])
        config = uvicorn.Config(
            self.guard.around(app),
            log_config=None,
            access_log=False,  # which would print the token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        self._uvicorn = uvicorn.Server(config)
        self.thread = threading.Thread(
            target=self._uvicorn.run, args=([self._socket],), daemon=True
        )

    def stop(self) -> None:
        self._uvicorn.should_exit = self._uvicorn.force_exit = True


def _routes(service: Service) -> list[Route | Mount]:
    fitting = Turns()  # a new picture also makes the last one's words useless
    calls: dict[Callable[[Any], Any], Turns | None] = {
        service.picture: fitting,
        service.words: fitting,
        service.compare: Turns(),
        **dict.fromkeys([service.start, service.describe, service.cells]),
        **dict.fromkeys([service.blank, service.edit, service.download]),
    }
    page = environment().from_string((HERE / "page.html").read_text("utf-8"))
    plotly = str(files("plotly") / "package_data" / "plotly.min.js")
    shared = {"theme.css": "text/css", "tables.css": "text/css", "player.js": "text/javascript"}
    return [
        Route("/", _constant(HTMLResponse, page.render(player=Markup(part("player", 0))))),
        Route("/plotly.js", _constant(FileResponse, plotly)),
        *(
            Route(f"/{name}", _constant(Response, render(name), media_type=kind))
            for name, kind in shared.items()
        ),
        Mount("/static", StaticFiles(directory=HERE / "static")),
        Route("/upload", _upload(service), methods=["POST"]),
        *(
            Route(f"/{call.__name__}", _call(service, call, turns), methods=["POST"])
            for call, turns in calls.items()
        ),
    ]


def _constant(kind: Callable[..., Response], content: str, **more: Any) -> Endpoint:
    async def endpoint(_: Request) -> Response:
        return kind(content, **more)

    return endpoint


async def _limited(request: Request, most: int) -> AsyncIterator[bytes]:
    refusal = HTTPException(413, f"The workbench takes at most {max(most, 0) >> 20:,} MB here.")
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    try:
        async for piece in request.stream():
            if (most := most - len(piece)) < 0:
                raise refusal
            yield piece
    except ClientDisconnect:
        raise HTTPException(400) from None


def _upload(service: Service) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        documents = service.documents
        most = min(MOST_UPLOADED_BYTES, documents.room)
        with documents.receiving(request.query_params.get("name", "")) as (file, document):
            async for piece in _limited(request, most):
                file.write(piece)
        return JSONResponse({"data": document.key})

    return endpoint


def _call(service: Service, call: Callable[[Any], Any], turns: Turns | None) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        try:
            asked = json.loads(
                b"".join([each async for each in _limited(request, MOST_REQUEST_BYTES)])
            )
            page = request.query_params.get("page")
            number = int(request.query_params.get("turn", 0))
        except (ValueError, RecursionError):
            raise HTTPException(400, "The request is not the JSON that the page sends.") from None
        work = partial(call, asked)
        if turns:
            turns.announce(page, number)
            work = partial(turns.take, page, number, work)
        return await run_in_threadpool(_reply, service, work)

    return endpoint


def _reply(service: Service, work: Callable[[], Any]) -> Response:
    """A user's mistake is an ordinary answer: most formulas are one while they are being typed."""
    try:
        reply = work()
    except (InputError, FitError) as error:
        reply = {"error": service.explained(error)}
    except Superseded:
        reply = {"superseded": True}
    except MemoryError:
        reply = {"error": "Out of memory. Use fewer rows or columns."}
    if isinstance(reply, Download):
        tidy = BackgroundTask(shutil.rmtree, reply.path.parent)
        name, kind = reply.path.name, "application/octet-stream"
        return FileResponse(reply.path, filename=name, media_type=kind, background=tidy)
    return Response(json.dumps(reply, allow_nan=False), media_type="application/json")
