"""The head and its gradient. Each output has its own softmax over the patches, and own values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class AttentionHead:
    """From tokens (b, p, d) through h hidden units to log-odds (b, t).

    Attributes
    ----------
    inward, position : (d, h) and (p, h); the hidden units are ``relu(tokens @ inward + position)``.
    keys, values : (h, t) where each output looks, and what a patch says for it.
    overall, bias : (h, t) on the patches' mean, and (t,).
    """

    inward: np.ndarray
    position: np.ndarray
    keys: np.ndarray
    values: np.ndarray
    overall: np.ndarray
    bias: np.ndarray

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        return self._read(self._hidden(tokens, self.position))[0]

    def evidence(self, tokens: np.ndarray) -> np.ndarray:
        """Each patch's part (b, p, t) in the log-odds, beyond that of an average patch."""
        hidden = self._hidden(tokens, self.position)
        _, shares, votes = self._read(hidden)
        parts = shares * (votes - votes.mean(1, keepdims=True)) + hidden @ self.overall / len(
            self.position
        )
        return np.asarray(parts - parts.mean(1, keepdims=True))

    def gradient(
        self,
        tokens: np.ndarray,
        patches: np.ndarray,
        T: np.ndarray,
        weight: np.ndarray,
        kept: np.ndarray,
    ) -> AttentionHead:
        """Of the log loss against `T` (b, t), where each cell has a `weight`.

        `tokens` are of some `patches` alone, and `kept` (b, h) scales the hidden units, as dropout.
        """
        hidden = self._hidden(tokens, self.position[patches])
        hidden *= kept[:, None]
        logits, shares, votes = self._read(hidden)
        error = weight * ((1 + np.tanh(logits / 2)) / 2 - T)
        to_values = shares * error[:, None]
        to_keys = to_values * (votes - (shares * votes).sum(1, keepdims=True))
        outward = np.concatenate([to_keys, to_values], axis=2).reshape(-1, 2 * T.shape[1])
        keys, values = np.split(hidden.reshape(len(outward), -1).T @ outward, 2, axis=1)
        back = (outward @ np.hstack([self.keys, self.values]).T).reshape(hidden.shape)
        back += (error @ self.overall.T / len(patches))[:, None]
        back *= kept[:, None]
        back *= hidden > 0
        position = np.zeros_like(self.position)
        position[patches] = back.sum(0)
        inward = tokens.reshape(len(outward), -1).T @ back.reshape(len(outward), -1)
        return AttentionHead(inward, position, keys, values, hidden.mean(1).T @ error, error.sum(0))

    def _hidden(self, tokens: np.ndarray, position: np.ndarray) -> np.ndarray:
        hidden = (tokens.reshape(-1, tokens.shape[2]) @ self.inward).reshape(*tokens.shape[:2], -1)
        hidden += position
        return np.asarray(np.maximum(hidden, 0, out=hidden))

    def _read(self, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log-odds, and each patch's share and value (b, p, t)."""
        both = hidden.reshape(-1, hidden.shape[2]) @ np.hstack([self.keys, self.values])
        scores, votes = np.split(both.reshape(*hidden.shape[:2], -1), 2, axis=2)
        shares = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
        shares /= shares.sum(1, keepdims=True)
        return (shares * votes).sum(1) + hidden.mean(1) @ self.overall + self.bias, shares, votes


def stacked(heads: Sequence[AttentionHead]) -> dict[str, np.ndarray]:
    """The arrays of several heads, each with the heads along a new first axis."""
    return {name: np.stack([getattr(head, name) for head in heads]) for name in heads[0].arrays()}


def unstacked(arrays: Mapping[str, np.ndarray]) -> tuple[AttentionHead, ...]:
    """The inverse of `stacked`."""
    own = [arrays[field.name] for field in fields(AttentionHead)]
    return tuple(AttentionHead(*parts) for parts in zip(*own, strict=True))
