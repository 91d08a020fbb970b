"""Published weights: fetched once, checked, and kept as a graph that starts quickly."""

import hashlib
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from attrilens.core.work import Progress
from attrilens.errors import InputError
from attrilens.images.recipes import WEIGHTS


def published_weights(sha256: str, progress: Progress) -> dict[str, np.ndarray]:
    """The arrays of one of the `WEIGHTS`, from the Hub's cache or else from the Hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.numpy import load

    source, name = WEIGHTS[sha256], "model.safetensors"
    path = try_to_load_from_cache(source.repository, name, revision=source.revision)
    if not isinstance(path, str):
        what = f"{source.repository} ({source.megabytes} MB, Apache-2.0)"
        progress(f"Downloading {what} from the Hugging Face Hub. This happens once.", 0, 0)
        with downloading(source.repository, "Only the backbone 'classic' needs no download."):
            path = hf_hub_download(source.repository, name, revision=source.revision)
    content = Path(path).read_bytes()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(
            f"{Path(path).resolve()} is not the published {source.repository}: its checksum "
            "differs. Delete that file, and it will be downloaded again."
        )
    return load(content)


@contextmanager
def downloading(repository: str, advice: str) -> Iterator[None]:
    """Turn a failed download into an error that says what to do."""
    from huggingface_hub import constants

    try:
        yield
    # The Hub's client passes on the errors of whichever HTTP library that release is built on.
    except Exception as error:
        cause = textwrap.shorten(str(error), 200, placeholder=" ...")
        raise InputError(
            f"Could not download {repository}. {advice} Connect to the internet once, or copy the "
            f"folder models--{repository.replace('/', '--')} from another machine's Hugging Face "
            f"cache into {constants.HF_HUB_CACHE}. The cause: {cause}"
        ) from error
