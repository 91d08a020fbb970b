"""Results as text for a terminal. Users' names are never read as markup or control codes."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from attrilens.dataset.texts import rounded_numeral
from attrilens.errors import listing
from attrilens.model.terminal import printable

if TYPE_CHECKING:
    from attrilens.model.explanation import Explanation

HEADLINES = {
    "mean_auc": "Mean attribute AUC",
    "mean_ap": "Mean average precision",
    "macro_f1": "Macro F1",
    "calibration_error": "Calibration error",
    "class_accuracy": "Class accuracy",
    "per_class_accuracy": "Mean per-class accuracy",
    "seen_accuracy": "  on trained classes",
    "unseen_accuracy": "  on added classes",
    "harmonic_mean": "  their harmonic mean",
    "map50": "mAP at IoU 0.5",
    "map50_95": "mAP from 0.5 to 0.95",
}
FIGURES = {"auc": "AUC", "ap": "AP", "precision": "precision", "recall": "recall"}
RATES = {"precision": "Precision", "recall": "Recall"}


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def grid(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = ()
) -> None:
    """Print rows under a header, with the columns at `right` aligned that way."""
    table = Table(box=None, header_style="dim", show_header=any(header), padding=(0, 0, 0, 2))
    for i, name in enumerate(header):
        side: Any = "right" if i in right else "left"
        table.add_column(Text(printable(name)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def per_cent(value: float | None) -> str:
    return "" if value is None or value != value else f"{100 * value:.1f}"


def show_scores(
    title: str, scores: dict[str, Any], each: bool = False, guessed: Sequence[str] = ()
) -> None:
    """Print headline figures; and `each` attribute's, or else the names of the weakest."""
    judged, named = [row for row in scores["attributes"] if not row["note"]], scores.get("named")
    if each and judged:
        rows = (
            [r["attribute"], r["positives"], *(per_cent(r[f]) for f in FIGURES)] for r in judged
        )
        grid(["attribute", "positives", *FIGURES.values()], rows, range(1, 6))
        say()
    say(title, "bold")
    if named:
        shares = (
            [r["attribute"], f"{per_cent(r['accuracy'])}%", f"{per_cent(r['commonest'])}%"]
            for r in named
        )
        grid(["attribute", "right", "by always giving the commonest value"], shares, [1])
        for row in (row for row in named if row.get("kappa") is not None):
            say(
                f"  {row['attribute']} is off by {row['mean_error']:.2f} on average. Its quadratic "
                f"kappa is {per_cent(row['kappa'])}%."
            )
        say()
    for row in scores.get("numbers", ()):
        say(f"  {number_in_words(row)}")
    if figures := _with_intervals(scores, HEADLINES):
        grid(["", "", "95% interval"], figures, [1])
    elif not scores.get("numbers"):
        say("  There is too little here to measure.")
    if sure := scores.get("sure"):
        right = (
            f"; {per_cent(sure['accuracy'])}% of those answers are right"
            if sure["answered"]
            else ""
        )
        say(
            f"  At {100 * sure['level']:g}% sure, it answers "
            f"{per_cent(sure['answered'])}% of the cells{right}. "
            f"{per_cent(sure['pictures'])}% of the pictures need no check."
        )
    values = tuple(f"{row['attribute']}=" for row in named or ())
    judged = [row for row in judged if not row["attribute"].startswith(values)]
    weak = sorted((row for row in judged if row["auc"] < 0.8), key=lambda row: row["auc"])
    if weak and not each:
        names = listing(f"{row['attribute']} ({per_cent(row['auc'])})" for row in weak)
        say(f"  Weakest, by AUC: {names}")
    if seldom := _seldom_found(scores):
        say(f"  Seldom found: {listing(seldom, 12)}. More examples of these should help most.")
    unjudged: dict[str, list[str]] = {}
    for row in scores["attributes"]:
        note = "guessed from its name" if row["attribute"] in guessed else row["note"]
        unjudged.setdefault(note, []).append(row["attribute"])
    for note, left_out in unjudged.items():
        if note not in ("", "a number"):
            say(f"  Left out of the means, {note}: {listing(left_out, 12)}")


