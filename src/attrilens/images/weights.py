"""Published weights: fetched once, checked, and kept as a graph that starts quickly."""

import hashlib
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
        with downloading(source.repository):
            path = hf_hub_download(source.repository, name, revision=source.revision)
    content = Path(path).read_bytes()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(
            f"{Path(path).resolve()} is not the published {source.repository}: its checksum "
            "differs. Delete that file, and it will be downloaded again."
        )
    return load(content)


@contextmanager
def downloading(repository: str) -> Iterator[None]:
    """Turn a failed download into an error that says what to do."""
    from huggingface_hub import constants

    try:
        yield
    # The Hub's client passes on the errors of whichever HTTP library that release is built on.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:160]
        raise InputError(
            f"Could not download {repository}. Connect to the internet once, or copy the folder "
            f"models--{repository.replace('/', '--')} from another machine's Hugging Face cache "
            f"into {constants.HF_HUB_CACHE}. The backbone 'classic' needs no download. "
            f"The cause: {cause}"
        ) from error
