"""Which item each row of a table is, after any sorting, copying, deleting and retyping."""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np
import pandas as pd
from msgspec.structs import replace

from attrilens.core.progress import Progress
from attrilens.core.targets import labelled_rows
from attrilens.dataset.dataset import Dataset
from attrilens.dataset.events import Item
from attrilens.dataset.record import Record
from attrilens.dataset.texts import text_of
from attrilens.images.picture import random_order, shuffled
from attrilens.io.tables.stamps import Stamps


@dataclass(frozen=True)
class MatchedRows:
    """For each row (n,): its item, its name, and the revision that it was loaded from, or 0.

    A row is `new` if its item is, and `foreign` if its stamp is from another log.
    """

    items: np.ndarray
    names: list[str]
    revisions: np.ndarray
    new: np.ndarray
    foreign: np.ndarray


def stamped_items(record: Record, stamps: Stamps | None, count: int) -> tuple[np.ndarray, ...]:
    """The item, or -1, and the revision, or 0, that each of `count` rows' stamps give."""
    if stamps is None:
        return np.full(count, -1), np.zeros(count, int)
    codes, ids = pd.factorize(stamps.revisions)
    revisions = np.array([record.revision_of(id) for id in ids])[codes]
    known = (revisions > 0) & (stamps.items < len(record.items))
    return np.where(known, stamps.items, -1), np.where(known, revisions, 0)


def match_rows(
    record: Record,
    dataset: Dataset,
    stamps: Stamps | None,
    base: int,
    progress: Progress,
    found: np.ndarray | None = None,
) -> MatchedRows:
    """Find the rows' items, and record the rows that were added, retyped or deleted.

    `found` (n,) are the rows whose boxes are marked as a model's.
    """
    names = dataset.item_names
    stamped, stamped_revisions = stamped_items(record, stamps, len(names))
    items, retyped = _known_items(record, names, stamped, stamped_revisions)
    # A sort that left our columns out parts the rows from their stamps, but loses no revision.
    revisions_by_item = np.zeros(len(record.items) + 1, int)
    revisions_by_item[stamped] = stamped_revisions
    revisions, new = revisions_by_item[items], items < 0
    foreign = (stamped < 0) & (stamps.items >= 0) if stamps else np.zeros(len(names), bool)

    changed = {item.id: item for item in _deleted(record, items, base, dataset.name, progress)}
    found = np.zeros(len(names), bool) if found is None else found
    for row, id in zip(np.flatnonzero(~new).tolist(), items[~new].tolist(), strict=True):
        item = record.items[id]
        # A copy from before a box was deleted still has its row, which the writer takes out.
        if not item.listed and not 0 < base < record.boxes.removed_at.get(id, 0):
            changed[id] = item = replace(item, listed=True)
        if item.found and revisions[row] and not found[row]:
            changed[id] = replace(item, found=False)
    rows = np.r_[retyped, np.flatnonzero(new)].astype(int)
    copies = record.copy_numbers([names[row] for row in rows]) if len(rows) else []
    items[new] = len(record.items) + np.arange(new.sum())
    batches, ranks = _places(record, dataset, stamps, names, new, foreign)
    carried, empty = dataset.carried.iloc[rows], _marked_empty(dataset) if new.any() else new
    for row, copy, cells in zip(rows.tolist(), copies, carried.to_numpy(object), strict=True):
        id, texts = int(items[row]), dict(zip(map(str, carried), map(text_of, cells), strict=True))
        if new[row]:
            item = Item(id, names[row], copy, texts, int(batches[row]), int(ranks[row]))
            changed[id] = replace(item, empty=bool(empty[row]), found=bool(found[row]))
        else:
            item = changed.get(id, record.items[id])
            changed[id] = replace(
                item, name=names[row], copy=copy, cells=texts, listed=True, empty=False
            )
    if changed:
        # A retyped name may well be of another picture.
        forgotten = [(int(items[row]), "") for row in retyped] if dataset.pictures else []
        record.add("edit", items=[changed[id] for id in sorted(changed)], digests=forgotten)
    return MatchedRows(items, names, revisions, new, foreign)


