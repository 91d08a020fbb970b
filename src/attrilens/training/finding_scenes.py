"""Checking the scenes that a finder is to learn from, and choosing those that measure it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from attrilens.core.blocks.threads import cores, thread_pool
from attrilens.core.copies.grouping import copies_by_hash
from attrilens.core.finding.boxes import areas
from attrilens.core.finding.detections import Detections
from attrilens.core.finding.scan import Scan, Size
from attrilens.core.folds import assign_folds, merge_groups
from attrilens.dataset.scenes import Scenes
from attrilens.errors import InputError, listing
from attrilens.images.decode import Crop, square_crops
from attrilens.images.finder import MOST_OBJECTS
from attrilens.images.perceptual_hash import SIDE
from attrilens.images.picture import Picture
from attrilens.images.seen_files import Content, read_content
from attrilens.images.sources import refuse_mostly_missing
from attrilens.model.job import Job

MOST_CLASSES = 300
HEADS = 2
# Each head leaves out one picture in `FOLDS`, up to these many pictures or their views.
FOLDS, MOST_HELD_OUT, MOST_HELD_OUT_TILES = 6, 200, 150
IN_EVERY_HEAD = -1


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture that can be read, at its `place` among the `Scenes`, with its `objects`.

    Its file has the `digest`, and its pixels the perceptual `hash`.
    """

    place: int
    source: Path | bytes
    digest: str
    hash: bytes
    size: Size
    objects: Detections


def refuse_unfit(scenes: Scenes, name: str) -> None:
    """Refuse, before any picture is read, scenes from which no finder can be learned."""
    objects = scenes.objects.take(scenes.objects.classes >= 0)
    if not len(scenes.objects):
        raise InputError(
            f"Finding is learned from boxes, and {name} has none. Give the columns xmin, ymin, "
            "xmax and ymax, or draw boxes with 'attrilens label --find'."
        )
    if (count := len(np.unique(objects.pictures))) < 2:
        raise InputError(
            f"Finding is learned from boxes with a class in 2 pictures or more, so that one can be "
            f"held out, and {name} has them in {count}. Box another picture, or cut one in two."
        )
    if (count := len(scenes.class_names)) > MOST_CLASSES:
        raise InputError(f"{name} has {count:,} classes; the limit for finding is {MOST_CLASSES}.")
    per_picture = np.bincount(scenes.objects.pictures)
    if per_picture.max() > MOST_OBJECTS:
        raise InputError(
            f"{scenes.pictures[per_picture.argmax()].source!s:.200} has {per_picture.max():,} "
            f"boxes; the limit is {MOST_OBJECTS:,} in a picture. Cut it into parts."
        )


def readable(scenes: Scenes, job: Job) -> list[Scene]:
    """The scenes whose pictures can be read, with their boxes cut to fit."""
    refuse_mostly_missing([picture.source for picture in scenes.pictures])
    with thread_pool(cores()) as mapper:
        contents = list(mapper(_content, scenes.pictures))
    usable, failed = [], []
    for place, objects in enumerate(scenes.objects.by_picture(len(contents))):
        source, result = scenes.pictures[place].source, contents[place]
        if isinstance(result, str):
            failed.append(f"{getattr(source, 'name', place)} ({result})")
            continue
        content, picture_hash = result
        inside = replace(objects, boxes=objects.boxes.clip(0, np.tile(content.size, 2)))
        inside = inside.take(areas(inside.boxes) > 0)
        if len(objects) and not len(inside):
            failed.append(f"{getattr(source, 'name', place)} (its boxes lie outside it)")
        else:
            usable.append(Scene(place, source, content.digest, picture_hash, content.size, inside))
    if len({scene.digest for scene in usable if (scene.objects.classes >= 0).any()}) < 2:
        cause = f" These cannot be used: {listing(failed)}." if failed else ""
        raise InputError(f"Finding is learned from boxes in 2 different pictures or more.{cause}")
    if failed:
        job.note(f"The finder learns without {len(failed):,} pictures: {listing(failed)}.")
    return usable


def _content(picture: Picture) -> tuple[Content, bytes] | str:
    """What a file holds and its perceptual hash, or why it is no picture."""
    try:
        data, content = read_content(picture.source)
    except InputError as error:
        return str(error)
    (crop,) = square_crops(data, [None], SIDE, {})
    return (content, crop.hash) if isinstance(crop, Crop) else crop


def left_out_by(
    scenes: list[Scene], groups: np.ndarray | None, scan: Scan, earlier: Mapping[str, int]
) -> np.ndarray:
    """The head (n,) that each scene is kept from, or `IN_EVERY_HEAD`.

    Near-copies stay together, and so do scenes that share a number in `groups`. A scene whose
    digest is in `earlier` keeps that head, since the other has seen it.
    """
    copies = np.unique([scene.digest for scene in scenes], return_inverse=True)[1]
    hashes = np.array([np.frombuffer(scene.hash, np.uint8) for scene in scenes])
    together = merge_groups(copies, copies_by_hash(hashes))
    if groups is not None:
        together = merge_groups(together, groups[[scene.place for scene in scenes]])
    classes = [np.unique(s.objects.classes[s.objects.classes >= 0]) for s in scenes]
    has_objects = np.array([len(each) > 0 for each in classes])
    if len(np.unique(together[has_objects])) < HEADS:
        together = copies

    # Each scene counts as its rarest class, so that every head sees and is measured on those.
    scenes_of_class = np.bincount(np.concatenate(classes))
    rarity = np.array([min(scenes_of_class[each], default=len(scenes) + 1) for each in classes])
    spare = ~np.isin(together, together[rarity <= 2])
    if len(np.unique(together[spare & has_objects])) < HEADS:
        spare[:] = True
    heads = np.array([earlier.get(scene.digest, IN_EVERY_HEAD) for scene in scenes])
    new = np.flatnonzero(spare & [scene.digest not in earlier for scene in scenes])
    if len(new):
        # The deal goes on where the earlier one stopped.
        dealt = len(earlier) + assign_folds(together[new], len(new), rarity[new])
        folds = dealt % max(FOLDS, len(scenes) // MOST_HELD_OUT)
        heads[new] = np.where(folds < HEADS, folds, IN_EVERY_HEAD)

    for head in range(HEADS) if scan.scales else ():
        held_out = np.flatnonzero(heads == head)
        held_out = held_out[np.argsort(~has_objects[held_out], kind="stable")]
        tiles = np.cumsum([scan.count(scenes[place].size) for place in held_out])
        within = together[held_out[: max(1, np.searchsorted(tiles, MOST_HELD_OUT_TILES))]]
        heads[held_out[~np.isin(together[held_out], within)]] = IN_EVERY_HEAD
    return heads
