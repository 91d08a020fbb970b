"""transformers on a GPU, in half precision and large batches, behind each way to decode JPEGs."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate
from torch.utils.data import DataLoader
from torchvision.io import ImageReadMode, decode_jpeg, read_file
from transformers import BitImageProcessor

from attrilens.core.blocks.threads import cores
from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from benchmarks.embedding_peers import OURS, Pooled

BATCH, SIZE = 128, (OURS.size, OURS.size)
_PROCESSOR = BitImageProcessor(
    size={"height": OURS.size, "width": OURS.size},
    do_center_crop=False,
    image_mean=IMAGENET_MEAN,
    image_std=IMAGENET_STD,
)


class Transformers:
    def __init__(self) -> None:
        self.net = Pooled().eval().half().cuda()
        self.mean, self.std = (
            255 * torch.tensor(own, device="cuda")[:, None, None]
            for own in (IMAGENET_MEAN, IMAGENET_STD)
        )

    @torch.inference_mode()
    def features(self, batches: Iterable[torch.Tensor]) -> np.ndarray:
        """Batches of bytes are scaled on the GPU. Nothing waits for it until the end."""
        found = []
        for batch in batches:
            x = batch.cuda(non_blocking=True)
            found.append(self.net((x - self.mean) / self.std if x.dtype == torch.uint8 else x))
        return torch.cat(found).cpu().numpy()

    def by_nvjpeg(self, paths: Sequence[Path], batch: int) -> np.ndarray:
        def decode(files: list[torch.Tensor]) -> torch.Tensor:
            images = decode_jpeg(files, ImageReadMode.RGB, "cuda")
            if len({image.shape for image in images}) == 1:
                groups = [torch.stack(images)]
            else:
                groups = [image[None] for image in images]
            return torch.cat([_resized(group.float()) for group in groups]).clamp(0, 255).byte()

        starts = range(0, len(paths), batch)
        return self.features(decode(list(map(read_file, paths[i : i + batch]))) for i in starts)

    def jobs(self, paths: Sequence[Path], large: bool) -> dict[str, Callable[[], np.ndarray]]:
        return {
            "its image processor": partial(self.features, _loader(_by_processor, paths)),
            "Pillow, decoding small": partial(self.features, _loader(_by_pillow, paths)),
            "torchvision": partial(self.features, _loader(_by_torchvision, paths)),
            "nvJPEG": partial(self.by_nvjpeg, paths, 32 if large else 4 * BATCH),
        }


def _loader(decode: Callable, paths: Sequence[Path]) -> DataLoader:
    """Its processes stay from round to round, as those of attrilens do."""
    batch = min(BATCH, len(paths) // (2 * cores()))  # Every worker gets a share.
    how = {"num_workers": cores(), "pin_memory": True, "persistent_workers": True}
    return DataLoader(paths, batch, collate_fn=decode, **how)


def _resized(images: torch.Tensor) -> torch.Tensor:
    return interpolate(images, SIZE, mode="bicubic", antialias=True)


def _by_processor(paths: list[Path]) -> torch.Tensor:
    return _PROCESSOR([Image.open(path) for path in paths], return_tensors="pt")["pixel_values"]


def _by_pillow(paths: list[Path]) -> torch.Tensor:
    crops = []
    for path in paths:
        with Image.open(path) as image:
            image.draft("RGB", (2 * OURS.size,) * 2)
            crops.append(np.asarray(image.convert("RGB").resize(SIZE)))
    return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2)


def _by_torchvision(paths: list[Path]) -> torch.Tensor:
    images = (decode_jpeg(read_file(path), ImageReadMode.RGB) for path in paths)
    return torch.cat([_resized(image[None]) for image in images])
