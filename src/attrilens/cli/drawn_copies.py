"""Copies of pictures with their objects' boxes, in a folder of their own."""

import io
import os
from itertools import takewhile
from pathlib import Path
from typing import Any

from attrilens.cli import outputs
from attrilens.core.progress import silent
from attrilens.errors import InputError
from attrilens.images.drawing import NamedBox, draw_boxes, upright_picture
from attrilens.images.picture import picture_files
from attrilens.model.finding import FoundObjects, finder_of
from attrilens.model.inputs import load_pictures
from attrilens.model.job import Job
from attrilens.storage.contents import ModelContents

STAGE = "Drawing"
_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png")


def copy_paths(
    model: ModelContents, inputs: list[Any], images: Path | None, folder: Path, force: bool
) -> dict[Path, Path]:
    """Where in `folder` each picture's copy goes. It refuses to put one over the user's work."""
    folder = folder.expanduser()
    _refuse_unfit(folder, inputs)
    files = picture_files(load_pictures(model, inputs, images, Job(silent), every_picture=True)[0])
    names = copy_names(sorted(filter(os.path.isfile, files)))
    copies = {file: folder / name for file, name in names.items()}
    originals = set(map(_identity, copies))
    for copy in filter(Path.exists, copies.values()):
        if _identity(copy) in originals:
            raise InputError(f"Drawing would overwrite the input {copy}. Choose another folder.")
        outputs.refuse_others_work(copy, force)
    return copies


def copy_names(files: list[Path]) -> dict[Path, Path]:
    """A distinct name for each file, from the folder that holds them all.

    A picture that is neither JPEG nor PNG has ``.jpg`` added to its name.
    """
    paths = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100 - links stay
    levels = zip(*(path.parent.parts for path in paths.values()), strict=False)
    shared = list(takewhile(lambda level: len(set(level)) == 1, levels))
    depth = max(1, len(shared))  # Files on several drives share not even a root.
    names: dict[Path, Path] = {}
    taken: set[str] = set()
    for path in dict.fromkeys(paths.values()):
        name = Path(*path.parts[depth:])
        if name.suffix.lower() not in _KEPT_SUFFIXES:
            name = name.with_name(f"{name.name}.jpg")
        while str(name).casefold() in taken:
            name = name.with_stem(f"{name.stem}_")
        taken.add(str(name).casefold())
        names[path] = name
    return {file: names[path] for file, path in paths.items()}


def write_copies(
    model: ModelContents, found: FoundObjects, copies: dict[Path, Path], force: bool, job: Job
) -> int:
    """Draw each readable picture that has a place among `copies`, and count the files."""
    written: set[Path] = set()
    each_picture = zip(found.pictures, found.objects.by_picture(len(found.pictures)), strict=True)
    for place, (picture, objects) in enumerate(each_picture if copies else ()):
        job.progress(STAGE, place + 1, len(found.pictures))
        copy = copies.get(picture.source) if isinstance(picture.source, Path) else None
        if copy is None or copy in written or place in found.problems:
            continue
        boxes = [
            NamedBox(tuple(box), f"{found.class_names[label]} {score:.2f}", label)
            for box, label, score in zip(
                objects.boxes.astype(int).tolist(),
                objects.classes.tolist(),
                objects.scores.tolist(),
                strict=True,
            )
        ]
        upright = upright_picture(picture, finder_of(model).tokeniser.levels)
        # The weakest are drawn first, so that the names of the surest lie on top.
        drawn, content = draw_boxes(upright, boxes[::-1]), io.BytesIO()
        drawn.save(content, "PNG" if copy.suffix.lower() == ".png" else "JPEG", quality=92)
        outputs.write(copy, force, [content.getvalue()])
        outputs.remember(copy)
        written.add(copy)
    return len(written)


def _refuse_unfit(folder: Path, inputs: list[Any]) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot draw in {folder}: {existing} is no folder that can be written.")
    for given in inputs:
        if folder.resolve().is_relative_to(Path(given).expanduser().resolve()):
            raise InputError(
                f"{folder} is part of the input {given}, so the copies would later be taken for "
                "its pictures, and counted too. Draw in a folder outside it."
            )


def _identity(path: Path) -> object:
    """What is the same for one file under any name. Some network drives have no inodes."""
    facts = path.stat()
    return (facts.st_dev, facts.st_ino) if facts.st_ino else str(path.resolve()).casefold()
