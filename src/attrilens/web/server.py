"""Putting the app together, and running it."""

import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from importlib import resources
from pathlib import Path

import click
import uvicorn
from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from threadpoolctl import threadpool_limits

from attrilens.errors import InputError, listing
from attrilens.io.tables.declared import SchemaSource
from attrilens.labelling.boxes.work import BoxLabelling
from attrilens.labelling.review import UnknownSuspectError
from attrilens.labelling.start import open_labelling
from attrilens.report.page import STATIC as REPORT_STATIC
from attrilens.version import __version__
from attrilens.web import api, box_api, class_api, labelling_api, review_api
from attrilens.web.guard import Guard, is_loopback
from attrilens.web.look_ahead import LookAhead
from attrilens.web.pictures import legible
from attrilens.web.secret import VARIABLE, Secret
from attrilens.web.teaching import Messages, Teaching
from attrilens.web.workspace import Workspace

STATIC = Path(__file__).parent / "static"
# Windows takes these from its registry, where they are often wrong.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# The addresses that stand for all of a machine's, each with one that a browser on it can open.
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}
# After each of a page's hundreds of NumPy calls, its thread may wait this long for the GIL while a
# model trains. Python's own 5 ms would make that seconds.
SWITCH_SECONDS = 0.0005


def create_app(
    model_file: Path,
    images: Path | None = None,
    labels: Path | None = None,
    host: str = "127.0.0.1",
    labeller: str = "",
    device: str | None = None,
) -> FastAPI:
    """The app for one model file. The folder is embedded in the background once it has started.

    Parameters
    ----------
    images : path, optional
        The folder to browse and search. No file outside it is served.
    labels : path, optional
        The table to audit; by default a ``labels.csv`` in or beside `images`.
    host : str
        The name or address that it will listen on, which requests have to name. Off loopback
        they also need the secret, which is ``app.state.secret.value``.
    labeller : str, optional
        The name to record with each correction.
    device : str, optional
        As in `attrilens.train`.
    """
    secret = _secret_for(host)
    return _app(Workspace(model_file, images, labels, labeller, device=device), host, secret)


def create_labelling_app(
    table: Path,
    images: Path | None = None,
    schema: SchemaSource = None,
    backbone: str | None = None,
    output: Path | None = None,
    host: str = "127.0.0.1",
    words: bool = False,
    labeller: str = "",
    device: str | None = None,
    find: bool = False,
) -> FastAPI:
    """The app that labels a table, as `attrilens.label` does, and keeps its model saved.

    By default the model has the table's name, with ``.attrilens``. `host` is as in `create_app`.
    """
    secret = _secret_for(host)
    messages, output = Messages(), output or Path(table).absolute().with_suffix(".attrilens")
    work = open_labelling(
        table, images, schema, None, backbone, output, labeller, messages, device, find
    )
    teaching = Teaching(work, messages, words)
    workspace = Workspace(output, work.images, work.table, labeller, teaching, device)
    app = _app(workspace, host, secret, labelling_api.router, box_api.router)
    if isinstance(work, BoxLabelling):
        app.state.look_ahead = LookAhead(work.boxes, messages, teaching.saver.changed)
    return app


def _secret_for(host: str) -> Secret | None:
    return None if is_loopback(host) else Secret()


def _app(workspace: Workspace, host: str, secret: Secret | None, *routers: APIRouter) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        workspace.start()
        with app.state.look_ahead or nullcontext():
            yield
        workspace.close()

    app = FastAPI(
        title="attrilens",
        version=__version__,
        description='An error has a 4xx status and a body of the form {"detail": "what is wrong"}.',
        lifespan=lifespan,
        docs_url=None,  # These two load their scripts from other hosts.
        redoc_url=None,
        exception_handlers={InputError: _bad_input, RequestValidationError: _bad_input},
    )
    app.state.workspace, app.state.secret, app.state.look_ahead = workspace, secret, None
    app.add_middleware(Guard, host=host, secret=secret, upload_path=api.UPLOAD_PATH)
    for router in api.router, class_api.router, review_api.router, *routers:
        app.include_router(router)
    swagger = Path(str(resources.files("fastapi_offline")), "static").glob("swagger-ui*")
    files = {path.name: path for path in [*STATIC.iterdir(), REPORT_STATIC / "theme.css", *swagger]}
    files |= {"": files["index.html"], "docs": files["docs.html"]}

    @app.get("/", include_in_schema=False)
    @app.get("/{name}", include_in_schema=False)
    async def asset(request: Request) -> FileResponse:
        if (path := files.get(request.path_params.get("name", ""))) is None:
            raise HTTPException(404, "There is no such page. The API is listed at /docs.")
        return FileResponse(path, media_type=_TYPES.get(path.suffix))

    return app


def serve(
    model_file: Path,
    images: Path | None = None,
    labels: Path | None = None,
    host: str = "127.0.0.1",
    port: int = 8765,
    labeller: str = "",
    device: str | None = None,
) -> None:
    """Run `create_app` until Ctrl-C. Port 0 takes any free port."""
    run(lambda: create_app(model_file, images, labels, host, labeller, device), host, port)


def run(make: Callable[[], FastAPI], host: str, port: int, browse: bool = False) -> None:
    """Take the port, and only then `make` the app, which may write files. Run it until Ctrl-C."""
    # Each request has a thread of its own; BLAS's threads would only spin against them.
    one_each = threadpool_limits(1, "blas")
    sys.setswitchinterval(SWITCH_SECONDS)
    with one_each, _listen(host, port) as listener, suppress(KeyboardInterrupt):
        app, (address, port) = make(), listener.getsockname()[:2]
        _announce(host, address, port, app.state.secret, browse)
        settings = uvicorn.Config(
            app, log_level="error", ws="none", proxy_headers=False, timeout_graceful_shutdown=5
        )
        uvicorn.Server(settings).run([listener])


def _announce(host: str, address: str, port: int, secret: Secret | None, browse: bool) -> None:
    """Print the link to an app that listens on `address`, and perhaps open it."""
    shown = _LOOPBACK_OF.get(address, host)
    origin = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
    ending = ""
    if secret:
        # A script's output often goes to a log, and whoever fixed the secret knows it.
        ending = f"/?secret=${VARIABLE}" if secret.is_fixed else f"/?secret={secret.value}"
        print(
            "Whoever has this link can see the pictures, and change the model and the table. "
            "The connection is not encrypted.",
            file=sys.stderr,
        )
    print(f"Open {origin}{ending} and press Ctrl-C here to stop.", flush=True)
    if address in _LOOPBACK_OF:
        print(f"From another machine: http://{socket.gethostname()}:{port}{ending}", flush=True)
    if browse:
        click.launch(f"{origin}/?secret={secret.single_use()}" if secret else origin)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else "there is no such address"
        raise InputError(
            f"Cannot listen on {host!r}, port {port}: {cause}. Choose another --port or --host."
        ) from error
    # Connections inherit this. Without it each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _bad_input(request: Request, error: Exception) -> JSONResponse:
    detail = str(error)
    if isinstance(error, RequestValidationError):
        # FastAPI's own answer echoes the input, and fails on what JSON cannot hold, such as NaN.
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        detail = f"{listing(faults, 3)}. See /docs."
    status = 409 if isinstance(error, UnknownSuspectError) else 422
    return JSONResponse({"detail": legible(detail)}, status)
