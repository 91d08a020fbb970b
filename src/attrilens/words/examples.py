"""The pictures of a pool that the teacher takes for examples of a class."""

from collections.abc import Sequence

import numpy as np

from attrilens.core.progress import Progress
from attrilens.images.backbones.siglip import LOGIT_SCALE
from attrilens.words.phrases import plain
from attrilens.words.teacher import Sample, text_vectors
from attrilens.words.vocabulary import THINGS

MOST_EXAMPLES = 20
TEMPLATES = ("a photo of a {}", "{}")
# The cosines from which an everyday word, or another class's name, means the same as the words.
SYNONYM, SAME_NAME = 0.935, 0.98
# In log-odds against every other word: what the best picture needs, and how far others may trail.
# They were chosen on the training pictures of a-Pascal and of a shop's catalogue.
CLEAR_LEAD, TRAIL = 2.0, 5.0


def pick_examples(
    sample: Sample, words: str, other_classes: Sequence[str], progress: Progress
) -> np.ndarray:
    """Places in the sample, the likeliest first; none if no picture clearly fits the `words`."""
    names = [words.removeprefix("a ").removeprefix("an "), *THINGS, *map(plain, other_classes)]
    vectors = text_vectors([[name] for name in names], TEMPLATES, progress)
    alike = np.repeat([SYNONYM, SAME_NAME], [len(THINGS), len(other_classes)])
    rivals = vectors[1:][vectors[1:] @ vectors[0] < alike]
    lead = LOGIT_SCALE * (sample.vectors @ vectors[0] - (sample.vectors @ rivals.T).max(1))
    best = np.argsort(-lead, kind="stable")[:MOST_EXAMPLES]
    return best[lead[best] > max(lead.max() - TRAIL, 0)] if lead.max() > CLEAR_LEAD else best[:0]
