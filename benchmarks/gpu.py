"""The default backbone on a GPU, beside transformers with the same network, size and pools."""

import shutil
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import attrilens
from attrilens.core.progress import silent
from attrilens.images.cache import cache_folder
from attrilens.images.decode import square_crops
from attrilens.images.seen_files import SETTLING_SECONDS
from benchmarks.embedding import phone_photos
from benchmarks.embedding_peers import OURS
from benchmarks.gpu_peers import BATCH, Transformers
from benchmarks.harness import data_folder, empty_cache

ROUNDS, ORIGINALS, CROPS = 3, 128, 16_384
COUNTS = {"224 px": 16_000, "500 px": 8_000, "12 megapixels": 640}


def run() -> Iterator[dict[str, str]]:
    """Every network is loaded. attrilens starts each round with an empty cache, and fills it."""
    ours, peer = OURS.on("cuda"), Transformers()
    ours.start()
    cells, photos = (
        sorted((data_folder() / name / "images").iterdir())[:ORIGINALS]
        for name in ("wbcatt", "apascal")
    )
    crops = np.stack(
        [square_crops(p.read_bytes(), [None], ours.size, {})[0].pixels for p in photos]
    )
    crops = np.resize(crops, (CROPS, *crops.shape[1:]))
    batches = torch.from_numpy(crops).permute(0, 3, 1, 2).contiguous().pin_memory().split(BATCH)
    alone = {"attrilens": partial(ours.features, crops), "peer": partial(peer.features, batches)}
    yield {"card": torch.cuda.get_device_name()} | _rates(alone, CROPS)

    with tempfile.TemporaryDirectory() as large:
        originals = cells, photos, phone_photos(photos[:8], large)
        for (kind, count), files in zip(COUNTS.items(), originals, strict=True):
            with empty_cache() as folder:
                paths = _distinct_copies(files, count, folder)
                jobs = {"attrilens": partial(_embed_anew, paths)}
                yield {"JPEGs": kind} | _rates(jobs | peer.jobs(paths, count < 1000), count)


def _embed_anew(paths: list[Path]) -> None:
    shutil.rmtree(cache_folder(), ignore_errors=True)
    attrilens.embed(paths, device="cuda", progress=silent)


def _distinct_copies(files: list[Path], count: int, folder: Path) -> list[Path]:
    """A number behind the picture gives each copy a checksum of its own."""
    contents = [file.read_bytes() for file in files]
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_bytes(contents[number % len(contents)] + b"%d" % number)
    time.sleep(SETTLING_SECONDS)
    return paths


def _rates(jobs: dict[str, Callable[[], object]], count: int) -> dict[str, str]:
    """Pictures a second: the median of rounds in which the jobs take turns, and their range."""
    for job in jobs.values():
        job()  # Processes start, and kernels load.
    times = [[timeit.timeit(job, number=1) for job in jobs.values()] for _ in range(ROUNDS)]
    return {
        name: f"{np.median(rates):,.0f} ({rates.min():,.0f} to {rates.max():,.0f})"
        for name, rates in zip(jobs, count / np.transpose(times), strict=True)
    }
