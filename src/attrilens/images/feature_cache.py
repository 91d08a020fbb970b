"""What the cache holds of each picture for one backbone, over the tables that share it."""

from collections.abc import Iterable, Sequence

import numpy as np

from attrilens.core.blocks.threads import cores, one_blas_thread, thread_pool
from attrilens.core.progress import Progress
from attrilens.images.backbones.base import Backbone
from attrilens.images.cache_table import CacheTable, Row, feature_table, recent_table

KEPT_HEADS = 4
PICTURES_A_TASK = 16


class FeatureCache:
    """A `CacheTable` whose vectors are a backbone's float32 features, then any packed tokens.

    The features without a head, and the tokens, belong to no model and are kept for good. A head's
    log-odds are kept for the last few heads, and can be made again from the tokens.
    """

    def __init__(self, backbone: Backbone, progress: Progress, with_tokens: bool = False) -> None:
        """Tokens are always written, but `get` gives them only `with_tokens`."""
        self._backbone, self._with_tokens, plain = backbone, with_tokens, backbone.without_head
        self._plain_end, self._end = 4 * plain.width, 4 * backbone.width
        self._features = feature_table(plain.key, plain.width, progress)
        self._tokens: CacheTable | None = None
        self._logits: CacheTable | None = None
        if plain.token_bytes:
            self._tokens = CacheTable(f"patches/{plain.key}", plain.token_bytes, progress)
        if size := self._end - self._plain_end:
            self._logits = recent_table("heads", backbone.key, size, KEPT_HEADS)

    def get(self, names: Sequence[str]) -> dict[str, Row]:
        """The rows of which every part is there."""
        rows = self._features.get(names)
        if self._logits:
            rows = _extended(rows, self.logits(list(rows)))
        return _extended(rows, self.tokens(list(rows))) if self._with_tokens else rows

    def put(self, rows: Iterable[tuple[str, Row]]) -> None:
        rows = list(rows)
        self._features.put((name, (x[: self._plain_end], more)) for name, (x, more) in rows)
        if self._logits:
            self._logits.put((name, (x[self._plain_end : self._end], b"")) for name, (x, _) in rows)
        if self._tokens:
            self._tokens.put((name, (x[self._end :], b"")) for name, (x, _) in rows)

    def tokens(self, names: Sequence[str]) -> dict[str, bytes]:
        assert self._tokens is not None
        return {name: row[0] for name, row in self._tokens.get(names).items()}

    def logits(self, names: Sequence[str]) -> dict[str, bytes]:
        """The head's log-odds: those that were kept, and others from the tokens."""
        assert self._logits is not None
        kept = {name: row[0] for name, row in self._logits.get(names).items()}
        if not (tokens := self.tokens([name for name in names if name not in kept])):
            return kept
        packed = np.frombuffer(b"".join(tokens.values()), np.uint8).reshape(len(tokens), -1)
        with one_blas_thread(), thread_pool(cores()) as mapper:
            parts = np.array_split(packed, 1 + len(packed) // PICTURES_A_TASK)
            logits = np.vstack(list(mapper(self._backbone.head_logits, parts)), dtype="<f4")
        made = {name: row.tobytes() for name, row in zip(tokens, logits, strict=True)}
        self._logits.put((name, (vector, b"")) for name, vector in made.items())
        return kept | made

    def close(self) -> None:
        for table in filter(None, [self._features, self._tokens, self._logits]):
            table.close()


def _extended(rows: dict[str, Row], ends: dict[str, bytes]) -> dict[str, Row]:
    return {name: (x + ends[name], more) for name, (x, more) in rows.items() if name in ends}
