"""Two usual ways from labelled pictures to a model of WBCAtt's attributes.

Each takes a table and its folder, and returns a function from another table to its predictions.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.metrics import f1_score
from transformers import AutoModel

from benchmarks.embedding_peers import OURS, scaled
from benchmarks.peers import fit_logistic

Predict = Callable[[pd.DataFrame], pd.DataFrame]
BATCH = 32
# The highest learning rates of the backbone and of the head. `whole_job_rates` is the search.
USUAL_RATES, SEARCHED_RATES = (3e-5, 2e-3), (1e-5, 8e-3)


def macro_f1(truth: pd.DataFrame, predicted: pd.DataFrame) -> float:
    return np.mean([f1_score(truth[name], predicted[name], average="macro") for name in predicted])


@torch.inference_mode()
def last_layer(table: pd.DataFrame, images: Path) -> np.ndarray:
    """DINOv2's usual features: the last layer's class token and mean patch, at 224 px."""
    net = _network().to(torch.bfloat16)
    batches = _pixels(table, images, 224).split(BATCH)
    return np.vstack([_pooled(net, _input(x).bfloat16()).float() for x in batches])


def logistic_on_dinov2(table: pd.DataFrame, images: Path) -> Predict:
    """Logistic regression on `last_layer`, tuned by cross-validation."""
    X = last_layer(table, images)
    columns = {name: pd.factorize(table[name]) for name in table.columns[2:]}
    fitted = {name: fit_logistic(X, codes, -1) for name, (codes, _) in columns.items()}

    def predict(rows: pd.DataFrame) -> pd.DataFrame:
        X = last_layer(rows, images)
        return pd.DataFrame({n: columns[n][1][fit(X).argmax(1)] for n, fit in fitted.items()})

    return predict


def fine_tuned(
    table: pd.DataFrame,
    images: Path,
    epochs: int,
    rates: tuple[float, float] = SEARCHED_RATES,
    size: int = OURS.size,
) -> Predict:
    """All of DINOv2-small, with turns and flips, by AdamW in one cycle.

    Blank cells are skipped. It runs in bfloat16, except on a CPU that would have to emulate that.
    """
    torch.manual_seed(0)
    half = torch.cpu.get_capabilities().get("avx512_bf16", False)
    columns = {name: pd.factorize(table[name]) for name in table.columns[2:]}
    y = torch.tensor(np.column_stack([codes for codes, _ in columns.values()]))
    sizes = [len(values) for _, values in columns.values()]
    net, head = _network().train(), torch.nn.Linear(768, sum(sizes))
    groups = [{"params": module.parameters()} for module in (net, head)]
    optimiser = torch.optim.AdamW(groups, fused=True)
    steps = epochs * -(-len(table) // BATCH)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, list(rates), steps, pct_start=0.15)
    loss = torch.nn.CrossEntropyLoss(ignore_index=-1, reduction="sum")

    def logits(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            return head(_pooled(net, x)).float().split(sizes, 1)

    pixels = _pixels(table, images, size)
    for _ in range(epochs):
        for rows in torch.randperm(len(table)).split(BATCH):
            x = _input(pixels[rows]).rot90(int(torch.randint(4, ())), (2, 3))
            outputs = logits(x.flip(3) if torch.rand(()) < 0.5 else x)
            optimiser.zero_grad()
            (sum(map(loss, outputs, y[rows].T, strict=True)) / len(rows)).backward()
            torch.nn.utils.clip_grad_norm_(net.parameters(), 1)
            optimiser.step()
            cycle.step()
    net.eval()

    @torch.inference_mode()
    def predict(rows: pd.DataFrame) -> pd.DataFrame:
        batches = (logits(_input(x)) for x in _pixels(rows, images, size).split(BATCH))
        best = (torch.cat(parts).argmax(1).numpy() for parts in zip(*batches, strict=True))
        pairs = zip(columns.items(), best, strict=True)
        return pd.DataFrame({name: values[codes] for (name, (_, values)), codes in pairs})

    return predict


def _network() -> torch.nn.Module:
    return AutoModel.from_pretrained(OURS.checkpoint.repository, revision=OURS.checkpoint.revision)


def _pixels(table: pd.DataFrame, images: Path, size: int) -> torch.Tensor:
    opened = (Image.open(images / name).convert("RGB") for name in table.iloc[:, 0])
    return torch.tensor(np.stack([image.resize((size, size)) for image in opened]))


def _input(pixels: torch.Tensor) -> torch.Tensor:
    return torch.tensor(scaled(pixels.numpy()))


def _pooled(net: torch.nn.Module, x: torch.Tensor) -> torch.Tensor:
    tokens = net(x).last_hidden_state
    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
