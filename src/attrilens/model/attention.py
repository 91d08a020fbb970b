"""The default's attention head: tried where it could help, and kept where held-out rows gain."""

from dataclasses import dataclass

import numpy as np

from attrilens.core.attention.fit import fit_ensemble
from attrilens.core.attention.gain import Gain, gain_of, has_room
from attrilens.core.attention.join import join
from attrilens.core.training import Classified
from attrilens.dataset.features import Features
from attrilens.images.backbones.attended import Attended
from attrilens.images.patches import packed_tokens
from attrilens.model.job import Job

# Fewer independent rows cannot show a gain. Training holds 55 kB of tokens for each row.
FEWEST_GROUPS, MOST_ROWS, MOST_OUTPUTS = 150, 20_000, 300


@dataclass(frozen=True)
class Attention:
    """A fit that is `joined` with a head, the `backbone` that has that head, and its `gain`."""

    joined: Classified
    backbone: Attended
    gain: Gain


def helpful_attention(fit: Classified, batch: Features, job: Job) -> Attention | None:
    """The `fit` of a batch with a head, if that is clearly better on held-out rows."""
    backbone, held = batch.backbone, fit.attributes
    if not (backbone and backbone.token_bytes and batch.pictures and _is_worth_trying(fit)):
        return None
    own = batch.take(np.flatnonzero(batch.ok)[held.rows])
    packed, found = packed_tokens(own.pictures or [], own.hex_digests, backbone, job.progress)
    if not found.all():
        job.note(
            f"No attention head is trained, since {(~found).sum():,} of the pictures have changed "
            "or gone since they were read."
        )
        return None
    ensemble, logits = fit_ensemble(packed, held, job.progress)
    joined = join(fit, np.arange(len(logits)), logits)
    gain = gain_of(joined, fit)
    return Attention(joined, Attended.of(backbone, ensemble), gain) if gain.is_clear else None


def _is_worth_trying(fit: Classified) -> bool:
    held, targets = fit.attributes, fit.attributes.targets
    return (
        held.settings.method == "auto"
        and len(np.unique(targets.groups)) >= FEWEST_GROUPS
        and len(held.copies.groups) <= MOST_ROWS
        and targets.width <= MOST_OUTPUTS
        and has_room(fit)
    )
