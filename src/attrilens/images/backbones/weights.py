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


@dataclass(frozen=True)
class Checkpoint:
    """A publisher's weights on the Hub, with the `sha256` of their file and their tokens' `width`.

    In the `spiky` layers a few hidden values are tens of times larger than all the rest, which
    would round to zero as integers. Their last product stays in float32.
    """

    repository: str
    revision: str
    sha256: str
    megabytes: int
    width: int
    spiky: tuple[int, ...] = ()


def published_weights(source: Checkpoint, progress: Progress) -> dict[str, np.ndarray]:
    """A checkpoint's arrays: from a file put in our cache by hand, the Hub's cache, or the Hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.numpy import load

    name, revision = source.repository, source.revision
    by_hand = cache_folder() / "weights" / f"{name.rpartition('/')[2]}.safetensors"
    path = str(by_hand) if by_hand.is_file() else try_to_load_from_cache(name, FILE, None, revision)
    if not isinstance(path, str):
        what = f"{name} ({source.megabytes} MB, Apache-2.0)"
        progress.note(f"Downloading {what} from the Hugging Face Hub. This happens once.")
        advice = (
            f"Or fetch https://huggingface.co/{name}/resolve/{revision}/{FILE} on another machine, "
            f"and save it here as {by_hand}."
        )
        with downloading(name, advice):
            path = hf_hub_download(name, FILE, revision=revision)
    content = Path(path).read_bytes()
    if hashlib.sha256(content).hexdigest() != source.sha256:
        raise InputError(
            f"{Path(path).resolve()} is not the published {name}: its checksum differs. Delete "
            "that file, and it will be downloaded again."
        )
    return load(content)


@contextmanager
def downloading(repository: str, advice: str) -> Iterator[None]:
    """Keep the Hub client's telemetry off, and turn its failure into an error with the cause."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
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
