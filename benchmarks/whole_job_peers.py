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
BATCH, RATES = 32, (3e-5, 2e-3)


def macro_f1(truth: pd.DataFrame, found: pd.DataFrame) -> float:
    return np.mean([f1_score(truth[name], found[name], average="macro") for name in found])


def logistic_on_dinov2(table: pd.DataFrame, images: Path) -> Predict:
    """Tuned logistic regression on the last layer's class token and mean patch, at 224 px."""
    net = _network().to(torch.bfloat16)

    @torch.inference_mode()
    def features(rows: pd.DataFrame) -> np.ndarray:
        parts = _pixels(rows, images, 224).split(BATCH)
        return np.vstack([_pooled(net, _input(x).bfloat16()).float() for x in parts])

    X, columns = features(table), {name: pd.factorize(table[name]) for name in table.columns[2:]}
    fitted = {name: fit_logistic(X, codes, -1) for name, (codes, _) in columns.items()}

    def predict(rows: pd.DataFrame) -> pd.DataFrame:
        X = features(rows)
        return pd.DataFrame({n: columns[n][1][own(X).argmax(1)] for n, own in fitted.items()})

    return predict


def fine_tuned(table: pd.DataFrame, images: Path, epochs: int) -> Predict:
    """All of DINOv2-small at our size, in bfloat16, with turns and flips, by AdamW in one cycle."""
    torch.manual_seed(0)
    columns = {name: pd.factorize(table[name]) for name in table.columns[2:]}
    y = torch.tensor(np.column_stack([codes for codes, _ in columns.values()]))
    sizes = [len(values) for _, values in columns.values()]
    net, head = _network().train(), torch.nn.Linear(768, sum(sizes))
    optimiser = torch.optim.AdamW([{"params": own.parameters()} for own in (net, head)], fused=True)
    steps = epochs * -(-len(table) // BATCH)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, list(RATES), steps, pct_start=0.15)

    def scores(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.autocast("cpu", torch.bfloat16):
            return head(_pooled(net, x)).float().split(sizes, 1)

    pixels = _pixels(table, images, OURS.size)
    for _ in range(epochs):
        for rows in torch.randperm(len(table)).split(BATCH):
            x = _input(pixels[rows]).rot90(int(torch.randint(4, ())), (2, 3))
            said = scores(x.flip(3) if torch.rand(()) < 0.5 else x)
            optimiser.zero_grad()
            sum(map(torch.nn.functional.cross_entropy, said, y[rows].T, strict=True)).backward()
            torch.nn.utils.clip_grad_norm_(net.parameters(), 1)
            optimiser.step()
            cycle.step()
    net.eval()

    @torch.inference_mode()
    def predict(rows: pd.DataFrame) -> pd.DataFrame:
        parts = (scores(_input(x)) for x in _pixels(rows, images, OURS.size).split(BATCH))
        best = (torch.cat(own).argmax(1).numpy() for own in zip(*parts, strict=True))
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