def _marked_empty(dataset: Dataset) -> np.ndarray:
    """The rows (n,) which say that their picture has no objects, as `scenes_of` reads them."""
    if dataset.unmarked is not None:
        return ~dataset.unmarked
    pictures = dataset.pictures or []
    boxes = dataset.boxes or [picture.box for picture in pictures]
    if not any(boxes):
        return np.zeros(len(dataset.y), bool)
    blank = np.array([box is None for box in boxes]) & ~labelled_rows(dataset.Y, dataset.y)
    if dataset.unfinished_pictures:
        blank &= [picture not in dataset.unfinished_pictures for picture in pictures]
    return np.asarray(blank)


def _known_items(
    record: Record, names: list[str], stamped: np.ndarray, revisions: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """Each row's item or -1, and the rows whose picture or box the user has retyped."""
    items, claimed = [-1] * len(names), set[int]()

    def claim(row: int, item: int) -> None:
        items[row] = item
        claimed.add(item)

    # First the rows whose stamps and names agree, then by name alone, then by stamp alone.
    for row, (name, item) in enumerate(zip(names, stamped.tolist(), strict=True)):
        if item < 0 or item in claimed:
            continue
        if name == record.items[item].name or name == record.name_at(item, revisions[row]):
            claim(row, item)
    if unmatched := [row for row, item in enumerate(items) if item < 0]:
        by_name: defaultdict[str, deque[int]] = defaultdict(deque)
        for item, name in [
            *((each.id, each.name) for each in record.items),
            *record.former_names(),
        ]:
            by_name[name].append(item)
        for row in unmatched:
            candidates = by_name.get(names[row], deque())
            while candidates and items[row] < 0:
                if (item := candidates.popleft()) not in claimed:
                    claim(row, item)
    retyped = []
    for row in unmatched:
        if items[row] < 0 and stamped[row] >= 0 and stamped[row] not in claimed:
            claim(row, int(stamped[row]))
            retyped.append(row)
    return np.array(items), retyped


def _deleted(
    record: Record, items: np.ndarray, base: int, name: str, progress: Progress
) -> list[Item]:
    """The items whose rows the user deleted. A copy from before an item joined just lacks it."""
    if not base and record.follows_folder:
        return []
    absent = (record.items[id] for id in np.setdiff1d(np.arange(len(record.items)), items))
    deleted = [
        replace(item, listed=False)
        for item in absent
        if item.listed and (not base or record.joined[item.id] <= base)
    ]
    if deleted:
        progress.note(
            f"{len(deleted):,} rows were deleted from {name}. Their answers stay in its log, and "
            "come back if their pictures get rows again."
        )
    return deleted


def _places(
    record: Record,
    dataset: Dataset,
    stamps: Stamps | None,
    names: list[str],
    new: np.ndarray,
    foreign: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The batch and the rank (n,) of the `new` rows. Those that the table numbers come first."""
    batches, ranks = np.zeros((2, len(new)), int)
    if not len(rows := np.flatnonzero(new)):
        return batches, ranks
    if dataset.pictures:
        rows = rows[shuffled(dataset.pictures[row] for row in rows)]
    else:
        rows = rows[random_order(names[row] for row in rows)]
    if dataset.order is not None:
        rows = rows[np.argsort(dataset.order[rows], kind="stable")]
    ranks[rows] = len(record.items) + np.arange(len(rows))
    given = np.where(foreign, stamps.batches, np.inf)[rows] if stamps else np.zeros(len(rows))
    batches[rows] = next_batch(record) + np.unique(given, return_inverse=True)[1]
    return batches, ranks


def next_batch(record: Record) -> int:
    return 1 + max((item.batch for item in record.items), default=0)
