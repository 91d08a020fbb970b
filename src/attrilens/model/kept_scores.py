"""What the last few models said of large folders, so that another search scores nothing again."""

import hashlib
from collections.abc import Callable
from contextlib import closing

import msgspec
import numpy as np
import pandas as pd

from attrilens.core.blocks.rows import Rows
from attrilens.images.cache_table import CacheTable, recent_table
from attrilens.images.embed import embed
from attrilens.images.picture import Picture
from attrilens.images.seen_files import SeenFiles
from attrilens.images.sources import refuse_mostly_missing
from attrilens.model.batch import note_problems
from attrilens.model.job import Job
from attrilens.storage import layout
from attrilens.storage.contents import ModelContents
from attrilens.version import __version__

# Fewer pictures are scored in a moment, and more columns would take nearly the room of features.
FEWEST_PICTURES, MOST_COLUMNS = 2000, 1000
KEPT_MODELS = 4


def kept_scores(
    model: ModelContents,
    score: Callable[[np.ndarray], np.ndarray],
    width: int,
    pictures: list[Picture],
    carried: pd.DataFrame,
    job: Job,
) -> np.ndarray:
    """`score` (n, `width`) of the pictures' features, with NaN for those that cannot be read."""
    backbone, P = model.own_backbone(), np.full((len(pictures), width), np.nan, np.float32)
    with closing(SeenFiles()) as seen, closing(_table(model, width)) as table:
        contents = zip(pictures, seen.recall([p.source for p in pictures]), strict=True)
        names = [content.name(p.box, backbone.levels) if content else "" for p, content in contents]
        kept = table.get(sorted(names))
        known = np.array([name in kept for name in names])
        vectors = b"".join(kept[name][0] for name in names if name in kept)
        P[known] = np.frombuffer(vectors, np.float32).reshape(-1, width)

        rows = np.flatnonzero(~known)
        others = [pictures[row] for row in rows]
        if len(others) > FEWEST_PICTURES / 2:
            refuse_mostly_missing({picture.source for picture in pictures})
        embedding = embed(
            others, backbone, progress=job.progress, mapper=job.mapper, expect_files=False
        )
        problems = {int(row): why for row, why in zip(rows, embedding.problems, strict=True) if why}
        note_problems(problems, carried, job)
        if (ok := embedding.ok).any():
            P[rows[ok]] = Rows.of(embedding.features, job.mapper or map).select(ok).stack(score)
            read = zip(
                rows, seen.recall([p.source for p in others]), embedding.digests, ok, strict=True
            )
            table.put(
                sorted(
                    (content.name(pictures[row].box, backbone.levels), (P[row].tobytes(), b""))
                    for row, content, digest, usable in read
                    if usable and content and content.digest == digest
                )
            )
    return P


def _table(model: ModelContents, width: int) -> CacheTable:
    """The table of all that the model holds, to the last weight. Older models' are deleted."""
    header, arrays = layout.encode(model)
    digest = hashlib.sha256(
        msgspec.json.encode([__version__, width, header, model.own_backbone().key])
    )
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).data)
    return recent_table("scores", digest.hexdigest()[:32], 4 * width, KEPT_MODELS)
