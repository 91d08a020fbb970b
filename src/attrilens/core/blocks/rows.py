"""A feature matrix as a run of row blocks, so that one pass serves memory, disk and a cluster."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from attrilens.core.blocks.mapper import Mapper
from attrilens.core.blocks.row_file import RowFile
from attrilens.core.feature_layout import FeatureLayout
from attrilens.errors import InputError

BLOCK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class MappedFile:
    """An array on disk. Mapping it anew for each block lets its pages leave the process."""

    path: Path
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.asarray(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[rows])


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a source, of which only those at `keep` count when it is given."""

    source: Any
    span: slice
    first_row: int
    keep: np.ndarray | None = None

    def __len__(self) -> int:
        return self.span.stop - self.span.start if self.keep is None else len(self.keep)

    @property
    def row_numbers(self) -> np.ndarray:
        """Where its rows were among all, before any were left out."""
        return self.first_row + (np.arange(len(self)) if self.keep is None else self.keep)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker can open a mapped file, but rows from a temporary one travel to it."""
        if isinstance(self.source, RowFile):
            return Block, (self.load(), slice(0, len(self)), self.first_row)
        return Block, (self.source, self.span, self.first_row, self.keep)

    def load(self, dtype: np.dtype | None = None) -> np.ndarray:
        """Return the rows, dense and in C order. They may be the caller's: never write to them."""
        part = self.source[self.span]
        if self.keep is not None:
            part = part[self.keep]
        return np.ascontiguousarray(part.toarray() if hasattr(part, "toarray") else part, dtype)


@dataclass(frozen=True)
class _Joined:
    """Blocks as the source of one."""

    blocks: tuple[Block, ...]
    dtype: np.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.vstack([block.load(self.dtype) for block in self.blocks])[rows]


@dataclass(frozen=True)
class _Reordered:
    """Rows from all over some blocks as the source of one: `order` puts `blocks` in its own."""

    blocks: _Joined
    order: np.ndarray

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.blocks[:][self.order[rows]]


@dataclass(frozen=True)
class _Narrowed:
    """The first columns of a block as the source of one."""

    block: Block
    width: int

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.block.load()[rows, : self.width]


