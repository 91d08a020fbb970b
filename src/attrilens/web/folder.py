"""The folder of pictures, embedded a part at a time so that it can be used while that goes on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from attrilens.core.recogniser import Sight
from attrilens.core.work import Progress
from attrilens.data.inputs import images_in
from attrilens.data.picture import Picture
from attrilens.errors import InputError, listing
from attrilens.images.embed import STAGE, embed
from attrilens.model.search import Collection
from attrilens.model.state import State
from attrilens.web.pictures import Pictures, legible

MAX_PICTURES = 250_000
SMALLEST_PART, LARGEST_PART = 16, 2048


@dataclass(frozen=True)
class Scored:
    """The pictures that are ready. The collection carries each one's ``id`` and ``name``."""

    collection: Collection
    parts: tuple[Sight, ...] = ()

    def __len__(self) -> int:
        return len(self.collection.carried)

    def extended(self, carried: pd.DataFrame, part: Sight) -> "Scored":
        old = self.collection
        carried = pd.concat([old.carried, carried], ignore_index=True)
        P = np.vstack([old.probabilities, part.probabilities], dtype=np.float32)
        return Scored(Collection(old.schema, carried, P), (*self.parts, part))


class Folder:
    """`scored` is replaced whole as `scan` goes on, so a request sees one state of it."""

    def __init__(self, path: Path | None, model: State, pictures: Pictures) -> None:
        self._path, self._model, self._pictures = path, model, pictures
        nothing = np.empty((0, len(model.attributes)), np.float32)
        self.scored = Scored(
            Collection(model.schema, pd.DataFrame(columns=["id", "name"]), nothing)
        )

    def scan(self, progress: Progress) -> None:
        if self._model.backbone:
            self._model.backbone.start(progress)
        if self._path is None:
            return
        files = self._list(self._path, progress)
        failures: list[str] = []
        start = 0

        def overall(stage: str, done: int, total: int) -> None:
            progress(stage, *((start + done, len(files)) if stage == STAGE else (done, total)))

        while start < len(files):
            part = files.iloc[start : start + np.clip(start // 2, SMALLEST_PART, LARGEST_PART)]
            found = embed([*map(Picture, part.path)], self._model.own_backbone(), progress=overall)
            causes = zip(part["name"], found.problems, strict=True)
            failures += [f"{name} ({cause})" for name, cause in causes if cause]
            if (ok := np.array([not cause for cause in found.problems])).any():
                kept = Sight(self._model.recogniser, found.features[ok])
                self.scored = self.scored.extended(part.loc[ok, ["id", "name"]], kept)
            start += len(part)
        if failures:
            count = f"{len(failures):,} of {len(files):,}"
            progress(f"{count} pictures could not be read: {listing(failures)}.", 0, 0)

    def _list(self, folder: Path, progress: Progress) -> pd.DataFrame:
        if len(paths := images_in(folder)) > MAX_PICTURES:
            raise InputError(
                f"The folder has {len(paths):,} pictures; the app's limit is {MAX_PICTURES:,}. "
                "Serve a subfolder, or use attrilens search."
            )
        rows = []
        for done, path in enumerate(paths):
            if done % 1000 == 0:
                progress("Listing", done, len(paths))
            name = legible(path.relative_to(folder).as_posix())
            rows.append((self._pictures.admit(path), name, path))
        files = pd.DataFrame(rows, columns=["id", "name", "path"])
        if len(links := files["name"][files["id"].isna()]):
            progress(f"Links that lead outside the folder are left out: {listing(links)}.", 0, 0)
        return files.dropna()