def _with_intervals(scores: dict[str, Any], titles: dict[str, str]) -> list[tuple[str, str, str]]:
    """The title, value and interval of each share that was measured."""
    ranges = {k: " to ".join(map(per_cent, v)) for k, v in scores.get("intervals", {}).items()}
    return [
        (title, f"{per_cent(scores[key])}%", ranges.get(key, "too few images"))
        for key, title in titles.items()
        if scores.get(key) is not None
    ]


def show_finding(scores: dict[str, Any], held_out: bool = False) -> None:
    """Print how well objects are found, counted and then described, if `scores` tell that.

    The thresholds were chosen to make the counts of the `held_out` pictures unbiased.
    """
    if not (finding := scores.get("finding")):
        return
    shares = {"ap50": "AP at 0.5", "ap50_95": "0.5 to 0.95"} | {name: name for name in RATES}
    counts = {"count_error": "count error"} | ({} if held_out else {"count_bias": "count bias"})
    pictures = f"{finding['pictures']:,} {'held-out ' * held_out}picture"
    say()
    say(f"Finding the objects in {pictures}{'s' * (finding['pictures'] != 1)}", "bold")
    if len(finding["classes"]) > 1:
        rows = (
            [row["name"], f"{row['objects']:,}", f"{row['found']:,}"]
            + [per_cent(row[key]) for key in shares]
            + [_count(key, row[key]) for key in counts]
            for row in finding["classes"]
        )
        grid(["class", "labelled", "found", *shares.values(), *counts.values()], rows, range(1, 9))
        say()
    figures = _with_intervals(finding, HEADLINES | RATES)
    for key, title in counts.items():
        ends = " to ".join(_count(key, end) for end in finding["intervals"].get(key, ()))
        value = _count(key, finding[key])
        figures.append((f"{title.capitalize()}, per picture", value, ends or "too few images"))
    grid(["", "", "95% interval"], figures, [1])
    say(f"  It finds {finding['found']:,} objects where {finding['objects']:,} are labelled.")
    if held_out:
        say("  The thresholds were chosen here, so other pictures' counts may be further off.")
    if described := scores.get("found_objects"):
        say()
        show_scores(
            f"Describing {described['rows']:,} of the objects as they were found", described
        )


def _count(key: str, value: float) -> str:
    return f"{value:+z.2f}" if key == "count_bias" else f"{value:.2f}"


def _seldom_found(scores: dict[str, Any]) -> list[str]:
    """The classes and values that under half of their rows get, the commonest first."""
    rows = [
        (row["known"], row["recall"], f"class {row['name']}") for row in scores.get("classes", ())
    ]
    rows += [
        (r["positives"], r["recall"], r["attribute"]) for r in scores["attributes"] if not r["note"]
    ]
    seldom = sorted((row for row in rows if row[1] < 0.5), key=lambda row: -row[0])
    return [f"{name} ({round(recall * count):,} of {count:,})" for count, recall, name in seldom]


def number_in_words(figures: dict[str, Any]) -> str:
    error, usual = (rounded_numeral(figures[name]) for name in ("mean_error", "usual_error"))
    text = f"{figures['attribute']} is off by {error} on average, and the median by {usual}."
    if figures["coverage"] is None:
        return text
    width = rounded_numeral(figures["width"])
    return f"{text} Its intervals are {width} wide, and hold {per_cent(figures['coverage'])}%."


