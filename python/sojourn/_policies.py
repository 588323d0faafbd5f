"""Policies that Sojourn has trained."""

from __future__ import annotations

import os
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._process import Process
from ._spaces import Actions, Observations
from ._wire import Message


class Policy:
    """It takes one observation, or a batch of them along the first axis. `load_policy` makes one."""

    def __init__(self, process: Process, env: gymnasium.Env[Any, Any] | None) -> None:
        self._process = process
        self._spaces = None if env is None else (Observations(env.observation_space), Actions(env.action_space))
        self.greedy: bool = process.described["greedy"]

    def act(self, observation: Any, mask: ArrayLike | None = None, episode_start: ArrayLike | None = None) -> Any:
        """An action for each observation. `mask` tells the legal ones.

        A policy with memory moves on by a step, after clearing the rows that `episode_start` marks.
        """
        request, is_single = self._request(observation, mask, episode_start)
        actions, described = self._process.ask("act", **request)["actions"], self._process.described
        if "low" in described:
            actions = np.clip(actions, described["low"], described["high"]).astype(np.float32)
        if self._spaces:
            actions = np.array(self._spaces[1].decode(actions))
        elif "low" not in described:
            actions = np.maximum(actions.astype(np.int64) - 1, 0)
        if not is_single:
            return actions
        return actions[0].item() if actions.ndim == 1 else actions[0]

    __call__ = act

    def probabilities(self, observation: Any, mask: ArrayLike | None = None) -> NDArray[np.float32]:
        """The chance of each action, the groups one after another. The memory stays as it is."""
        request, is_single = self._request(observation, mask, None)
        chances: NDArray[np.float32] = self._process.ask("probabilities", **request)["probabilities"]
        return chances.reshape(-1) if is_single else chances

    def reset(self) -> None:
        """Clears the memory, for a new episode in every row."""
        self._process.ask("reset")

    def close(self) -> None:
        self._process.close()

    def _request(
        self, observation: Any, mask: ArrayLike | None, episode_start: ArrayLike | None
    ) -> tuple[Message, bool]:
        space = self._spaces[0].space if self._spaces else None
        is_box = isinstance(space, gymnasium.spaces.Box)
        if self._spaces and not is_box:
            observation = self._spaces[0].encode(observation)
        values = np.asarray(observation, np.float32)
        shape = tuple(self._process.described.get("observation", values.shape[-1:]))
        given = space.shape or () if space and is_box else shape
        is_single = values.shape == given
        if not is_single and values.shape[1:] != given:
            raise ValueError(f"expected an observation of the shape {given}, or a batch of those, got {values.shape}")
        values = values.reshape(-1, *shape)
        if mask is not None:
            mask = np.asarray(np.hstack(mask) if isinstance(mask, tuple) else mask, bool).reshape(len(values), -1)
        if episode_start is not None:
            episode_start = np.asarray(episode_start, bool).reshape(len(values))
        return {"observation": values, "mask": mask, "episode_start": episode_start}, is_single


def load_policy(
    path: str | os.PathLike[str],
    *,
    env: gymnasium.Env[Any, Any] | None = None,
    greedy: bool | None = None,
    seed: int = 1,
    checkpoint: str | int | None = None,
    script: str | os.PathLike[str] | None = None,
) -> Policy:
    """The policy of a run folder, or of the safetensors file that `sojourn export` has written.

    - `env`: the Gymnasium env that it learned on. It is needed if that has observations other than vectors and
      matrices, or actions other than vectors and choices from 0.
    - `greedy`: whether it takes its likeliest action. By default it acts as it was scored.
    - `seed`: of the actions that it draws.
    - `checkpoint`: "latest", "best" or an iteration. By default it is the one that the run scored.
    - `script`: a Lua file that defines layers of your own.
    """
    return Policy(Process("policy", path=path, greedy=greedy, seed=seed, checkpoint=checkpoint, script=script), env)
