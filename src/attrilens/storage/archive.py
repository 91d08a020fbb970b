"""The model file: one zip of ``.npy`` arrays and a JSON header. Reading it runs no code."""

import json
import math
import os
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from attrilens.errors import InputError
from attrilens.files import atomic

FORMAT = "attrilens"
VERSION = 3
HEADER = "header.json"
MAX_BYTES = 2**30
MAX_HEADER_BYTES = 2**24
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, EOFError, OSError, RuntimeError,
    ValueError, KeyError, TypeError, AttributeError, OverflowError,
)  # fmt: skip


def write_archive(
    path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    """Write a model file atomically. The same header and arrays give the same bytes."""
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        checksums = {}
        for name in sorted(arrays):
            member = _member(f"{name}.npy")
            with archive.open(member, "w") as stream:
                npy.write_array(stream, np.asarray(arrays[name], order="C"), (1, 0), False)
            checksums[name] = member.CRC
        envelope = {
            "format": FORMAT,
            "version": VERSION,
            "arrays": checksums,
            "checksum": _checksum(json.loads(json.dumps(header))),
            "model": header,
        }
        archive.writestr(_member(HEADER), json.dumps(envelope))
        _refuse_vast(path, archive.start_dir, archive.getinfo(HEADER).file_size)


def read_archive(path: str | os.PathLike[str]) -> tuple[int, Any, dict[str, np.ndarray]]:
    """Read the format's version, the header and the arrays, or say why not."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    with file:
        if file.read(2) != b"PK":
            raise _foreign(path)
        _refuse_vast(path, os.fstat(file.fileno()).st_size, 0)
        try:
            with zipfile.ZipFile(file) as archive:
                envelope = _envelope(archive, path)
                arrays = {n: _array(archive, n, crc) for n, crc in envelope["arrays"].items()}
            return envelope["version"], envelope["model"], arrays
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"The model {path} is damaged: cut short, or altered since it was saved. "
                "Copy it again, or train it again."
            ) from error


def _member(name: str) -> zipfile.ZipInfo:
    """An uncompressed member that records neither the time nor the system."""
    member = zipfile.ZipInfo(name)
    member.create_system, member.external_attr = 3, 0o644 << 16
    return member


def _checksum(model: object) -> int:
    return zlib.crc32(json.dumps(model, sort_keys=True).encode())


def _foreign(path: object) -> InputError:
    return InputError(f"{path} is not an attrilens model. Give a file made by 'attrilens train'.")


def _refuse_vast(path: object, size: int, header_size: int) -> None:
    for what, found, limit in (
        ("", size, MAX_BYTES),
        ("header of the ", header_size, MAX_HEADER_BYTES),
    ):
        if found > limit:
            raise InputError(
                f"The {what}model {path} takes {math.ceil(found / 2**20):,} MB unpacked; "
                f"the limit is {limit >> 20:,} MB."
            )


def _envelope(archive: zipfile.ZipFile, path: object) -> dict[str, Any]:
    if HEADER not in archive.namelist():
        raise _foreign(path)
    members = archive.infolist()
    _refuse_vast(path, sum(m.file_size for m in members), archive.getinfo(HEADER).file_size)
    # Only deflate unpacks in steps, so only it is held to the size that a member declares.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise ValueError("compression")
    with archive.open(HEADER) as stream:
        envelope = json.loads(stream.read(MAX_HEADER_BYTES))
    if not isinstance(envelope, dict) or envelope.get("format") != FORMAT:
        raise _foreign(path)
    if envelope["version"] > VERSION:
        raise InputError(
            f"The model {path} has format {envelope['version']}, from a newer attrilens; this one "
            f"reads up to {VERSION}. Upgrade attrilens."
        )
    known = envelope["version"] in range(1, VERSION + 1)
    whole = len(members) == len(envelope["arrays"]) + 1
    if not known or not whole or envelope["checksum"] != _checksum(envelope["model"]):
        raise ValueError("header")
    return envelope


def _array(archive: zipfile.ZipFile, name: str, checksum: int) -> np.ndarray:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as stream:
        # The zip reader holds the bytes to the member's checksum, and the header holds that.
        if checksum != member.CRC or _declared_size(stream) != member.file_size:
            raise ValueError(name)
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def _declared_size(stream: IO[bytes]) -> int:
    """The length of a ``.npy`` file by its own header, known before any memory is set aside."""
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("version")
    shape, _, dtype = npy.read_array_header_1_0(stream)
    return stream.tell() + math.prod(shape) * dtype.itemsize
