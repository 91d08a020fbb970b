"""The command line: parse, call, print. Each command imports what it needs only when it runs."""

import errno
import io
import os
import sys
from typing import Any

import click

from attrilens.cli import answering, apps, asking, classes, demo, finding, learning, measuring
from attrilens.errors import InputError
from attrilens.version import __version__


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in sys.stdout, sys.stderr:
            # A redirected stream may have a narrow encoding, as on Windows.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except KeyboardInterrupt:
            ctx.exit(130)
        except (InputError, OSError, MemoryError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                # Python flushes once more on its way out, which must not fail aloud.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                ctx.exit(141)
            from attrilens.model.terminal import printable

            cause = "There is not enough memory." if isinstance(error, MemoryError) else error
            raise click.ClickException(printable(cause)) from error


@click.group(
    cls=_Commands,
    commands=[
        *(demo.demo, apps.label, learning.next_rows, learning.train, asking.predict),
        *(answering.answers, answering.agreement, answering.correct),
        *(finding.find, measuring.evaluate, measuring.score),
        *(asking.explain, asking.search, asking.odd, learning.audit, learning.schema),
        *(classes.add_class, classes.list_classes, classes.rename_class),
        *(classes.remove_class, classes.adapt),
        *(asking.embed, asking.export, apps.serve),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="attrilens")
def main() -> None:
    """Recognise images by named attributes. Start with 'attrilens demo'."""
