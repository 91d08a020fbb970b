"""Boxing a table's pictures, one at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from attrilens.core.finding.detections import Detections
from attrilens.core.progress import Progress
from attrilens.dataset.box_history import SavedBoxes, box_of
from attrilens.dataset.events import Event
from attrilens.dataset.texts import key_of
from attrilens.errors import InputError
from attrilens.images.decode import thumbnail
from attrilens.images.finder import Finder
from attrilens.images.picture import Picture
from attrilens.images.seen_files import Content, read_content
from attrilens.images.sources import read_source
from attrilens.labelling.boxes import changes, undoing
from attrilens.labelling.boxes.order import PictureOrder
from attrilens.labelling.boxes.pictures import TablePicture, TablePictures
from attrilens.labelling.boxes.progress import BoxProgress, progress_of
from attrilens.labelling.boxes.proposer import Proposer
from attrilens.labelling.boxes.rows import PictureRows
from attrilens.labelling.boxes.scene import (
    MOST_OBJECTS,
    BoxedObject,
    Scene,
    checked_objects,
    whole_pixels,
)
from attrilens.labelling.boxes.spelling import declared_spelling
from attrilens.labelling.boxes.training import FinderTrainer
from attrilens.labelling.labellers import Labeller
from attrilens.labelling.work import Labelling
from attrilens.sync.contents import DIGEST_LENGTH
from attrilens.sync.synced_table import UnwrittenError

BOXES = -1
"""In a loan, in place of an attribute."""
SCANNED_FOR_EACH_PICTURE = 3
# In the app, a picture that takes longer than this is shown with an earlier finder's proposals.
PATIENT_SECONDS = 0.4


class Boxer:
    """The boxes of a table that is being labelled: ``attrilens.label(..., find=True).boxes``.

    Threads may share it. `labeller` and `session` are as in `Labelling`.
    """

    def __init__(self, work: Labelling, trainer: FinderTrainer, progress: Progress) -> None:
        self.trainer, self.proposer = trainer, Proposer(trainer)
        self._work, self._synced, self._progress = work, work.synced, progress
        self._opened_at = work.synced.record.revision
        self._skipped: defaultdict[str, set[Path]] = defaultdict(set)
        self._pictures: tuple[object, TablePictures] | None = None

    def ask(
        self, image: str | None = None, *, labeller: str = "", session: str = ""
    ) -> Scene | None:
        """The next picture to box, with the model's proposals; None if none is left.

        Name an `image` of the table to open that one, with the boxes that it has.
        """
        if not self._work.in_background:
            self._catch_up()
        with self._changing(labeller, session) as who:
            scene = self._next_scene(who) if image is None else self.saved(image)
            self._lend(scene, who)
        return self._with_proposals(scene) if scene else None

    def answer(
        self,
        scene: Scene,
        objects: Iterable[Any],
        *,
        labeller: str = "",
        session: str = "",
    ) -> str | None:
        """Save all the objects that a picture has. They are on the disk on return.

        Each is one of ``scene.objects``, perhaps changed, or ``(xmin, ymin, xmax, ymax, class)``.
        With none, the picture is empty. Returns an id for `undo`, or None if nothing changed.
        """
        given = checked_objects(scene, objects)
        with self._changing(labeller, session) as who:
            record, picture = self._synced.record, self.pictures().named(scene.image)
            content = _content_of(picture)
            answered = changes.answered(self._rows_of(picture, content), picture, scene, given)
            annotations, draws = changes.class_changes(record, scene, answered.labels, who.name)
            self._lend(None, who)
            if answered.repeats:
                self._progress.note(
                    f"{answered.repeats} of these objects had been boxed meanwhile, in the table "
                    "or in another tab. Those boxes were kept."
                )
            if not answered.items and not annotations:
                return None
            items = answered.items or [item for item in picture.items if item.listed][:1]
            ids = dict.fromkeys(item.id for item in (*picture.items, *items))
            digest = content.digest[:DIGEST_LENGTH]
            event = record.add(
                "box",
                labeller=who.name,
                session=who.session,
                items=items,
                digests=[(id, digest) for id in ids if record.digests.get(id) != digest],
                annotations=annotations,
                draws=draws,
                boxing=changes.boxing_of(scene, given),
            )
            self._commit(event)
            return event.id

    def skip(self, scene: Scene | str, *, labeller: str = "", session: str = "") -> None:
        """Leave a picture as it is. This session is not given it again, unless it names it."""
        with self._changing(labeller, session) as who:
            image = scene if isinstance(scene, str) else scene.image
            self._skipped[who.session].add(self.pictures().named(image).path)
            self._lend(None, who)

    def undo(
        self, answer: str | None = None, *, labeller: str = "", session: str = ""
    ) -> Scene | None:
        """Take back the last picture's boxes, or the answer with this id.

        If they were its first, the scene has them as its objects, and `ask` gives it first until it
        is answered again or skipped.
        """
        with self._changing(labeller, session) as who:
            record = self._synced.record
            saves = undoing.undoable(record, who, self._opened_at, answer)
            pairs = ((save, self.pictures().of_item(save.event.items[0])) for save in saves)
            save, picture = next(((save, p) for save, p in pairs if p), (None, None))
            if save is None or picture is None:
                return None
            rows = self._rows_of(picture, _content_of(picture))
            event = record.add(
                "box",
                page=save.event.id,
                labeller=who.name,
                session=who.session,
                items=undoing.reverted_items(rows, record, save),
                annotations=undoing.reverted_classes(record, save),
            )
            self._commit(event)
            self._skipped[who.session].discard(picture.path)
            self._lend(scene := self._undone_scene(save), who)
        return self._with_proposals(scene)

    def saved(self, image: str) -> Scene:
        """A picture as the table has it, without proposals."""
        with self._synced.reading():
            return self._scene_of(self.pictures().named(image))

    def box_at(self, scene: Scene, x: float, y: float) -> BoxedObject | None:
        """The object whose centre is about at a pixel; None while there is no finder."""
        if (finder := self.trainer.finder) is None:
            return None
        clicked = finder.box_at(read_source(scene.path), x, y)
        return next(iter(self._objects_from(clicked, finder, scene)), None)

    def progress(self) -> BoxProgress:
        """How many pictures and objects are done, and whether more will help."""
        with self._synced.reading():
            saves = sorted(self._synced.record.boxes.saves.values(), key=lambda s: s.revision)
            boxings = [save.boxing for save in saves if not save.undone]
            return progress_of(self.pictures(), boxings, len(self.order().paths))

    def pictures(self) -> TablePictures:
        """The table's pictures as they are now."""
        with self._synced.reading():
            record = self._synced.record
            state = self._synced.edition, record.id_of(record.revision)
            if self._pictures is None or self._pictures[0] != state:
                self._pictures = state, TablePictures(record, self._synced.view)
            return self._pictures[1]

    def latest(self) -> list[TablePicture]:
        """All the pictures, with those that were saved last at the start."""
        with self._synced.reading():
            saves, pictures = self._synced.record.boxes.saves.values(), self.pictures()
            items = [self._synced.record.items[save.event.items[0].id] for save in reversed(saves)]
        saved = filter(None, map(pictures.of_item, items))
        return list(dict.fromkeys([*saved, *pictures.by_path.values()]))

    def order(self, barred: Iterable[Path] = ()) -> PictureOrder:
        """The pictures that are still to be shown."""
        return PictureOrder(self.pictures(), self.proposer, set(barred))

    def lent(self, holder: str = "") -> set[Path]:
        """The pictures that others than a `holder` have in hand."""
        with self._synced.reading():
            items, loans = self._synced.record.items, self._work.loans.of_others(holder)
            ids = [id for loan in loans if loan.attribute == BOXES for id in loan.items]
            pictures = (self.pictures().of_item(items[id]) for id in ids if 0 <= id < len(items))
            return {picture.path for picture in pictures if picture}

    @contextmanager
    def _changing(self, labeller: str, session: str) -> Iterator[Labeller]:
        with self._synced.changing():
            yield self._work.labeller(labeller=labeller, session=session)

    def _catch_up(self) -> None:
        """Do at once what the app does in the background."""
        self.trainer.train(self.pictures().scenes, self._progress)
        for path in self.order().unscanned()[:SCANNED_FOR_EACH_PICTURE]:
            self.proposer.propose(path)

    def _next_scene(self, who: Labeller) -> Scene | None:
        record, skipped = self._synced.record, self._skipped[who.session]
        lent = self.lent(_holder(who))
        for save in undoing.undone_by(record, who):
            picture = self.pictures().of_item(save.event.items[0])
            if picture and picture.state == "unseen" and picture.path not in skipped | lent:
                with suppress(InputError):
                    return self._undone_scene(save)
        turn = sum(not save.undone for save in record.boxes.saves.values())
        # A tab that was closed still has its picture, so the last ones may go to two people.
        for barred in skipped | lent, skipped:
            for path, random in self.order(barred).in_turn(turn):
                if scene := self._readable_scene(path):
                    return replace(scene, random=random)
        return None

    def _readable_scene(self, path: Path) -> Scene | None:
        try:
            _content_of(picture := self.pictures().by_path[path], decoding=True)
            return self._scene_of(picture)
        except InputError as error:
            self.proposer.unreadable.add(path)
            self._progress.note(str(error))
            return None

    def _scene_of(self, picture: TablePicture) -> Scene:
        """A picture as the table has it."""
        record, objects = self._synced.record, picture.objects
        size = _content_of(picture).size
        return Scene(
            image=picture.image,
            path=picture.path,
            size=size,
            objects=[
                replace(each, score=1.0) if each.id in picture.found else each for each in objects
            ],
            state=picture.state,
            proposed=bool(picture.found),
            saved=objects,
            revision=record.id_of(record.revision),
        )

    def _undone_scene(self, save: SavedBoxes) -> Scene:
        """A picture after an undo. One that is unseen again starts from the boxes that it lost."""
        record, pictures = self._synced.record, self.pictures()
        picture = pictures.of_item(save.event.items[0])
        assert picture is not None
        if picture.state != "unseen" or not save.boxing.objects:
            return self._scene_of(picture)
        labels = undoing.saved_classes(record, save)
        items = {item.id: item for item in (*picture.items, *save.event.items)}
        objects = pictures.objects_of([item for item in items.values() if box_of(item)])
        objects = [replace(each, label=labels.get(each.id, each.label)) for each in objects]
        return replace(self._scene_of(picture), objects=objects, proposed=False, undone=True)

    def _with_proposals(self, scene: Scene) -> Scene:
        if scene.state != "unseen" or scene.saved or scene.undone:
            return scene
        patience = PATIENT_SECONDS if self._work.in_background else float("inf")
        if (proposals := self.proposer.propose(scene.path, patience)) is None:
            return scene
        objects = self._objects_from(proposals.objects, proposals.finder, scene)
        return replace(scene, objects=objects[:MOST_OBJECTS], proposed=True)

    def _objects_from(self, found: Detections, finder: Finder, scene: Scene) -> list[BoxedObject]:
        """A finder's objects, under the names that its classes have now."""
        with self._synced.reading():
            record, labels = self._synced.record, dict[str, str]()
            if (classes := record.class_definition) and classes.asked:
                names = record.value_names(classes.id, 0)
                labels = {key: classes.value_name(value) for key, (_, value) in names.items()}
        objects = []
        for corners, place, score in zip(found.boxes, found.classes, found.scores, strict=True):
            if box := whole_pixels(corners, scene.size):
                label = labels.get(key_of(finder.class_names[place]))
                objects.append(BoxedObject(box, label, score=round(float(score), 4)))
        return objects

    def _rows_of(self, picture: TablePicture, content: Content) -> PictureRows:
        record, view = self._synced.record, self._synced.view
        spelling = declared_spelling(view, self._synced.declared)
        return PictureRows(record, view, picture, spelling, content.size)

    def _lend(self, scene: Scene | None, who: Labeller) -> None:
        if scene is None:
            self._work.loans.end(_holder(who))
        else:
            item = self.pictures().named(scene.image).items[0]
            self._work.loans.lend(_holder(who), BOXES, [item.id])

    def _commit(self, event: Event) -> None:
        try:
            self._synced.commit(event)
        except UnwrittenError as error:  # The log has it, so the work can go on.
            self._progress.note(str(error))


def _holder(who: Labeller) -> str:
    """A tab may have a picture in hand as well as a page."""
    return f"boxes of {who.holder or who.session}"


def _content_of(picture: TablePicture, decoding: bool = False) -> Content:
    """What a picture's file holds. Only `decoding` it shows that all of it is sound."""
    try:
        data, content = read_content(picture.path)
        if decoding or not all(content.size):
            thumbnail(Picture(data), 8)
    except InputError as error:
        raise InputError(f"{picture.image} cannot be read: {error}.") from error
    return content
