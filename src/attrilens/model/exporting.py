"""A model as an ONNX file that answers as `predict` or `find` would with some options."""

import hashlib
import json
import os
from pathlib import Path

import msgspec

from attrilens.errors import InputError
from attrilens.export.onnx_file import onnx_model
from attrilens.export.outputs import Form
from attrilens.files import atomic
from attrilens.model.job import Job
from attrilens.model.predictions import sure_cuts
from attrilens.model.recall import Recall, with_recall
from attrilens.storage import layout
from attrilens.storage.contents import ModelContents


def export(
    model: ModelContents,
    path: str | os.PathLike[str] | None,
    job: Job,
    *,
    portable: bool,
    batch: bool,
    sure: float | None,
    recall: Recall,
) -> bytes:
    """The file's content, which is written to `path` too if there is one."""
    if path is not None and Path(path).suffix.lower() != ".onnx":
        raise InputError(f"An exported file's name must end in .onnx, and {path} does not.")
    if model.finder and (batch or sure is not None or recall):
        raise InputError(
            "A model that finds objects is exported as find answers: for one picture, and "
            "without sure or recall. Leave those out, or train it without --find."
        )
    form = Form(portable, batch, None if sure is None else sure_cuts(model, sure))
    answering, facts = with_recall(model, recall, job), {"training": training_checksum(model)}
    if sure is not None:
        facts["sure"] = f"{sure:g}"
    if recall:
        facts["recall"] = json.dumps({name: float(share) for name, share in recall.items()})
    content = onnx_model(answering, job.progress, form, **facts)
    if path is not None:
        with atomic(path) as file:
            file.write(content)
    return content


def training_checksum(model: ModelContents) -> str:
    """A SHA-256 of what training made. Adding or removing a class leaves it as it is."""
    header, arrays = layout.encode(model.with_classes(added={}, removed=(), superseded={}))
    digest = hashlib.sha256(msgspec.json.encode(header))
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()