@dataclass(frozen=True)
class Rows:
    """Features of shape (n, d), read a block of rows at a time as `dtype`. The `layout` names
    their columns.
    """

    blocks: tuple[Block, ...]
    layout: FeatureLayout
    dtype: np.dtype
    mapper: Mapper = map

    @classmethod
    def of(cls, X: Any, mapper: Mapper = map, layout: FeatureLayout | None = None) -> Rows:
        """Wrap a 2-d array, memory map or sparse matrix, without copying it."""
        return X if isinstance(X, Rows) else cls.stacked([X], mapper, layout)

    @classmethod
    def stacked(
        cls, shards: Sequence[Any], mapper: Mapper = map, layout: FeatureLayout | None = None
    ) -> Self:
        """Wrap shards of one width. Float64 stays float64; the rest is read as float32."""
        width = shards[0].shape[1]
        step = max(256, BLOCK_BYTES // (4 * max(width, 1)))
        blocks, first = [], 0
        for shard in shards:
            n = shard.shape[0]
            source = shard.tocsr() if hasattr(shard, "tocsr") else _file_behind(shard)
            for start in range(0, n, step):
                span = slice(start, min(start + step, n))
                if isinstance(source, MappedFile | RowFile):
                    blocks.append(Block(source, span, first + start))
                else:
                    part = (shard if source is None else source)[span]
                    blocks.append(Block(part, slice(0, span.stop - start), first + start))
            first += n
        dtype = np.result_type(np.float32, *(shard.dtype for shard in shards))
        return cls(tuple(blocks), layout or FeatureLayout.of(width), dtype, mapper)

    def __len__(self) -> int:
        return sum(len(block) for block in self.blocks)

    @property
    def width(self) -> int:
        return self.layout.width

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def _spans(self) -> Iterator[tuple[Block, slice]]:
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + len(block))
            start += len(block)

    def select(self, mask: np.ndarray) -> Self:
        """Keep the rows where `mask` is true, without reading any."""
        blocks = []
        for block, span in self._spans():
            keep = np.flatnonzero(mask[span])
            if len(keep) == len(block):
                blocks.append(block)
            elif len(keep):
                blocks.append(replace(block, keep=keep if block.keep is None else block.keep[keep]))
        return replace(self, blocks=tuple(blocks))

    def take(self, rows: np.ndarray) -> Self:
        """The rows with these numbers, in this order, without reading any."""
        if len(rows) == len(self) and (rows == np.arange(len(rows))).all():
            return self
        blocks, step = [], max(map(len, self.blocks))
        for start in range(0, len(rows), step):
            wanted, order = np.unique(rows[start : start + step], return_inverse=True)
            mask = np.bincount(wanted, minlength=len(self)) > 0
            source = _Reordered(_Joined(self.select(mask).blocks, self.dtype), order)
            blocks.append(Block(source, slice(0, len(order)), start))
        return replace(self, blocks=tuple(blocks))

    def joined(self, count: int) -> Self:
        """The same rows with each `count` blocks as one, for a pass whose results are large."""
        runs = (self.blocks[i : i + count] for i in range(0, len(self.blocks), count))
        blocks = (
            Block(_Joined(run, self.dtype), slice(0, sum(map(len, run))), run[0].first_row)
            for run in runs
        )
        return replace(self, blocks=tuple(blocks))

    def map[T](self, function: Callable[..., T], *aligned: np.ndarray) -> Iterator[T]:
        """Yield ``function(block, *the same rows of each aligned array)``, in row order.

        `function` must pickle: a module's own function, or a `functools.partial` of one.
        """
        tasks = ((block, [array[span] for array in aligned]) for block, span in self._spans())
        return self.mapper(partial(_run, function, self.dtype), tasks)

    def sum(self, function: Callable[..., Sequence[Any]], *aligned: np.ndarray) -> list[np.ndarray]:
        """Add up, in float64, each of the arrays that `function` returns for a block."""
        results = self.map(function, *aligned)
        totals = [np.array(part, np.float64) for part in next(results)]
        for result in results:
            for total, part in zip(totals, result, strict=True):
                total += part
        return totals

    def stack(self, function: Callable[..., np.ndarray], *aligned: np.ndarray) -> np.ndarray:
        """Join the rows that `function` returns for each block."""
        out = np.empty(0)
        for (_, span), part in zip(self._spans(), self.map(function, *aligned), strict=True):
            if span.start == 0:
                out = np.empty((len(self), *part.shape[1:]), part.dtype)
            out[span] = part
        return out

    def load(self) -> np.ndarray:
        """Copy every row into one array."""
        return replace(self, mapper=map).stack(np.asarray)

    def without_probe(self) -> Rows:
        """The same rows without an attention probe's log-odds, which have seen labels."""
        if self.layout.probe is None:
            return self
        layout = self.layout.with_probe(0)
        blocks = (
            Block(_Narrowed(block, layout.width), slice(0, len(block)), block.first_row)
            for block in self.blocks
        )
        return replace(self, blocks=tuple(blocks), layout=layout)

    def check_finite(self, name: str = "X") -> None:
        """Refuse NaN and infinity, naming the first row (counted from 0) that holds one."""
        for block, bad in zip(self.blocks, self.map(_rows_not_finite), strict=True):
            if len(bad):
                row = block.row_numbers[bad[0]]
                raise InputError(
                    f"{name} has NaN or infinity in row {row} (counted from 0). "
                    "Remove that row or fill in its values."
                )


def hash_rows(X: np.ndarray) -> np.ndarray:
    """A 64-bit number for each row of floats, the same for equal rows. Model files keep them."""
    words = X.view(np.uint32)
    powers = np.cumprod(np.full(words.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    return np.asarray(np.einsum("ij,j->i", words, powers))


def _file_behind(array: Any) -> MappedFile | RowFile | None:
    """The file that `array` is, or maps whole and read-only, if there is one."""
    if isinstance(array, RowFile):
        return array
    whole = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    if whole and array.mode == "r" and array.flags.c_contiguous and array.filename:
        return MappedFile(Path(array.filename), array.dtype, array.offset, array.shape)
    return None


def _run[T](function: Callable[..., T], dtype: np.dtype, task: tuple[Block, list[np.ndarray]]) -> T:
    block, aligned = task
    return function(block.load(dtype), *aligned)


def _rows_not_finite(X: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isfinite(X).all(axis=1))
