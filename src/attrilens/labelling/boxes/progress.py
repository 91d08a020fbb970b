"""How far the boxing has come, and whether more of it will help."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from attrilens.dataset.events import Boxing
from attrilens.dataset.scenes import ANY_OBJECT
from attrilens.errors import listing
from attrilens.labelling.boxes.pictures import TablePictures

# A verdict compares two halves of the pictures that had proposals, each with at least so much.
FEWEST_PICTURES, FEWEST_OBJECTS = 12, 50
# The agreement hardly shows a rare class, so each needs many boxes; or a few, if it is nearly full.
MANY_BOXES, FEW_BOXES = 100, 20
SMALL_GAIN, WEAK, NEARLY_FULL = 0.02, 0.6, 0.95

Verdict = Literal["more", "enough", "weak", "finished"]


@dataclass(frozen=True)
class BoxProgress:
    """The counts of pictures that are `boxed`, `empty` and `unseen`, and of each class's `objects`.

    Attributes
    ----------
    agreement : float or None
        The F1 of the proposals against the boxes that were then saved, on the later half of the
        pictures that had proposals. The finder had not learned from any of them yet.
    verdict : {"more", "enough", "weak", "finished"}
        More pictures will help; they will not; they will not, and the proposals are poor; or no
        picture is left.
    advice : str
        The verdict in words.
    """

    boxed: int
    empty: int
    unseen: int
    objects: dict[str, int]
    agreement: float | None
    verdict: Verdict
    advice: str


def progress_of(pictures: TablePictures, boxings: Sequence[Boxing], left: int) -> BoxProgress:
    """The progress after some saves, in their order, with so many pictures `left` to show."""
    states = Counter(picture.state for picture in pictures.by_path.values())
    names, classes = pictures.scenes.class_names, Counter(pictures.scenes.objects.classes.tolist())
    objects = {name: classes[place] for place, name in enumerate(names)}
    judged = [each for each in boxings if each.proposed is not None]
    earlier, later = judged[: len(judged) // 2], judged[len(judged) // 2 :]
    verdict, advice = _verdict(earlier, later, objects, left)
    return BoxProgress(
        boxed=states["boxed"],
        empty=states["empty"],
        unseen=states["unseen"],
        objects=objects,
        agreement=_f1(later),
        verdict=verdict,
        advice=advice,
    )


def _verdict(
    earlier: Sequence[Boxing], later: Sequence[Boxing], objects: dict[str, int], left: int
) -> tuple[Verdict, str]:
    if not left:
        return "finished", "Every picture has been looked at. New ones join at the next start."
    if not later:
        return "more", "Box every object in a few pictures. The model then proposes boxes."
    before, now = _f1(earlier) or 0, _f1(later) or 0
    needed = FEW_BOXES if now >= NEARLY_FULL else MANY_BOXES
    if rare := [name for name, count in objects.items() if count < needed]:
        which = "" if rare == [ANY_OBJECT] else f" of {listing(rare)}"
        return "more", f"More pictures will help: there are few boxes{which} so far."
    counted = min(sum(each.objects for each in half) for half in (earlier, later))
    if len(earlier) < FEWEST_PICTURES or counted < FEWEST_OBJECTS:
        return "more", "More pictures will help, and show how fast the model still learns."
    if now - before >= SMALL_GAIN:
        return "more", "More pictures will help: the proposals are still getting better."
    if now < WEAK:
        return "weak", (
            "The proposals are poor, and no longer improve. See that every object has a box, and "
            "that the classes can be told apart. 'attrilens train --find' shows the worst misses."
        )
    return "enough", "The proposals no longer improve, so more pictures will help little."


def _f1(boxings: Sequence[Boxing]) -> float | None:
    total = sum(each.objects + (each.proposed or 0) for each in boxings)
    return 2 * sum(each.right for each in boxings) / total if total else None
