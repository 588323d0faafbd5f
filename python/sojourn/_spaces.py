"""A Gymnasium env's spaces, as Sojourn sees them.

The executable holds a copy of this file for Gymnasium envs, so it imports nothing of the package.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray


class UnfitEnvError(ValueError):
    """Says what Sojourn cannot do with an env. It needs no traceback."""


class Observations:
    """Turns observations into vectors, or matrices if they are that already."""

    def __init__(self, space: Space[Any]) -> None:
        if not space.is_np_flattenable:
            raise UnfitEnvError(f"its observations must have a fixed size, but their space is {space}")
        self.space = space
        self.size = spaces.flatdim(space)
        box = space.shape if isinstance(space, spaces.Box) else ()
        self.shape = box if len(box) == 2 else (self.size,)
        has_channels_first = len(box) == 3 and box[0] <= box[2]
        self.picture = box if len(box) == 2 or has_channels_first else None

    def encode(self, observation: Any) -> NDArray[Any]:
        if isinstance(self.space, spaces.Box):
            values = np.asarray(observation)
        else:
            values = np.asarray(spaces.flatten(self.space, observation))
        if values.size != self.size:
            raise UnfitEnvError(f"an observation has {values.size} numbers, but its space is {self.space}")
        return values.reshape(self.shape)


class Actions:
    """Translates actions. Sojourn's are rows of real numbers, or of choices that count from 1."""

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.sizes: list[int] = []
        self.offset: Any = 0
        self.declared: Any
        if isinstance(space, spaces.Discrete):
            self.sizes, self.offset = [int(space.n)], int(space.start) - 1
            self.declared = self.sizes[0]
        elif isinstance(space, spaces.MultiDiscrete):
            self.declared = self.sizes = space.nvec.ravel().tolist()
            self.offset = space.start.ravel() - 1
        elif isinstance(space, spaces.MultiBinary):
            self.declared = self.sizes = [2] * spaces.flatdim(space)
            self.offset = -1
        elif isinstance(space, spaces.Box) and space.low.dtype.kind == "f" and space.is_bounded():
            self.declared = {"low": space.low.ravel().tolist(), "high": space.high.ravel().tolist()}
        else:
            raise UnfitEnvError(
                "its actions must be Discrete, MultiDiscrete, MultiBinary or a Box of real numbers with finite bounds, "
                f"but their space is {space}"
            )

    def decode(self, rows: NDArray[Any]) -> list[Any]:
        if self.sizes:
            rows = np.maximum(rows, 1) + self.offset  # a group with nothing legal in it has the choice 0
        if isinstance(self.space, spaces.Discrete):
            return list(rows.astype(np.int64).ravel().tolist())
        return list(rows.astype(self.space.dtype).reshape(-1, *(self.space.shape or ())))

    def encode(self, actions: list[Any]) -> NDArray[np.float64]:
        rows: NDArray[np.float64] = np.array(actions, np.float64).reshape(len(actions), -1) - self.offset
        return rows
