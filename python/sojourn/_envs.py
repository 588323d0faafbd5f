"""Sojourn's envs behind Gymnasium's two interfaces."""

from __future__ import annotations

import os
import warnings
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ._process import Process, plain
from ._wire import Message

Name = str | os.PathLike[str]
Observation = NDArray[np.float32]
MaskedActions = Literal["replace", "error"]

# A seed picks the number of the first episode. The numbers of two seeds lie far apart, so they share no luck.
EPISODES_OF_A_SEED, MOST_EPISODES = 1_000_000_007, 1 << 52


class Rule:
    """One of an env's rules. Calling it gives its action in the state that the env is in."""

    def __init__(self, copies: Copies, name: str, parameters: Message, *, is_single: bool) -> None:
        reply = copies.process.ask("make_rule", name=name, parameters=plain(parameters))
        self.name = name
        self.parameters: dict[str, Any] = dict(reply["parameters"])
        self._copies, self._number, self._is_single = copies, reply["rule"], is_single

    def __call__(self) -> Any:
        actions = self._copies.from_sojourn(self._copies.process.ask("act", rule=self._number)["actions"])
        return actions[0] if self._is_single else actions


class Copies:
    """What the two interfaces share: a batch in a Sojourn process, with actions that count from 0."""

    def __init__(self, name: Name, count: int, masked_actions: MaskedActions, options: Message) -> None:
        if masked_actions not in ("replace", "error"):
            raise ValueError(f'masked_actions must be "replace" or "error", got {masked_actions!r}')
        if "copies" in options:
            raise TypeError("make() gives one copy; make_vec(name, copies) gives several")
        self.process = Process("env", name=name, options={**options, "copies": count})
        described = self.process.described
        self.count, self.replaces = count, masked_actions == "replace"
        self.is_seeded, self.has_warned = "seed" in options, False
        self.mask: NDArray[np.bool_] | None = None
        self.sizes: list[int] = [] if "low" in described else described.get("groups", [described["actions"]])
        self.observation_space = spaces.Box(-np.inf, np.inf, tuple(described["observation"]), np.float32)
        self.action_space: spaces.Space[Any]
        if "low" in described:
            self.action_space = spaces.Box(
                np.array(described["low"], np.float32), np.array(described["high"], np.float32)
            )
        elif "groups" in described:
            self.action_space = spaces.MultiDiscrete(self.sizes)
        else:
            self.action_space = spaces.Discrete(self.sizes[0])
        self.shape = (count, *(self.action_space.shape or ()))

    def reset(self, seeds: list[int] | None, generator: np.random.Generator) -> Message:
        """With no seeds the next episodes start; or the first time, unless the env was given one, random ones."""
        if seeds is None and not self.is_seeded:
            seeds = generator.integers(MOST_EPISODES, size=self.count).tolist()
        inputs = seeds and np.array([1 + int(seed) * EPISODES_OF_A_SEED % MOST_EPISODES for seed in seeds], np.int64)
        reply = self.process.ask("reset", inputs=inputs)
        self.mask, self.is_seeded = reply.get("mask"), True
        return reply

    def step(self, actions: Any) -> Message:
        """The reply also has `replaced`, if any action was."""
        given = np.asarray(actions)
        if given.size != np.prod(self.shape):
            raise ValueError(f"expected {np.prod(self.shape)} numbers as actions, got the shape {given.shape}")
        given, replaced = given.reshape(self.shape), None
        if self.sizes:
            choices = given.astype(np.int64).reshape(self.count, -1)
            if ((choices != given.reshape(choices.shape)) | (choices < 0) | (choices >= self.sizes)).any():
                raise ValueError(f"the actions must be in {self.action_space}, got {actions}")
            replaced = None if self.mask is None else self.make_legal(choices, self.mask)
            given = choices.reshape(self.shape) + 1
        reply = self.process.ask("step", actions=given if self.sizes else given.astype(np.float64))
        self.mask, reply["replaced"] = reply.get("mask"), replaced
        return reply

    def make_legal(self, choices: NDArray[np.int64], mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Puts the nearest legal choice in place of each masked one, and tells in which copies it has."""
        replaced, first = np.zeros(self.count, bool), 0
        for group, size in enumerate(self.sizes):
            legal, chosen, first = mask[:, first : first + size], choices[:, group], first + size
            has_choice = legal.any(axis=1)
            wrong = has_choice & ~legal[np.arange(self.count), chosen]
            if wrong.any():
                self.complain(int(chosen[wrong][0]))
                nearest = np.where(legal, abs(np.arange(size) - chosen[:, None]), size).argmin(axis=1)
                chosen[wrong] = nearest[wrong]
            chosen[~has_choice] = -1  # Sojourn's "no action"
            replaced |= wrong
        return replaced

    def complain(self, action: int) -> None:
        problem = f'{self.process.described["name"]}: the action {action} is masked in info["action_mask"]'
        if not self.replaces:
            raise ValueError(problem)
        if not self.has_warned:
            self.has_warned = True
            warnings.warn(f"{problem}, so the nearest legal one is taken, now and from now on", stacklevel=5)

    def from_sojourn(self, actions: NDArray[Any]) -> NDArray[Any]:
        actions = actions.reshape(self.shape)
        if isinstance(self.action_space, spaces.Box):
            return np.clip(actions.astype(np.float32), self.action_space.low, self.action_space.high)
        return np.maximum(actions.astype(np.int64) - 1, 0)

    def masks(self) -> NDArray[np.bool_]:
        return np.ones((self.count, sum(self.sizes)), bool) if self.mask is None else self.mask.copy()


class Env(gymnasium.Env[Observation, Any]):
    """One copy of an env. `sojourn.make` says what it takes."""

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012 (Gymnasium declares it so)

    def __init__(
        self, name: Name, render_mode: str | None = None, masked_actions: MaskedActions = "replace", **options: Any
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise ValueError(f'render_mode must be None or "ansi", got {render_mode!r}')
        self._copies, self.render_mode = Copies(name, 1, masked_actions, options), render_mode
        self.observation_space, self.action_space = self._copies.observation_space, self._copies.action_space
        self.rules: list[str] = self._copies.process.described["rules"]
        self.names: dict[str, list[str]] = self._copies.process.described["names"]
        self._is_playing = False
        self._begun: Message | None = None  # the next episode, which Sojourn starts as soon as one ends

    def reset(self, *, seed: int | None = None, options: Message | None = None) -> tuple[Observation, Message]:
        super().reset(seed=seed)
        if options:
            raise ValueError("reset() takes no options; give the env's to sojourn.make")
        reply = self._begun if seed is None else None
        reply = reply or self._copies.reset(None if seed is None else [seed], self.np_random)
        self._is_playing, self._begun = True, None
        return reply["observation"][0], {"action_mask": reply["mask"][0].astype(np.int8)} if "mask" in reply else {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Message]:
        if not self._is_playing:
            raise gymnasium.error.ResetNeeded("call reset() before step(), and again when an episode has ended")
        reply, info = self._copies.step(action), Message()
        has_ended = "final_observation" in reply
        prefix = "final_" if has_ended else ""
        if "mask" in reply:
            info.update(
                action_mask=reply[prefix + "mask"][0].astype(np.int8), action_replaced=bool(reply["replaced"][0])
            )
        if "duration" in reply:
            info["duration"] = float(reply["duration"][0])
        if has_ended:
            info["metrics"] = {name: float(value) for _, name, value in reply["metrics"]}
            self._is_playing, self._begun = False, reply
        ending = bool(reply["terminated"][0]), bool(reply["truncated"][0])
        return reply[prefix + "observation"][0], float(reply["reward"][0]), *ending, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, the groups one after another, as MaskablePPO asks for them."""
        mask: NDArray[np.bool_] = self._copies.masks()[0]
        return mask

    def rule(self, name: str, /, **parameters: Any) -> Rule:
        """One of `rules`. If it has parameters and none is given, they are tuned on validation inputs."""
        return Rule(self._copies, name, parameters, is_single=True)

    def render(self) -> Any:
        return self._copies.process.ask("render")["text"] if self.render_mode else None

    def close(self) -> None:
        self._copies.process.close()


class VectorEnv(gymnasium.vector.VectorEnv[Observation, Any, Any]):
    """Many copies of an env. One whose episode ends starts the next in the same step."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012 (Gymnasium declares it so)

    def __init__(self, name: Name, copies: int, masked_actions: MaskedActions = "replace", **options: Any) -> None:
        self.closed = True  # for Gymnasium's finaliser, should the next line fail
        self._copies = Copies(name, copies, masked_actions, options)
        self.num_envs, self.closed = copies, False
        self.single_observation_space = self._copies.observation_space
        self.single_action_space = self._copies.action_space
        self.observation_space = batch_space(self.single_observation_space, copies)
        self.action_space = batch_space(self.single_action_space, copies)
        self.rules: list[str] = self._copies.process.described["rules"]
        self.names: dict[str, list[str]] = self._copies.process.described["names"]

    def reset(
        self, *, seed: int | list[int] | None = None, options: Message | None = None
    ) -> tuple[Observation, Message]:
        if options:
            raise ValueError("reset() takes no options; give the env's to sojourn.make_vec")
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = list(range(seed, seed + self.num_envs))
        reply = self._copies.reset(seed, self.np_random)
        return reply["observation"], self._info_of(reply)

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, Message]:
        reply = self._copies.step(actions)
        info = self._info_of(reply)
        if "final_observation" in reply:
            ended, finals = reply["terminated"] | reply["truncated"], np.full(self.num_envs, None, object)
            for copy in np.flatnonzero(ended):
                finals[copy] = reply["final_observation"][copy]
            metrics = Message()
            for copy, name, value in reply["metrics"]:
                metrics.setdefault(name, np.full(self.num_envs, np.nan))[copy] = float(value)
                metrics.setdefault("_" + name, np.zeros(self.num_envs, bool))[copy] = True
            info.update(final_obs=finals, _final_obs=ended, _final_info=ended)
            info["final_info"] = {"metrics": metrics, "_metrics": ended}
        return reply["observation"], reply["reward"], reply["terminated"], reply["truncated"], info

    def _info_of(self, reply: Message) -> Message:
        """Gymnasium wants beside each entry, with an underscore before its name, the copies that have it."""
        info, mask = Message(), reply.get("mask")
        entries = {
            "action_mask": None if mask is None else mask.astype(np.int8),
            "action_replaced": reply.get("replaced"),
            "duration": reply.get("duration"),
        }
        for name, values in entries.items():
            if values is not None:
                info[name], info["_" + name] = values, np.ones(self.num_envs, bool)
        return info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions of each copy, the groups one after another."""
        return self._copies.masks()

    def rule(self, name: str, /, **parameters: Any) -> Rule:
        """As `Env.rule`. Calling it gives an action for each copy."""
        return Rule(self._copies, name, parameters, is_single=False)

    def close_extras(self, **_: Any) -> None:
        self._copies.process.close()


def make(name: Name, /, **options: Any) -> Env:
    """A Gymnasium env, by a name from `sojourn list` or by its .lua or .so file.

    The options are the env's own, and these:

    - `masked_actions`: "replace" takes the nearest legal action in place of a masked one, and "error" refuses it.
    - `render_mode`: "ansi" has `render()` give the state as text.
    """
    env = Env(name, **options)
    env.spec = EnvSpec("sojourn/Env-v0", "sojourn:Env", kwargs={"name": name, **options})
    return env


def make_vec(name: Name, /, copies: int, **options: Any) -> VectorEnv:
    """As `make`, for a vector env whose copies all step in one call."""
    return VectorEnv(name, copies, **options)
