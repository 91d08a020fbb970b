"""The columns that attrilens keeps in a user's table, and why each is not an attribute."""

from attrilens.dataset.texts import fold

MARKS = "model_labelled"
CONFIDENCE = "model_confidence"
CHECKED = "row_checked"
UNMARKED = "marks_were_lost"
RANDOM_ORDER = "random_order"
STAMP = "attrilens_row"
OURS = {
    MARKS: "it describes model-labelled cells",
    CONFIDENCE: "it describes model-labelled cells",
    CHECKED: "it describes model-labelled cells",
    UNMARKED: "it describes model-labelled cells",
    RANDOM_ORDER: "it records the rows that were drawn at random",
    STAMP: "it ties the rows to their log",
}


def own_name(header: str) -> str | None:
    """The one of `OURS` that a header is, even if it has been tidied to ``Model Labelled``."""
    name = fold(header).replace(" ", "_").replace("-", "_")
    return name if name in OURS else None
