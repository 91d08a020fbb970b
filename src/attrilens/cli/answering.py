"""Commands for looking over a table's answers, and for a team's disagreements."""

from pathlib import Path

import click

from attrilens.cli import options, outputs, tables


@click.command()
@options.table
@click.option("--attribute", metavar="NAME", help="Only the answers for this attribute.")
@click.option("--value", help="Only those with this value of it; ? is 'cannot tell'.")
@click.option("--labeller", metavar="NAME", help="Only this labeller's.")
@options.table_output
def answers(
    table: Path,
    attribute: str | None,
    value: str | None,
    labeller: str | None,
    output: Path | None,
    force: bool,
) -> None:
    """List who answered what, and when."""
    from attrilens.labelling.lists import answers_in
    from attrilens.model.job import start

    with outputs.replacing(output, force, [table]):
        with start(None) as job:
            listed = answers_in(table, attribute, value, labeller, job.progress)
        tables.emit(listed, output, force, ["key", "attribute", "value", "labeller", "time"])


@click.command()
@click.argument("paths", metavar="TABLE...", nargs=-1, required=True, type=options.PATH)
@click.option("--disagreements", is_flag=True, help="List the cells that people disagree on.")
@options.table_output
def agreement(
    paths: tuple[Path, ...], disagreements: bool, output: Path | None, force: bool
) -> None:
    """Show how well the labellers agree.

    Of several tables, each counts as one labeller.
    """
    from attrilens.labelling.lists import agreement_in
    from attrilens.model.job import start

    with outputs.replacing(output, force, paths):
        with start(None) as job:
            figures, disputes = agreement_in(paths, job.progress)
        if disagreements:
            tables.emit(disputes, output, force, ["key", "attribute", "votes"])
            return
        tables.emit(figures, output, force)
    if figures.empty:
        click.echo("No picture has been answered by two labellers yet.", err=True)
    elif len(disputes):
        click.echo(f"Add --disagreements to list the {len(disputes):,} cells in dispute.", err=True)


@click.command()
@options.table
@click.argument("listed", metavar="LIST", type=options.PATH)
@click.option("--labeller", default="", metavar="NAME", help="The name to record with each.")
def correct(table: Path, listed: Path, labeller: str) -> None:
    """Write the values of a list of answers to the table.

    LIST is from 'answers' or 'agreement --disagreements', with the rows to change or settle.
    """
    from attrilens.labelling.lists import correct_from
    from attrilens.model.job import start

    with start(None) as job:
        count = correct_from(table, listed, labeller, job.progress)
    click.echo(f"Corrected or settled {count:,} cells of {table}.", err=True)
