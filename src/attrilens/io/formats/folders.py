"""Which files in a folder hold its annotations."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrilens.errors import InputError
from attrilens.io.formats import voc, yolo
from attrilens.io.formats.files import read_file
from attrilens.io.formats.imported import Imported, Row, declared_values, refuse_layout
from attrilens.io.formats.json_cells import records_of
from attrilens.io.formats.parsing import expecting, parse_json
from attrilens.io.formats.records import read_records
from attrilens.io.formats.sidecars import pictures_for, stem_of
from attrilens.io.formats.splits import kind_of, split_cells
from attrilens.io.paths import is_image_name, walk_files, walk_images
from attrilens.io.tables.declared import SETTINGS
from attrilens.io.tables.table import TABLE_SUFFIXES, read_table

_USUAL_NAMES = re.compile(
    r"metadata\.(jsonl|csv|parquet)|annotations\.xml|_classes\.csv|_annotations\.(csv|.*json)"
)
_LABEL_SUFFIXES = (*TABLE_SUFFIXES, ".tfrecord")


def label_files_in(folder: Path) -> list[Path]:
    """The files that may hold labels."""
    return list(walk_files(folder, lambda name: name.lower().endswith(_LABEL_SUFFIXES)))


def has_pictures(folder: Path) -> bool:
    return next(walk_images(folder), None) is not None


def annotations_in(folder: Path, files: Sequence[Path]) -> Imported | None:
    """The annotations among a folder's `files`, if they are in a layout that is known."""
    by_suffix = {
        suffix: [file for file in files if file.suffix.lower() == suffix]
        for suffix in (".json", ".xml", ".txt")
    }
    if usual := _usual_files(folder, files):
        return _joined(usual, folder)
    if imported := _from_json_beside_pictures(folder, by_suffix[".json"]):
        return imported
    if exports := _json_exports(folder, by_suffix[".json"]):
        main = [file for file in exports if file.name.startswith("instances")] or exports
        imported = _joined(main, folder)
        for file in (each for each in exports if each not in main):
            imported.leave_out("files of other tasks than instances", file.name)
        return imported
    if imported := _from_xml(folder, by_suffix[".xml"]):
        return imported
    if yolo.is_yolo(texts := yolo.label_files(folder, by_suffix[".txt"])):
        return yolo.read_yolo(folder, texts)
    for file in files:
        if file.suffix == ".tfrecord":
            raise refuse_layout(folder, "TFRecord files")
        if file.name == "_annotations.txt":
            raise refuse_layout(folder, "Roboflow's YOLO for Keras")
    return None


def lone_export(folder: Path, files: Sequence[Path]) -> Imported | None:
    """The one JSON file at the top of a folder, if it names pictures."""
    exports = [file for file in files if file.parent == folder and file.suffix.lower() == ".json"]
    with suppress(InputError):
        imported = _joined(exports, folder) if len(exports) == 1 else None
        if imported and any(is_image_name(str(row["image"])) for row in imported.rows[:20]):
            return imported
    return None


