"""What other tools call the pictures that we write answers for."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from attrilens.io.paths import LOCAL_FILES, is_link, with_slashes


@dataclass(frozen=True)
class PictureNames:
    """Each picture's name in a CVAT task, and its URL in Label Studio.

    Those URLs start from the `document_root`, and Label Studio serves them only if a `storage`
    below that root holds the files. Both are None if no URL is a local file's.
    """

    names: list[str]
    urls: list[str]
    document_root: Path | None = None
    storage: Path | None = None


def picture_names(
    sources: Sequence[Path | bytes], given: Sequence[str], images: Path | None, from_a_tool: bool
) -> PictureNames:
    """Names start from `images`, or else from the folder that holds all the files, as those of a
    task of loose files do. The `given` ones stay if they came `from_a_tool`.
    """
    files = {
        row: Path(os.path.abspath(source))  # noqa: PTH100 - links stay as the user has them
        for row, source in enumerate(sources)
        if isinstance(source, Path)
    }
    names, urls = list(map(with_slashes, given)), list(given)
    if not files or len({file.anchor for file in files.values()}) > 1:
        return PictureNames(names, urls)
    common = home = Path(os.path.commonpath([file.parent for file in files.values()]))
    if images and common.is_relative_to(named := os.path.abspath(images.expanduser())):  # noqa: PTH100
        home = Path(named)
    root = Path.cwd() if Path.cwd() in common.parents else common.parent
    is_served = [is_link(name) or name.startswith((LOCAL_FILES, "/data/upload/")) for name in given]
    for row, file in files.items():
        if not from_a_tool or is_served[row]:
            names[row] = file.relative_to(home).as_posix()
        if not is_served[row]:
            urls[row] = (
                f"{LOCAL_FILES}d={quote(file.relative_to(root).as_posix(), errors='replace')}"
            )
    return PictureNames(names, urls) if all(is_served) else PictureNames(names, urls, root, common)
