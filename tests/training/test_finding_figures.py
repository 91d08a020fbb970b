from dataclasses import replace

import numpy as np
import pytest

from attrilens.core.progress import silent
from attrilens.dataset.scenes import scenes_of
from attrilens.model.inputs import load_labelled, trained_on
from attrilens.model.job import Job
from attrilens.training import finding_figures
from attrilens.training.finding import FinderFit
from tests.finding_fixtures import tray_model, trays

JOB = Job(silent)


@pytest.fixture(scope="module")
def labelled():
    return load_labelled(tray_model().contents, trays() / "train.csv", None, None, JOB)


def record_of(dataset, batch, held_out):
    """The figures of a finder that finds the very boxes of the table."""
    model, scenes = tray_model().contents, scenes_of(dataset)
    fit = FinderFit(model.finder, held_out, scenes.objects, {})
    rows = np.ones(len(batch), bool)
    return finding_figures.with_finding_figures(
        model, dataset, scenes, fit, rows, batch, JOB
    ).record


def test_training_keeps_the_figures_of_the_held_out_pictures():
    summary = tray_model().summary
    assert 2 <= summary["finding"]["pictures"] < 7
    assert 0 < summary["finding"]["map50"] <= 1
    assert "found_objects" not in summary  # Too few pictures.


def test_found_objects_are_described_by_a_model_that_has_not_seen_them(labelled, monkeypatch):
    monkeypatch.setattr(finding_figures, "FEWEST_GROUPS", 5)
    monkeypatch.setattr("attrilens.training.measuring.FEWEST_GROUPS", 5)
    dataset, batch = labelled
    scenes, held_out = scenes_of(dataset), np.arange(7)
    rows = scenes.rows[np.isin(scenes.objects.pictures, held_out)]
    # The held-out beetles alone have the first colour, so only a model that saw them could say so.
    Y, colour = dataset.Y.copy(), dataset.schema.spans[0]
    Y[Y[:, colour.start] == 1, colour] = np.nan
    Y[rows, colour] = np.arange(colour.stop - colour.start) == 0
    fit_model, taught, models = finding_figures.fit_model, [], []

    def noting(dataset, *more):
        taught.extend(picture.source for picture in dataset.pictures)
        models.append(fit_model(dataset, *more))
        return models[0]

    monkeypatch.setattr(finding_figures, "fit_model", noting)
    record = record_of(replace(dataset, Y=Y), batch, held_out)
    assert (record.finding.map50, record.finding.objects) == (1, len(rows))
    assert not {dataset.pictures[row].source for row in rows} & set(taught)
    described = record.found_objects
    near_copies = trained_on(models[0], batch.take(rows)).sum()
    assert (described.rows, described.class_accuracy) == (len(rows) - near_copies, 1)
    assert described.named[0].accuracy == 0


def test_labels_that_a_model_picked_are_not_measured_on(labelled, monkeypatch):
    monkeypatch.setattr(finding_figures, "FEWEST_GROUPS", 5)
    dataset, batch = labelled
    validation = dataset.answered.copy()
    validation[:, 0] = False
    record = record_of(replace(dataset, validation=validation), batch, np.arange(7))
    known = {row.attribute: row.known for row in record.found_objects.attributes}
    assert known[dataset.schema.columns[0]] == 0
    assert known[dataset.schema.columns[-1]] == record.found_objects.rows > 10