def _usual_files(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Those with a tool's usual name. Deeper ones count only in splits, or if they are about all
    the pictures: an old export in a folder of photos does not speak for it.
    """
    named = [file for file in files if _USUAL_NAMES.fullmatch(file.name)]
    paths = {file: file.relative_to(folder).parts[:-1] for file in named}
    near = [file for file, path in paths.items() if not path or any(map(kind_of, path))]
    if len(near) == len(named):
        return near
    homes = {file.parent for file in named}
    covered = all(homes.intersection(picture.parents) for picture in walk_images(folder))
    return named if covered else near


def _json_exports(folder: Path, files: Sequence[Path]) -> list[Path]:
    exports = [file for file in files if file.parent == folder / "annotations"]
    if exports or has_pictures(folder):
        return exports
    return [file for file in files if file.parent == folder]


def _from_json_beside_pictures(folder: Path, files: Sequence[Path]) -> Imported | None:
    """A JSON file of objects for each picture, as LabelMe and Supervisely keep them."""
    if not files:
        return None
    stems = {picture.stem for picture in walk_images(folder)}
    paired = [file for file in files if stem_of(file.name) in stems]
    sample = (paired or files)[:: 1 + len(paired or files) // 20]
    if not any(_is_one_pictures_objects(file, is_paired=bool(paired)) for file in sample):
        return None
    homes = {file.parent for file in paired or files}
    own = [file for file in files if file.parent in homes]
    imported, records, kept = Imported("a JSON file for each picture"), [], []
    for file in own:
        with expecting(file.name, "JSON"):
            record = _one_record(file)
        if record is None or not (stem_of(file.name) in stems or _stated_name(record)):
            imported.leave_out("JSON files that are not about one picture", file.name)
        else:
            records.append(record)
            kept.append(file)
    keys = [_stated_name(record) for record in records]
    stated = [record.pop(key) if key else None for record, key in zip(records, keys, strict=True)]
    pictures = pictures_for(kept, stated, folder, imported)
    whole = [record | picture for record, picture in zip(records, pictures, strict=True)]
    found = read_records(whole, imported.layout, imported.folders[0])
    found.take_account_of(imported)
    return found


def _one_record(file: Path) -> Row | None:
    document = parse_json(file)
    if isinstance(document, list) and len(document) == 1 and _stated_name(document[0]):
        document = document[0]  # As labelImg writes Create ML.
    return document if isinstance(document, dict) else None


def _stated_name(record: object) -> str | None:
    """The field that names a record's picture."""
    fields = record.items() if isinstance(record, dict) else ()
    return next((k for k, v in fields if isinstance(v, str) and is_image_name(v)), None)


def _is_one_pictures_objects(file: Path, is_paired: bool) -> bool:
    """A camera's or a photo library's notes on a picture are not."""
    if file.stat().st_size > 2**26:
        return False
    with suppress(InputError), expecting(file.name, "JSON"):
        record = _one_record(file)
        if record and (is_paired or _stated_name(record)):
            is_labelme = {"shapes", "imagePath"} <= record.keys()
            return is_labelme or read_records([record], "JSON", file.parent).has_boxes
    return False


def _from_xml(folder: Path, files: Sequence[Path]) -> Imported | None:
    paths = {file: file.relative_to(folder).parts[:-1] for file in files}
    listed = [file for file, path in paths.items() if "annotations" in map(str.lower, path[:2])]
    near = [file for file, path in paths.items() if len(path) < 2 or any(map(kind_of, path))]
    for chosen in listed, near:
        kinds = {file: _root_tag(file) for file in chosen}
        if of_voc := [file for file in chosen if kinds[file] == b"annotation"]:
            inside = folder.absolute().name.lower() == "annotations"
            imported = voc.read_voc(of_voc, folder.parent if inside else folder)
        elif of_cvat := [file for file in chosen if kinds[file] == b"annotations"]:
            imported = _joined(of_cvat, folder)
        else:
            continue
        for file in sorted(set(files).difference(of_voc or of_cvat)):
            imported.leave_out("other XML files", file.name)
        return imported
    return None


def _root_tag(file: Path) -> bytes | None:
    with file.open("rb") as stream:
        start = stream.read(2000).replace(b"\0", b"")
    tag = re.search(rb"<(annotations?)\b", start)
    return tag[1] if tag else None


def _joined(files: list[Path], folder: Path) -> Imported:
    """Several files' rows, with each image named from `folder`, and each file as a split."""
    whole = Imported("", folders=[folder])
    splits = split_cells([(*f.relative_to(folder).parts[:-1], f.stem) for f in files])
    for file, split in zip(files, splits, strict=True):
        with expecting(file.name, "JSON or XML"):
            imported = read_file(file) or read_records(
                records_of(read_table(file).records()), "CSV", file.parent
            )
        key, home = imported.image_key, imported.folder
        if len(files) == 1:  # The pictures keep the names that their tool knows them by.
            whole.folders = [home]
        above = Path(os.path.relpath(home, whole.folders[0]))
        for rows, joined in (imported.rows, whole.rows), (imported.empty, whole.empty):
            for row in rows:
                joined.append({"image": _named_from(above, row.pop(key, None))} | split | row)
        whole.unfinished |= {_named_from(above, name) for name in imported.unfinished}
        for name, entry in imported.declares.items():
            earlier: Any = whole.declares.get(name)
            if name != SETTINGS and all(
                isinstance(e, dict) and "values" in e for e in (entry, earlier)
            ):
                entry = entry | declared_values([*earlier["values"], *entry["values"]])
            whole.declares[name] = entry
        whole.layout = imported.layout
        whole.take_account_of(imported)
    return whole


def _named_from(above: Path, name: Any) -> Any:
    return (above / str(name)).as_posix() if name and above.parts else name
