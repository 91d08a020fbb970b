"""Boxing BCCD with proposals: the work that it takes to reach a mAP, beside drawing every box."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import attrilens
from attrilens.core.finding.boxes import centres, iou
from attrilens.core.finding.detections import Detections
from attrilens.core.progress import silent
from attrilens.dataset.scenes import Scenes
from attrilens.images.finder import Finder
from attrilens.labelling.boxes.boxer import Boxer
from attrilens.labelling.boxes.scene import BoxedObject, Scene, corners_of
from attrilens.model.job import Job
from attrilens.scoring.matching import match_boxes
from attrilens.training.finding import fit_finder
from benchmarks.detr_scenes import bccd, mean_average_precisions
from benchmarks.harness import figures

TARGET = 0.85
ACCEPTED_IOU = 0.7
"""The labeller mends a box that overlaps the true one less."""
# The finder is trained at these counts of pictures, which is less often than in the app.
TRAINED_AT = 2, 5, 10, 20, 40, 80, 160
MEASURED_FROM, BY_HAND_FROM = 10, 20
WORK = "drawn", "mended", "clicked", "deleted", "accepted"


def run() -> Iterator[dict[str, str]]:
    pool, test = bccd("trainval"), bccd("test")
    yield from with_proposals(pool, test)
    yield from by_hand(pool, test)


def with_proposals(pool: Scenes, test: Scenes) -> Iterator[dict[str, str]]:
    """A labeller who knows the published boxes goes through the pictures that the app picks."""
    names = [picture.source.name for picture in pool.pictures]
    truths = dict(zip(names, pool.objects.by_picture(len(names)), strict=True))
    tally = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for picture in pool.pictures:
            shutil.copy(picture.source, folder)
        schema = {"class": list(pool.class_names)}
        work = attrilens.label(Path(folder, "boxes.csv"), schema=schema, find=True, progress=silent)
        boxer = work.boxes
        boxer.trainer.growth = 1000  # It never trains of its own accord after the first time.
        for count in range(1, TRAINED_AT[-1] + 1):
            scene = boxer.ask()
            boxer.answer(scene, _mended(boxer, scene, truths[scene.image], pool.class_names, tally))
            if count in TRAINED_AT:
                boxer.trainer.train(boxer.pictures().scenes, silent, exactly=True)
            if count in TRAINED_AT and count >= MEASURED_FROM:
                score = _score(boxer.trainer.finder, test)
                progress = boxer.progress()
                verdict = f"{progress.verdict}, {progress.agreement:.0%}"
                yield _row("proposed", count, tally, score, verdict)
                if score >= TARGET:
                    return


def by_hand(pool: Scenes, test: Scenes) -> Iterator[dict[str, str]]:
    """Every box of random pictures is drawn, and a finder is trained anew on them."""
    order = np.random.default_rng(0).permutation(len(pool.pictures))
    objects = pool.objects.by_picture(len(order))
    for count in (count for count in TRAINED_AT if count >= BY_HAND_FROM):
        drawn = Detections.joined([objects[p].in_picture(i) for i, p in enumerate(order[:count])])
        pictures = [pool.pictures[place] for place in order[:count]]
        scenes = Scenes(pictures, drawn, pool.class_names, np.arange(len(drawn)))
        score = _score(fit_finder(scenes, Job(silent)).finder, test)
        yield _row("all drawn", count, Counter(drawn=len(drawn)), score)
        if score >= TARGET:
            return


def _mended(
    boxer: Boxer, scene: Scene, truth: Detections, names: tuple[str, ...], tally: Counter[str]
) -> list[BoxedObject]:
    """The labeller's answer. An object without a proposal gets a click, or failing that a box."""
    count = len(scene.objects)
    scores = np.array([each.score for each in scene.objects], float)
    proposed = Detections(np.zeros(count, int), corners_of(scene.objects), 0 * scores, scores)
    matches = match_boxes(truth.in_picture(0), proposed).tolist()
    tally["deleted"] += matches.count(-1)
    answer = []
    for place, (box, class_) in enumerate(zip(truth.boxes, truth.classes, strict=True)):
        wanted = BoxedObject(tuple(box), names[class_])
        if place in matches:
            offered, outcomes = scene.objects[matches.index(place)], ("accepted", "mended")
        else:
            offered, outcomes = boxer.box_at(scene, *centres(box)), ("clicked", "drawn")
        fits = offered and iou(corners_of([offered]), box[None]).item() >= ACCEPTED_IOU
        tally[outcomes[0] if fits and offered.label == wanted.label else outcomes[1]] += 1
        answer.append(replace(wanted, box=offered.box) if fits else wanted)
    return answer


def _score(finder: Finder, test: Scenes) -> float:
    found = [
        finder.find(picture.source.read_bytes(), 0.01).in_picture(place)
        for place, picture in enumerate(test.pictures)
    ]
    return mean_average_precisions(test, Detections.joined(found))[0]


def _row(
    way: str, pictures: int, tally: Counter[str], score: float, verdict: str = ""
) -> dict[str, str]:
    counts = {name: f"{tally[name]:,}" for name in WORK}
    facts = {"mAP at 0.5": figures(score), "verdict, agreement": verdict}
    return {"boxes": way, "pictures": str(pictures)} | counts | facts
