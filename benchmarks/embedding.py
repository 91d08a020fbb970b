"""The default backbone beside the same network, size and pools on other runtimes."""

import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import attrilens
from attrilens.core.progress import silent
from attrilens.images.backbones.dinov2 import PRESETS
from attrilens.images.decode import square_crops
from attrilens.images.embed import embed
from attrilens.images.picture import Picture
from attrilens.io.inputs import read_inputs
from benchmarks.embedding_peers import OURS, Network, networks, on_cores
from benchmarks.harness import data_folder, figures

PHONE_SIZE = (4032, 3024)
ROWS, TIMED, ROUNDS = 1500, 96, 5
TESTS = {"apascal": ("test", "mean_ap"), "wbcatt": ("val", "macro_f1")}


def run() -> Iterator[dict[str, str]]:
    """Every network is loaded, and no feature comes from the cache."""
    parts = {name: (_part(name, "train"), _part(name, test)) for name, (test, _) in TESTS.items()}
    crops = parts["apascal"][0][1][:TIMED]
    small = sorted((data_folder() / "apascal" / "images").glob("*.jpg"))[:TIMED]
    with tempfile.TemporaryDirectory() as folder:
        ours = on_cores(lambda crop: OURS.features(crop)[:, : OURS.pooled_width])
        peers = networks(Path(folder), np.vstack([train[1][:48] for train, _ in parts.values()]))
        every = {"attrilens": ours} | peers
        alone = _rates({name: partial(network, crops) for name, network in every.items()}, TIMED)
        files = {}
        for kind, paths in ("500 px", small), ("12 megapixels", phone_photos(small[:32], folder)):
            jobs = {name: partial(_from_files, network, paths) for name, network in peers.items()}
            for name, backbone in PRESETS.items():
                own = "attrilens" if backbone is OURS else name
                jobs[own] = partial(embed, list(map(Picture, paths)), backbone, cache=False)
            files[kind] = _rates(jobs, len(paths))
    for name in [*every, *(name for name, own in PRESETS.items() if own is not OURS)]:
        row = {"pictures a second": name, "network alone": alone.get(name, "")}
        row |= {f"JPEGs of {kind}": rates[name] for kind, rates in files.items()}
        for data, (_, key) in TESTS.items():
            found = figures(_scores(every[name], *parts[data])[key]) if name in every else ""
            row[f"{data} {key}"] = found
        yield row


def _rates(jobs: dict[str, Callable[[], object]], count: int) -> dict[str, str]:
    """The jobs take turns, so that a change in the machine's speed meets them all."""
    times = [[timeit.timeit(job, number=1) for job in jobs.values()] for _ in range(ROUNDS)]
    return {name: f"{count / t:.0f}" for name, t in zip(jobs, np.median(times, 0), strict=True)}


def _part(name: str, split: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The first rows of a table, and their crops."""
    table = pd.read_csv((folder := data_folder() / name) / f"{split}.csv")[:ROWS]
    pictures = read_inputs(table, images=folder / "images")[0]
    crops = [square_crops(p.source.read_bytes(), [p.box], OURS.size, {})[0] for p in pictures]
    usable = [not isinstance(crop, str) for crop in crops]
    return table[usable], np.stack([crop.pixels for crop in crops if not isinstance(crop, str)])


def _scores(network: Network, train: tuple, test: tuple) -> object:
    model = attrilens.train(train[0], features=network(train[1]), progress=silent)
    return model.evaluate(test[0], features=network(test[1]), progress=silent)


def _from_files(network: Network, paths: list[Path]) -> np.ndarray:
    """Decode as an expert would: on all cores, and no larger than twice the size that is needed."""

    def crop(path: np.ndarray) -> np.ndarray:
        with Image.open(path[0]) as image:
            image.draft("RGB", (2 * OURS.size,) * 2)
            return np.asarray(image.convert("RGB").resize((OURS.size,) * 2))[None]

    return network(on_cores(crop)(np.array(paths)))


def phone_photos(originals: list[Path], folder: str) -> list[Path]:
    """Enlarge pictures and add grain, which brings the files to a phone's 3 MB or so."""
    grain = np.random.default_rng(0).integers(0, 256, PHONE_SIZE[::-1], np.uint8)
    noise = Image.fromarray(grain).convert("RGB")
    for path in originals:
        large = Image.open(path).convert("RGB").resize(PHONE_SIZE, Image.Resampling.BILINEAR)
        Image.blend(large, noise, 0.04).save(Path(folder, path.name), quality=90)
    return [Path(folder, path.name) for path in originals]
