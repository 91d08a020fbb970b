"""One graph from a picture's pixels, at any size, to its probabilities and decisions."""

import json
from datetime import UTC, datetime

from onnx import ModelProto, helper

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.export.outputs import Form, add_outputs, names_of
from attrilens.export.tensors import Program
from attrilens.storage.contents import ModelContents
from attrilens.version import __version__

MOST_PAIRS = 10_000
"""Of an added class and a trained one. Each pair has a row of weights."""
MOST_RIVALS = 500


def onnx_model(
    model: ModelContents, progress: Progress, form: Form | None = None, **facts: str
) -> bytes:
    """The file. Its metadata are the `facts`, the version, the time and the names."""
    _refuse_unfit(model)
    form = form or Form()
    precision = getattr(model.backbone, "precision", None)
    g = Program("int8" if precision == "int8" and not form.portable else "float32")
    pixels = add_outputs(g, model, form, progress)

    metadata = ModelProto(producer_name="attrilens", producer_version=__version__)
    date = datetime.now(UTC).isoformat(timespec="seconds")
    names = json.dumps(names_of(model))
    helper.set_model_props(metadata, facts | {"version": __version__, "date": date, "names": names})
    # Two protocol buffers in a row are read as one.
    return g.serialised("attrilens", [pixels], {}) + bytes(metadata.SerializeToString())


def _refuse_unfit(model: ModelContents) -> None:
    if model.backbone is None:
        raise InputError("This model was trained on features from elsewhere, so it has no graph.")
    if model.backbone.levels:
        raise InputError(
            "An exported model takes 8-bit pixels, and this one was trained on deeper pictures."
        )
    added, trained = len(model.classes.added), len(model.classes.trained)
    if added and (added * trained > MOST_PAIRS or trained > MOST_RIVALS):
        raise InputError(
            f"{added:,} added classes beside {trained:,} trained ones are too many to export. The "
            f"limits are {MOST_RIVALS} trained ones, and {MOST_PAIRS:,} for the product."
        )
