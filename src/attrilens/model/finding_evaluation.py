"""A finder measured on the whole pictures of a labelled table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from attrilens.core.finding.detections import Detections
from attrilens.core.finding.suppression import WEAKEST
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.scenes import ANY_OBJECT, Scenes, scene_groups
from attrilens.dataset.schema import Names
from attrilens.errors import listing
from attrilens.model.finding import FoundObjects, described, locate
from attrilens.model.job import Job
from attrilens.model.predictions import gathered
from attrilens.model.scored import beside_labels
from attrilens.report.results import FindingResults
from attrilens.scoring.detection import scored_objects
from attrilens.scoring.matching import match_boxes
from attrilens.scoring.metrics import ScoredRows
from attrilens.storage.contents import ModelContents


def evaluate_finding(
    model: ModelContents, dataset: Dataset, scenes: Scenes, classes: Names, job: Job
) -> tuple[FindingResults, list[str]]:
    """What `Model.find` gives for the `scenes`, beside their objects; and notes on that."""
    names = scene_names(scenes)
    found = locate(model, scenes.pictures, names, WEAKEST, job)
    kept, weak, notes = found.take(found.kept), found.take(~found.kept), []
    if model.classes.added:
        kept = described(model, kept, job)
        notes.append(
            "An added class names only the objects that reach their threshold, so its average "
            "precision may be higher than is shown."
        )
    wanted = np.ones(len(found.class_names), bool)
    if classes is not None:
        wanted = model.classes.candidates(classes)[model.classes.candidates()]
        kept, weak = (each.take(wanted[each.objects.classes]) for each in (kept, weak))

    objects = Detections.joined([kept.objects, weak.objects])
    labelled, class_names = scenes.objects, found.class_names
    if class_names == (ANY_OBJECT,) or ((dataset.y[scenes.rows] < 0).all() and len(labelled)):
        labelled, objects = (
            replace(each, classes=0 * each.classes) for each in (labelled, objects)
        )
        class_names = (ANY_OBJECT,)
    else:
        sought = [name if wanted[place] else None for place, name in enumerate(class_names)]
        labelled, left_out = _in_classes(dataset, scenes, sought)
        notes += left_out

    readable = np.setdiff1d(np.arange(len(names)), list(found.problems))
    if found.problems:
        notes.append(f"Finding leaves out {len(found.problems):,} pictures that could not be read.")
    groups = scene_groups(dataset, scenes)
    groups = None if groups is None else groups[readable]
    is_kept = np.r_[kept.kept, weak.kept]
    results = FindingResults(
        objects=scored_objects(labelled, objects, is_kept, class_names, readable, groups),
        pictures=scenes.pictures,
        names=names["image"].tolist(),
        rows=rows_as_found(model, dataset, scenes, kept, job, classes),
    )
    return results, notes


def scene_names(scenes: Scenes) -> pd.DataFrame:
    """Each picture's ``image``: its file's name, or else its number."""
    sources = (picture.source for picture in scenes.pictures)
    names = [getattr(source, "name", f"picture {n}") for n, source in enumerate(sources, 1)]
    return pd.DataFrame({"image": pd.array(names, object)})


def rows_as_found(
    model: ModelContents,
    dataset: Dataset,
    scenes: Scenes,
    found: FoundObjects,
    job: Job,
    classes: Names = None,
) -> ScoredRows:
    """The data set's rows, each described in the box that was `found` for it. The others are not
    scored, and nor is any in a model without attributes.
    """
    matches = match_boxes(scenes.objects, found.objects)
    is_described = (matches >= 0) & bool(model.schema.attributes)
    found, rows = found.take(is_described), scenes.rows[matches[is_described]]
    if found.predictions is None:
        found = described(model, found, job)
    assert found.predictions is not None and found.batch is not None
    scored = np.zeros(len(dataset.y), bool)
    scored[rows[found.batch.ok]] = True
    predictions = gathered([found.predictions], rows, len(scored))
    return beside_labels(model, dataset, predictions, scored, classes)[0]


def _in_classes(
    dataset: Dataset, scenes: Scenes, names: list[str | None]
) -> tuple[Detections, list[str]]:
    """The labelled objects, with their classes as places among `names`; those of other classes
    are left out, with a note.
    """
    own_classes, places = dataset.y[scenes.rows], dataset.class_places(names)[scenes.rows]
    strays = (own_classes >= 0) & (places < 0)
    notes = []
    if strays.any():
        absent = (dataset.class_names[c] for c in np.unique(own_classes[strays]))
        notes.append(
            f"Finding leaves out {strays.sum():,} objects of classes that it does not look for: "
            f"{listing(absent)}. Taking one for another class is a false find."
        )
    return replace(scenes.objects, classes=places).take(~strays), notes