def show_comparison(title: str, comparison: dict[str, Any]) -> None:
    """Print the paired differences: each column's in average precision, each number's in mean
    error, and then the headline's.
    """
    from attrilens.report.comparison_summary import outcome_of

    def cells(name: str, row: dict[str, Any]) -> list[str]:
        is_number = row["figure"] == "mean_error"
        size = rounded_numeral if is_number else per_cent
        gap = rounded_numeral if is_number else lambda share: f"{100 * share:+.1f}"
        ends = "" if row["low"] is None else f"{gap(row['low'])} to {gap(row['high'])}"
        clear = "" if outcome_of(row) == "unclear" else "clear"
        return [name, size(row["this"]), size(row["other"]), gap(row["difference"]), ends, clear]

    figures, header = comparison["figures"], ["this", "other", "difference", "95% interval", ""]
    for figure, heading in ("ap", "average precision"), ("mean_error", "mean error"):
        if each := [cells(row["attribute"], row) for row in figures if row["figure"] == figure]:
            grid([heading, *header], each, [1, 2, 3])
            say()
    say(title, "bold")
    if headline := [cells(HEADLINES[r["figure"]], r) for r in figures if not r["attribute"]]:
        grid(["", *header], headline, [1, 2, 3])
    right = comparison["right_only_in"]
    say(f"  {right['this']:,} answers are right only in this, and {right['other']:,} in the other.")
    for note in comparison["notes"]:
        say(f"  {note}")


def show_training(summary: dict[str, Any], output: Path) -> None:
    """Print how each column was read, and how good the model is."""
    readings: dict[str, list[str]] = {}
    for name, how in summary["readings"]:
        readings.setdefault(how, []).append(name)
    say("Columns", "bold")
    grid(["", ""], ((listing(names, 400), how) for how, names in readings.items()))
    if summary["per_class_attributes"]:
        say("  Each row took its attributes from its class's signature.")
    say()
    title = "On held-out rows, which the model was not fitted to"
    show_scores(title, summary["validation"], guessed=summary.get("guessed", ()))
    show_finding(summary, held_out=True)
    if "across_classes" in summary:
        say()
        show_scores("On held-out classes (class-disjoint folds)", summary["across_classes"])
    say()
    how = "" if summary["method"] == "auto" else f" by the method {summary['method']}"
    size = f", with {summary['n_components']:,} components" if summary["method"] == "paper" else ""
    say(f"Saved {output}, trained on {summary['rows']:,} rows{how}{size}.")


def show_explanation(why: Explanation, most: int = 5) -> None:
    if why.unfamiliar:
        say(repr(why))
        return
    table = why.attributes
    for name, answers in why.numbers.items():
        low, estimate, high = map(rounded_numeral, answers)
        say(f"{name}: {estimate}, and nine times in ten from {low} to {high}")
    if why.predicted is None or why.runner_up is None:
        say(f"{why.predicted or 'No class'}: there is no other class to compare with.", "bold")
        grid(
            ["", ""],
            (
                (why.phrase(n, True), f"{per_cent(p)}%")
                for n, p in table[table.present].to_numpy()[:, :2]
            ),
            [1],
        )
        return
    chance = {name: f"{name} ({per_cent(p)}%)" for name, p in why.classes.items()}
    say(f"{chance[why.predicted]} rather than {chance.get(why.runner_up, why.runner_up)}", "bold")
    chosen = (table.index < most) | (table.index >= len(table) - most + 2) | table.corrected
    shown = table[chosen & (table.contribution.abs() >= 0.01)]
    parts = [
        (
            why.phrase(name, present),
            "corrected"
            if fixed
            else ""
            if name in why.numbers
            else f"{per_cent(p if present else 1 - p)}%",
            part,
        )
        for name, p, present, fixed, part in shown.to_numpy()
    ]
    parts.append(("the other attributes", "", table.contribution.sum() - shown.contribution.sum()))
    parts.append(("not through named attributes", "", why.other))
    bar = "▇" if "utf" in (sys.stdout.encoding or "").lower() else "#"
    longest = max(abs(part) for *_, part in parts) or 1
    rows: list[Sequence[object]] = [
        (
            name,
            sure,
            f"{part:+.2f}",
            Text(bar * round(20 * abs(part) / longest), "green" if part > 0 else "red"),
        )
        for name, sure, part in parts
    ]
    grid(["", "sure", "log-odds", ""], [*rows, ("in all", "", f"{why.margin:+.2f}", "")], [1, 2])
    if why.missing:
        say(f"Usual for {why.predicted}, but missing: {listing(why.missing)}")
    if why.unexpected:
        say(f"Present, but rare for {why.predicted}: {listing(why.unexpected)}")


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
