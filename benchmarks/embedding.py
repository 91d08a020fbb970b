"""JPEG files to features, beside transformers' DINOv2-small as it comes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from attrilens.images.backbones.dinov2 import DEFAULT, PRESETS
from attrilens.images.backbones.registry import choose_backbone
from attrilens.images.embed import embed
from attrilens.images.picture import Picture
from benchmarks.harness import data_folder, measure, versus

PEER = "facebook/dinov2-small"
PEER_BATCH = 16
PHONE_SIZE = (4032, 3024)


def run() -> Iterator[dict[str, str]]:
    """Both sides have their model loaded, and ours has its feature cache off."""
    processor, model = AutoImageProcessor.from_pretrained(PEER), AutoModel.from_pretrained(PEER)

    @torch.inference_mode()
    def stock(paths: list[Path]) -> None:
        for start in range(0, len(paths), PEER_BATCH):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + PEER_BATCH]]
            model(**processor(images=images, return_tensors="pt"))

    small = sorted((data_folder() / "apascal" / "images").glob("*.jpg"))[:192]
    stock(small[:PEER_BATCH])
    with tempfile.TemporaryDirectory() as folder:
        jobs = [
            ("500 px", small, list(PRESETS)),
            ("12 megapixels", _phone_photos(small[:32], Path(folder)), [DEFAULT]),
        ]
        for kind, paths, names in jobs:
            peer = measure(partial(stock, paths), repeats=2)
            for name in names:
                backbone = choose_backbone(name)
                backbone.start()
                pictures = [Picture(path) for path in paths]
                ours = measure(partial(embed, pictures, backbone, cache=False), repeats=2)
                rates = f"{len(paths) / ours.seconds:.0f}, {len(paths) / peer.seconds:.0f} a second"
                job = f"Embed {len(paths)} JPEGs of {kind} with {name} ({rates})"
                yield versus(job, ours, "transformers", peer)


def _phone_photos(originals: list[Path], folder: Path) -> list[Path]:
    """Enlarge pictures and add grain, which brings the files to a phone's 3 MB or so."""
    grain = np.random.default_rng(0).integers(0, 256, PHONE_SIZE[::-1], np.uint8)
    noise = Image.fromarray(grain).convert("RGB")
    for path in originals:
        large = Image.open(path).convert("RGB").resize(PHONE_SIZE, Image.Resampling.BILINEAR)
        Image.blend(large, noise, 0.04).save(folder / path.name, quality=90)
    return [folder / path.name for path in originals]
