"""Filling the gallery with the objects that a model finds in a folder."""

from collections.abc import Callable

import pandas as pd

from attrilens.core.progress import CallbackProgress, Progress
from attrilens.errors import listing
from attrilens.images.embed import Embedding
from attrilens.images.finding import STAGE, find_in
from attrilens.images.picture import Picture
from attrilens.model.finding import finder_of
from attrilens.storage.contents import ModelContents
from attrilens.web.gallery import COLUMNS, FOUND_AS, MAX_PICTURES, Gallery

FIRST_PART = 4


def fill_with_objects(
    gallery: Gallery,
    model: ModelContents,
    pictures: list[Picture],
    scenes: pd.DataFrame,
    progress: Progress,
    after_part: Callable[[], object],
) -> None:
    """Find and embed the objects in `pictures`, whose `COLUMNS` are `scenes`.

    A part grows with those before it, so the first objects can be searched soon.
    """
    finder, pool = finder_of(model), Embedding([], model.own_backbone().without_head)
    failures: dict[int, str] = {}
    done = 0
    # The steps count their own work, but the user waits for whole pictures.
    in_pictures = CallbackProgress(lambda *_: progress(STAGE, done, len(pictures)))
    while done < len(pictures):
        sources = [picture.source for picture in pictures[done : done + max(FIRST_PART, done // 4)]]
        crops, rows = [], []
        for place, objects in enumerate(find_in(sources, finder, in_pictures), done):
            if isinstance(objects, str):
                failures[place] = f"{scenes['name'][place]} ({objects})"
                continue
            objects = objects.take(finder.passing(objects))
            for corners, label in zip(
                objects.boxes.astype(int).tolist(), objects.classes, strict=True
            ):
                if (name := finder.class_names[label]) not in model.classes.removed:
                    crops.append(Picture(pictures[place].source, box := tuple(corners)))
                    rows.append((scenes["id"][place], scenes["name"][place], box, name))
        if len(pool.pictures) + len(crops) > MAX_PICTURES:
            progress.note(
                f"The app's limit is {MAX_PICTURES:,} objects, so it has only the first {done:,} "
                "pictures. Open a subfolder, or use attrilens search."
            )
            break
        gallery.add(pool, crops, pd.DataFrame(rows, None, [*COLUMNS, FOUND_AS], object))
        pool.fill(in_pictures)
        done += len(sources)
        gallery.scenes = scenes[:done].drop(index=list(failures))
        after_part()
    if failures:
        count = f"{len(failures):,} of {len(pictures):,}"
        progress.note(f"{count} pictures could not be read: {listing(failures.values())}.")
