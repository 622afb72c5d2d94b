"""Walker's alias method on the host: a draw from any row of a table of distributions in constant time."""

from __future__ import annotations

import numpy as np
from jaxtyping import Float, Int


class AliasTable:
    """Each row as V equal cells. Cell v gives v with probability `keep`, and otherwise its `alias`."""

    def __init__(self, rows: Float[np.ndarray, "K V"]) -> None:
        self.width = rows.shape[1]
        # Side by side, so that a draw touches one cache line.
        cells = np.empty(rows.shape, [("keep", np.float32), ("alias", np.int32)])
        for row, weights in zip(cells, rows, strict=True):
            row["keep"], row["alias"] = _share_out(weights.astype(np.float64))
        self.cells = cells.ravel()

    def draw(self, rng: np.random.Generator, rows: Int[np.ndarray, " N"]) -> Int[np.ndarray, " N"]:
        """One column for each of the given row numbers."""
        position = rng.random(len(rows))
        position *= self.width
        column = position.astype(np.int32)
        position -= column
        cell = self.cells.take(rows.astype(np.intp, copy=False) * self.width + column)
        # Arithmetic, since np.where would mispredict a branch on each draw.
        return column + (position >= cell["keep"]) * (cell["alias"] - column)


def _share_out(weights: Float[np.ndarray, " V"]) -> tuple[Float[np.ndarray, " V"], Int[np.ndarray, " V"]]:
    """Fill the light cells in order from the heavy ones in order, as two cumulative sums.

    A heavy entry fills every light cell whose shortfall starts within its surplus. What it gives beyond that
    surplus, it takes in turn from the next heavy entry.
    """
    keep = weights * (len(weights) / weights.sum())
    is_heavy = keep >= min(1, keep.max())
    light, heavy = np.flatnonzero(~is_heavy), np.flatnonzero(is_heavy)
    shortfall = np.concatenate([[0], np.cumsum(1 - keep[light])])
    surplus = np.cumsum(keep[heavy] - 1)
    filled = np.minimum(shortfall.searchsorted(surplus), len(light))
    filled[-1] = len(light)
    alias = np.empty(len(weights), np.int32)
    alias[light] = np.repeat(heavy, np.diff(filled, prepend=0))
    alias[heavy] = np.append(heavy[1:], heavy[-1])
    keep[heavy] = 1 - (shortfall[filled] - surplus)
    return keep, alias
