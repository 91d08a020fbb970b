"""Readying a table for boxes."""

from msgspec import structs

from attrilens.core.progress import Progress
from attrilens.dataset.events import Item
from attrilens.io.tables.declared import Declared
from attrilens.labelling.boxes.spelling import observed_spelling
from attrilens.sync.schemas import declare
from attrilens.sync.synced_table import SyncedTable


def begin_boxing(synced: SyncedTable, progress: Progress) -> None:
    """Fix how boxes are written, and give the folder's other pictures their rows."""
    with synced.changing():
        record, document = synced.record, synced.document()
        spelling = observed_spelling(synced.view, synced.declared)
        # New boxes must not change how the old ones are read.
        layout = spelling.layout if len(spelling.columns) == 1 else ""
        declare(document, Declared(boxes=layout, box_unit=spelling.unit), record, progress)
        if synced.declared.follow_folder is None and not record.follows_folder:
            record.add("follow", follows_folder=True)
        if (items := _reconsidered_empties(synced, progress)) or not record.boxes.begun:
            record.add("box", items=items, labeller=synced.labeller)
        synced.take_in(document=document)
        synced.follow_folder()


def _reconsidered_empties(synced: SyncedTable, progress: Progress) -> list[Item]:
    """A table's blank rows count as empty pictures, unless they outnumber its boxed ones. Then it
    may as well be a list of a folder that someone has begun to box.
    """
    record, history = synced.record, synced.record.boxes
    are_few = len(history.came_empty) <= len(history.came_boxed)
    are_empty = are_few or synced.declared.imports_checked
    items = [record.items[id] for id in sorted(history.came_empty)]
    changed = [structs.replace(i, empty=are_empty) for i in items if i.empty != are_empty]
    if changed and not are_empty:
        progress.note(
            f"Most pictures of {synced.path.name} have no box, so those {len(items):,} are shown "
            "to you, and do not count as empty. If they are known to be empty, add "
            f"imports_checked = true to _table in {synced.schema_path.name}, and start again."
        )
    elif items and not history.begun:
        progress.note(f"{len(items):,} pictures have a row without a box, and count as empty.")
    return changed
