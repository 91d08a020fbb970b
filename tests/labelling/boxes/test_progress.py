from types import SimpleNamespace

import numpy as np
import pytest

from attrilens.dataset.events import Boxing
from attrilens.labelling.boxes.progress import progress_of


def judged(*rights, each=12):
    """So many pictures of ten objects for each count of right proposals, after two by hand."""
    proposed = [Boxing(objects=10, proposed=10, right=right) for right in np.repeat(rights, each)]
    return [Boxing(objects=10)] * 2 + proposed


@pytest.mark.parametrize(
    ("boxings", "rarest", "left", "verdict", "agreement"),
    [
        (judged(), 100, 9, "more", None),
        (judged(9, 9, each=11), 100, 9, "more", 0.9),
        (judged(8, 9), 100, 9, "more", 0.9),
        (judged(9, 9), 99, 9, "more", 0.9),
        (judged(10, 10), 20, 9, "enough", 1),
        (judged(10, 10), 19, 9, "more", 1),
        (judged(9, 9), 100, 9, "enough", 0.9),
        (judged(4, 4), 100, 9, "weak", 0.4),
        (judged(8, 9), 100, 0, "finished", 0.9),
    ],
)
def test_the_verdict_waits_for_steady_proposals_and_every_class(
    boxings, rarest, left, verdict, agreement
):
    objects = SimpleNamespace(classes=np.repeat([0, 1], [200, rarest]))
    scenes = SimpleNamespace(class_names=("common", "rare"), objects=objects)
    progress = progress_of(SimpleNamespace(by_path={}, scenes=scenes), boxings, left)
    assert (progress.verdict, progress.agreement) == (verdict, agreement)
    assert ("rare" in progress.advice) == (rarest in (19, 99))
