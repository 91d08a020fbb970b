"""The objects in one picture, as the API gives them."""

import pandas as pd

from attrilens.core.progress import silent
from attrilens.errors import InputError
from attrilens.images.decode import upright_size
from attrilens.images.picture import Picture
from attrilens.model import finding
from attrilens.model.annotations import decoded_answers
from attrilens.model.job import Job
from attrilens.model.predictions import rounded
from attrilens.storage.contents import ModelContents
from attrilens.web import messages as m

# The picture may be an upload, of which nothing is kept on the disk.
_JOB = Job(silent, cache=False)


def scene_of(
    model: ModelContents, key: str, content: bytes, threshold: float | None, describe: bool
) -> m.Scene:
    """The objects in the picture with the id `key`; with `describe`, their attributes too."""
    finder = finding.finder_of(model)
    finder.tokeniser.start()
    try:
        detections = finder.find(content, threshold)
    except InputError as error:
        raise InputError(f"The picture cannot be used: {error}.") from error
    found = finding.named(model, [Picture(content)], pd.DataFrame({"image": [key]}), {}, detections)
    if describe or model.classes.added:
        found = finding.described(model, found, _JOB)
    objects = [
        m.FoundObject(box=box, name=found.class_names[label], score=score)
        for box, label, score in zip(
            found.objects.boxes.astype(int).tolist(),
            found.objects.classes.tolist(),
            rounded(found.objects.scores).tolist(),
            strict=True,
        )
    ]
    if describe and (predictions := found.predictions):
        answers = decoded_answers(model, predictions, sure=None)
        for place, each in enumerate(objects):
            each.unfamiliar, each.attributes = bool(predictions.unfamiliar[place]), answers[place]
    (counts,) = found.objects.counts(1, len(found.class_names)).tolist()
    width, height = upright_size(Picture(content))
    return m.Scene(
        picture=key,
        width=width,
        height=height,
        counts=dict(zip(found.class_names, counts, strict=True)),
        objects=objects,
    )
