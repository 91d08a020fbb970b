"""The commands that run the app."""

import sys
from pathlib import Path
from typing import Any

import click

from attrilens.cli import options
from attrilens.errors import require

_host = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="0.0.0.0 shares the app with those who have its link.",
)
_labeller = click.option(
    "--labeller", default="", metavar="NAME", help="The name to record with each answer."
)
_port = click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True)


@click.command()
@options.table
@options.images
@options.schema
@click.option("--find", is_flag=True, help="Draw boxes, and learn to find the objects.")
@options.words
@options.backbone
@options.device
@click.option(
    "-o", "--output", type=options.PATH, metavar="MODEL", help="Default: TABLE's name, .attrilens."
)
@_labeller
@_host
@_port
@click.option("--no-browser", is_flag=True, help="Only print the app's address.")
def label(port: int, no_browser: bool, **how: Any) -> None:
    """Label pictures in the app, and get a model.

    TABLE is made if it is not there.
    """
    _require_web()
    from attrilens.web.server import create_labelling_app, run

    browse = sys.stdout.isatty() and not no_browser
    run(lambda: create_labelling_app(**how), how["host"], port, browse)


@click.command()
@options.model
@click.option("--images", type=options.PATH, metavar="DIR", help="A folder to browse and search.")
@click.option("--labels", type=options.PATH, metavar="TABLE", help="A table to audit.")
@options.device
@_labeller
@_host
@_port
def serve(model_file: Path, **how: Any) -> None:
    """Open the model in a local web app."""
    _require_web()
    from attrilens.web import serve

    serve(model_file, **how)


def _require_web() -> None:
    for module in ("fastapi", "fastapi_offline", "uvicorn"):
        require(module, "The app", "attrilens with the 'web' extra")
