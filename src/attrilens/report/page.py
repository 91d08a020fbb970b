"""A summary put into the templates."""

import base64
import hashlib
import html
import os
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from attrilens.dataset.texts import rounded_numeral
from attrilens.files import atomic, refuse_overwrite
from attrilens.images.picture import picture_files
from attrilens.report import charts
from attrilens.report.comparison_summary import ComparisonSummary
from attrilens.report.results import Results
from attrilens.report.summary import Summary, summarise
from attrilens.scoring import trust
from attrilens.version import __version__

STATIC = Path(__file__).parent / "static"


def write_report(
    results: Results, path: str | os.PathLike[str], comparison: ComparisonSummary | None = None
) -> None:
    """Write one HTML file that needs no network. An earlier file stays whole until this one is."""
    refuse_overwrite(path, picture_files(results.pictures))
    page = render(summarise(results), comparison)
    with atomic(path) as file:
        file.write(page.encode())


def notebook_html(results: Results) -> str:
    """The report in a frame, which keeps its styles and script apart from the notebook's."""
    return (
        '<iframe title="attrilens report" sandbox="allow-scripts" '
        'style="width:100%;height:760px;border:0;resize:vertical" '
        f'srcdoc="{html.escape(render(summarise(results)))}"></iframe>'
    )


def render(summary: Summary, comparison: ComparisonSummary | None = None) -> str:
    script = _static("attributes.js", "maps.js")
    page = (
        _templates()
        .get_template("report.html")
        .render(
            s=summary,
            comparison=comparison,
            style=_static("theme.css", "report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    # A file name that is not valid Unicode has no UTF-8 form.
    return page.encode(errors="replace").decode()


def _static(*names: str) -> Markup:
    return Markup("\n".join((STATIC / name).read_text("utf-8") for name in names))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("attrilens.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"charts": charts, "trust": trust, "version": __version__}
    templates.filters |= {
        "numeral": rounded_numeral,
        "percent": lambda value: "\N{EN DASH}" if value is None else f"{100 * value:.1f}",
        "points": lambda value: f"{100 * value:+z.1f}".replace("-", "\N{MINUS SIGN}"),
        "thousands": lambda count: f"{count:,}",
        "counted": lambda count, one, many="": (
            f"{count:,} {one if count == 1 else many or one + 's'}"
        ),
    }
    return templates
