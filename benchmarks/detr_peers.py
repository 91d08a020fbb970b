"""facebook/detr-resnet-50 through transformers: finding objects with it, and fine-tuning it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched, chain, count, islice

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_convert
from torchvision.transforms.v2 import functional as transforms
from transformers import DetrForObjectDetection, get_linear_schedule_with_warmup

from attrilens.core.finding.detections import Detections
from attrilens.dataset.scenes import Scenes
from attrilens.images.backbones.base import IMAGENET_MEAN, IMAGENET_STD
from attrilens.images.backbones.weights import downloading
from attrilens.images.picture import Picture

REPOSITORY = "facebook/detr-resnet-50"
# The shorter side and the most for the longer one, as its image processor has them.
PUBLISHED_SIDE, LONGEST_SIDE = 800, 1333
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
COCO_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
# Its authors leave the first stage of the ResNet as it is.
TRAINED_STAGES = "layer2", "layer3", "layer4"
TIMED = 3


@dataclass(frozen=True)
class Recipe:
    """The pictures' shorter `side`, and AdamW's `rate`, of which the ResNet gets a tenth."""

    side: int
    rate: float
    batch: int
    frozen_resnet: bool

    def __str__(self) -> str:
        resnet = "frozen" if self.frozen_resnet else "trained"
        return f"{self.side} px, rate {self.rate:g}, batch {self.batch}, ResNet {resnet}"


@dataclass(frozen=True)
class Detr:
    """A network, the shorter `side` that it reads at, and its output for each of our classes."""

    network: DetrForObjectDetection
    side: int
    outputs: list[int]

    @torch.inference_mode()
    def find(self, pictures: list[Picture], device: str = DEVICE) -> Detections:
        """Each query's box, with the likeliest of our classes."""
        network, parts = self.network.to(device).eval(), []
        for place, picture in enumerate(pictures):
            pixels, size = _pixels(picture, self.side)
            output = network(pixels[None].to(device))
            scores, classes = output.logits[0].softmax(1)[:, self.outputs].cpu().max(1)
            shares = box_convert(output.pred_boxes[0].cpu(), "cxcywh", "xyxy").clamp(0, 1)
            places, boxes = np.full(len(scores), place), shares.numpy() * np.tile(size, 2)
            parts.append(Detections(places, boxes, classes.numpy(), scores.numpy()))
        return Detections.joined(parts)


def as_published(class_names: tuple[str, ...], side: int = PUBLISHED_SIDE) -> Detr:
    """The network as it was trained on COCO, asked only about PASCAL's classes."""
    network = _load()
    outputs = [network.config.label2id[COCO_NAMES.get(name, name)] for name in class_names]
    return Detr(network, side, outputs)


def fine_tuned(scenes: Scenes, recipe: Recipe, steps: int, seed: int = 0) -> Detr:
    """Train on a GPU if there is one. `seconds_a_step` says what the processor would take."""
    *_, network = _training(scenes, recipe, steps, seed, DEVICE)
    return Detr(network, recipe.side, list(range(len(scenes.class_names))))


def seconds_a_step(scenes: Scenes, recipe: Recipe) -> float:
    """What a step of fine-tuning takes on two cores."""
    return _median_seconds(_training(scenes, recipe, 1 + TIMED, 0, "cpu"))


def seconds_a_picture(detr: Detr, pictures: list[Picture]) -> float:
    """What it takes on two cores from a file to its boxes."""
    return _median_seconds(detr.find([picture], "cpu") for picture in pictures[: 1 + TIMED])


def _median_seconds(work: Iterator[object]) -> float:
    """The time between items on two cores that lose nothing by sharing the work.

    That is half of one thread's time on the processor, which other programs hardly change.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    ends = [time.process_time() for _ in work]
    torch.set_num_threads(threads)
    return float(np.median(np.diff(ends))) / 2


def _training(
    scenes: Scenes, recipe: Recipe, steps: int, seed: int, device: str
) -> Iterator[DetrForObjectDetection]:
    """Yield the network after each step. Dropout is off, since so few steps cannot overfit."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    labels = dict(enumerate(scenes.class_names))
    network = _load(id2label=labels, ignore_mismatched_sizes=True, auxiliary_loss=True, dropout=0.0)
    resnet = network.to(device).train().model.backbone
    for name, weight in resnet.named_parameters():
        weight.requires_grad_(not recipe.frozen_resnet and any(s in name for s in TRAINED_STAGES))
    slow = list(resnet.parameters())
    fast = [weight for name, weight in network.named_parameters() if ".backbone." not in name]
    groups = [{"params": fast}, {"params": slow, "lr": recipe.rate / 10}]
    optimiser = torch.optim.AdamW(groups, recipe.rate, weight_decay=1e-4, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 20, steps)

    objects = scenes.objects.by_picture(len(scenes.pictures))
    order = chain.from_iterable(rng.permutation(len(objects)) for _ in count())
    for batch in islice(batched(order, recipe.batch, strict=False), steps):
        examples = [_example(scenes.pictures[i], objects[i], recipe.side, rng) for i in batch]
        pixels, classes, boxes = zip(*examples, strict=True)
        targets = [
            {"class_labels": y.to(device), "boxes": box.to(device)}
            for y, box in zip(classes, boxes, strict=True)
        ]
        network(torch.stack(pixels).to(device), labels=targets).loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.1)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        yield network


def _example(
    picture: Picture, objects: Detections, side: int, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Pixels, classes and DETR's form of boxes, flipped at random along each axis."""
    pixels, size = _pixels(picture, side)
    boxes = box_convert(torch.tensor(objects.boxes / np.tile(size, 2)).float(), "xyxy", "cxcywh")
    for column, axis in (0, 2), (1, 1):
        if rng.random() < 0.5:
            pixels = pixels.flip(axis)
            boxes[:, column] = 1 - boxes[:, column]
    return pixels, torch.tensor(objects.classes).long(), boxes


def _pixels(picture: Picture, side: int) -> tuple[torch.Tensor, tuple[int, int]]:
    """The network's input, and the picture's own width and height."""
    with Image.open(picture.source) as image:
        resized = transforms.resize(image.convert("RGB"), [side], max_size=LONGEST_SIDE)
    pixels = transforms.pil_to_tensor(resized) / 255
    return transforms.normalize(pixels, IMAGENET_MEAN, IMAGENET_STD), image.size


def _load(**settings: object) -> DetrForObjectDetection:
    with downloading(REPOSITORY, "This benchmark needs it."):
        network = DetrForObjectDetection.from_pretrained(REPOSITORY, **settings)
    return network.to(dtype=torch.float32, memory_format=torch.channels_last)
