"""Published weights: fetched once from the Hugging Face Hub, and checked."""

import hashlib
import ssl
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from attrilens.core.progress import Progress
from attrilens.errors import InputError
from attrilens.images.cache import cache_folder

FILE = "model.safetensors"
# In seconds. Mirrors ask for an HF_HUB_ETAG_TIMEOUT of years, which overflows the client's poll.
LONGEST_WAIT = 24 * 3600


@dataclass(frozen=True)
class Checkpoint:
    """A publisher's weights on the Hub, with the `sha256` of their file and their tokens' `width`.

    In the `spiky` layers a few hidden values are tens of times larger than all the rest, which
    would round to zero as integers. Their last product stays in float32. For each layer, `bounds`
    has a bound on the outputs of its attention and of its GELU, for ``static_int8``. They come
    from ``benchmarks/bounds.py``.
    """

    repository: str
    revision: str
    sha256: str
    megabytes: int
    width: int
    spiky: tuple[int, ...] = ()
    bounds: tuple[tuple[float, float], ...] = ()


def published_weights(source: Checkpoint, progress: Progress) -> dict[str, np.ndarray]:
    """A checkpoint's arrays."""
    from safetensors.numpy import load_file

    return load_file(published_file(source, FILE, source.sha256, progress))


def published_file(source: Checkpoint, file: str, sha256: str, progress: Progress) -> Path:
    """One of a checkpoint's files: put in our cache by hand, in the Hub's cache, or fetched."""
    from huggingface_hub import hf_hub_download

    name, revision = source.repository, source.revision
    if (path := at_hand(source, file)) is None:
        if file == FILE:
            what = f"{name} ({source.megabytes} MB, Apache-2.0)"
            progress.note(f"Downloading {what} from the Hugging Face Hub. This happens once.")
        advice = (
            f"Or fetch https://huggingface.co/{name}/resolve/{revision}/{file} on another machine, "
            f"and save it here as {_by_hand(source, file)}."
        )
        with downloading(name, advice):
            path = Path(hf_hub_download(name, file, revision=revision))
    with path.open("rb") as content:
        if hashlib.file_digest(content, "sha256").hexdigest() == sha256:
            return path
    raise InputError(
        f"{path.resolve()} is not the published {name}: its checksum differs. Delete that file, "
        "and it will be downloaded again."
    )


def at_hand(source: Checkpoint, file: str = FILE) -> Path | None:
    """Where one of a checkpoint's files is, if it needs no download."""
    from huggingface_hub import try_to_load_from_cache

    if (path := _by_hand(source, file)).is_file():
        return path
    found = try_to_load_from_cache(source.repository, file, None, source.revision)
    return Path(found) if isinstance(found, str) else None


def _by_hand(source: Checkpoint, file: str) -> Path:
    return cache_folder() / "weights" / (source.repository.rpartition("/")[2] + Path(file).suffix)


@contextmanager
def downloading(repository: str, advice: str) -> Iterator[None]:
    """Keep the Hub client's telemetry off, and turn its failure into an error with the cause."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    try:
        yield
    # The Hub's client passes on the errors of whichever HTTP library that release is built on.
    except Exception as error:
        raise InputError(f"Could not download {repository}: {_cause(error)} {advice}") from error
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before


def _cause(error: BaseException) -> str:
    """The first failure of a chain. The client's own last word blames the connection for all."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 407):
        return f"access was refused (HTTP {status}). Check the name, any proxy, and HF_TOKEN."
    if status:
        remedy = "Check the name." if status == 404 else "Try again later."
        return f"the server answered with HTTP {status}. {remedy}"
    text = textwrap.shorten(str(error), 200, placeholder=" ...").rstrip(".")
    if isinstance(error, ssl.SSLError):
        return (
            f"the TLS connection failed ({text}). Behind a proxy with its own certificate, set "
            "SSL_CERT_FILE to that certificate."
        )
    if earlier := error.__cause__ or error.__context__:
        return _cause(earlier)
    on_disk = isinstance(error, OSError) and error.filename
    return f"{text}. {'Check that folder.' if on_disk else 'Connect to the internet once.'}"
