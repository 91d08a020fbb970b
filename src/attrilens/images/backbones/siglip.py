"""The teacher of words: SigLIP, which puts pictures and texts in one space."""

import hashlib
import string
from collections.abc import Sequence
from contextlib import closing
from typing import Literal

import numpy as np

from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.progress import Progress, silent
from attrilens.images.backbones.base import Backbone
from attrilens.images.backbones.devices import Network, precision_on
from attrilens.images.backbones.starting import start_graph
from attrilens.images.backbones.weights import Checkpoint, published_file, published_weights
from attrilens.images.cache import kept_graph
from attrilens.images.cache_table import feature_table

CHECKPOINT = Checkpoint(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    megabytes=813,
    width=768,
    spiky=(6, 12),
    bounds=(
        (2.3, 9.6), (2.5, 3.6), (2.7, 3.9), (2.3, 3.4), (2.7, 5.8), (4.5, 30.3),
        (2.7, 10.4), (2.4, 7.9), (2.6, 5.2), (3.2, 10.5), (3.9, 17.9), (3.8, 25.1),
    ),
)  # fmt: skip
TOKENISER = "spiece.model", "1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec"
SPIKY_IN_TEXT = (1,)
LOGIT_SCALE = 117.33
"""It turns the cosine between a picture and a text into log-odds."""
# It was trained on texts that were padded to this length with the end token, and reads the last.
TEXT_LENGTH, END_TOKEN = 64, 1
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Siglip(Backbone, tag="siglip", frozen=True, kw_only=True):
    """As a backbone it is the vision tower. No model file names it."""

    sha256: str
    precision: Literal["int8", "float32"]

    def load(self, progress: Progress) -> Network:
        return start_graph(lambda: self.onnx_graph(progress), self.device)

    def text_vectors(self, texts: Sequence[str], progress: Progress) -> np.ndarray:
        """Float32 (n, width), through the cache. Texts are few, and read on the processor."""
        texts = [_canonical(text) for text in texts]
        names = {text: hashlib.sha256(ascii(text).encode()).hexdigest() for text in texts}
        with closing(feature_table(f"{self.key}-text", self.width, progress)) as cache:
            found = cache.get(list(names.values()))
            if new := [text for text, name in names.items() if name not in found]:
                tower = start_graph(lambda: self.onnx_graph(progress, "text"), "cpu")
                with thread_pool(cores()) as mapper:
                    vectors = mapper(tower, token_ids(new, progress)[:, None])
                    for done, (text, (vector,)) in enumerate(zip(new, vectors, strict=True), 1):
                        found[names[text]] = vector.astype("<f4").tobytes(), b"text"
                        progress("Reading the words", done, len(new))
                cache.put((names[text], found[names[text]]) for text in new)
        joined = b"".join(found[names[text]][0] for text in texts)
        return np.frombuffer(joined, "<f4").reshape(len(texts), self.width)

    def onnx_graph(self, progress: Progress = silent, tower: str = "vision") -> bytes:
        def build() -> bytes:
            from attrilens.images.backbones.siglip_graph import text_graph, vision_graph

            progress("Preparing the teacher of words", 0, 1)
            weights = published_weights(CHECKPOINT, progress)
            if tower == "text":
                return text_graph(weights, self.precision, SPIKY_IN_TEXT)
            return vision_graph(weights, precision_on(self.device, self.precision), CHECKPOINT)

        return kept_graph(f"{self.key}-{tower}", build, progress)


def token_ids(texts: Sequence[str], progress: Progress) -> np.ndarray:
    """Int64 (n, `TEXT_LENGTH`). A longer text is cut."""
    from sentencepiece import SentencePieceProcessor

    vocabulary = published_file(CHECKPOINT, *TOKENISER, progress).read_bytes()
    tokeniser = SentencePieceProcessor(model_proto=vocabulary)
    ids = np.full((len(texts), TEXT_LENGTH), END_TOKEN, np.int64)
    for row, text in zip(ids, texts, strict=True):
        tokens = tokeniser.encode(_canonical(text))[: TEXT_LENGTH - 1]
        row[: len(tokens)] = tokens
    return ids


def _canonical(text: str) -> str:
    """A text as SigLIP's were in training: lower case, without punctuation or spare spaces."""
    legible = text.encode(errors="replace").decode()
    return " ".join(legible.lower().translate(_NO_PUNCTUATION).split())


TEACHER = Siglip(
    name="siglip-base",
    version=1,
    size=224,
    width=CHECKPOINT.width,
    sha256=CHECKPOINT.sha256,
    precision="int8",
)
