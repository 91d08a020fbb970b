"""DETR with a ResNet-50: as published on a-Pascal, and fine-tuned on BCCD for some minutes.

The minutes are those of two cores. With a GPU, the steps that fit in them run there. Without one,
all this takes about 40 minutes.
"""

from collections.abc import Iterator

from attrilens.dataset.scenes import Scenes
from benchmarks.detr_peers import (
    Detr,
    Recipe,
    as_published,
    fine_tuned,
    seconds_a_picture,
    seconds_a_step,
)
from benchmarks.detr_scenes import apascal_test, bccd, mean_average_precisions
from benchmarks.harness import figures

MINUTES = 3, 15
# The rate is its authors'. The rest buys many steps in few minutes, and has not been tuned.
RECIPE = Recipe(side=360, rate=1e-4, batch=1, frozen_resnet=True)


def run() -> Iterator[dict[str, str]]:
    photos = apascal_test()
    yield _row("a-Pascal", "as published", as_published(photos.class_names), photos)

    train, test = bccd("trainval"), bccd("test")
    steps_a_minute = 60 / seconds_a_step(train, RECIPE)
    for minutes in MINUTES:
        steps = int(minutes * steps_a_minute)
        training = f"{minutes} minutes: {steps} steps, {RECIPE}"
        yield _row("BCCD", training, fine_tuned(train, RECIPE, steps), test)


def _row(data: str, training: str, detr: Detr, test: Scenes) -> dict[str, str]:
    detections = detr.find(test.pictures)
    return {
        "data": data,
        "training": training,
        "mAP at 0.5 / 0.5 to 0.95": figures(*mean_average_precisions(test, detections)),
        "seconds a picture": f"{seconds_a_picture(detr, test.pictures):.2f}",
    }
