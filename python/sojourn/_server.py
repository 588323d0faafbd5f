"""Steps a Gymnasium env for Sojourn, which runs this file with the other two that it holds.

Each request names a batch of copies, and a method of `Batch`. modules/envs/gym/driver.lua is the other side.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import functools
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ._spaces import Actions, Observations, UnfitEnvError
from ._wire import Message, Wire

Env = gymnasium.Env[Any, Any]
Rules = dict[str, Callable[[Any, Message], Any]]

TRIAL_STEPS = 20


@functools.cache
def load(source: str) -> tuple[Callable[..., Env], Rules]:
    """What makes the env of "gym:ID" or of a file, and the file's rules."""
    if source.startswith("gym:"):
        return functools.partial(gymnasium.make, source.removeprefix("gym:")), {}
    path = Path(source)
    sys.path.insert(0, str(path.parent))
    name = f"{path.stem}_env" if path.stem in sys.modules else path.stem
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification
    assert specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    known = set(gymnasium.registry)
    specification.loader.exec_module(module)

    rules = getattr(module, "baselines", {})
    if not (isinstance(rules, dict) and all(isinstance(key, str) and callable(rule) for key, rule in rules.items())):
        raise UnfitEnvError("baselines must be a dict from names to functions of the observation and the info")
    if hasattr(module, "make_env"):
        return module.make_env, rules
    registered = set(gymnasium.registry) - known
    if len(registered) == 1:
        return functools.partial(gymnasium.make, registered.pop()), rules
    classes = [
        found
        for _, found in inspect.getmembers(module, inspect.isclass)
        if issubclass(found, gymnasium.Env) and found.__module__ == name
    ]
    if len(classes) != 1:
        names = ", ".join(found.__name__ for found in classes) or "none"
        raise UnfitEnvError(f"it must define a function make_env, or one subclass of gymnasium.Env; it has {names}")
    return classes[0], rules


def read_keywords(given: Message | list[str]) -> Message:
    """The command line gives words such as "g=9.81", whose values are read as Python's if they can be."""
    if isinstance(given, dict):
        return given
    keywords = {}
    for word in given:
        name, has_value, text = str(word).partition("=")
        if not has_value:
            raise UnfitEnvError(f"kwargs must be words such as [size=5,windy=true], got {word}")
        keywords[name.strip()] = {"true": True, "false": False}.get(text, text)
        with contextlib.suppress(ValueError, SyntaxError):
            keywords[name.strip()] = ast.literal_eval(text)
    return keywords


def mask_of(env: Env, info: Message, has_method: bool) -> NDArray[np.bool_] | None:
    """The legal actions, the groups one after another."""
    mask = info.get("action_mask", info.get("mask"))
    if mask is None and has_method:
        mask = env.get_wrapper_attr("action_masks")()
    return None if mask is None else np.hstack(mask).astype(bool)


class Batch:
    """Copies of one env, with what each has last shown."""

    def __init__(self, request: Message) -> None:
        factory, self.rules = load(request["source"])
        keywords = read_keywords(request.get("kwargs", {}))
        if "max_steps" in request and getattr(factory, "func", None) is gymnasium.make:
            keywords["max_episode_steps"] = request["max_steps"]
        self.make = functools.partial(factory, **keywords)
        self.envs = [self.make()]
        if not isinstance(self.envs[0], gymnasium.Env):
            raise UnfitEnvError(f"make_env must return a gymnasium.Env, got {self.envs[0]!r}")
        self.observations = Observations(self.envs[0].observation_space)
        self.actions = Actions(self.envs[0].action_space)
        self.has_mask_method = self.envs[0].has_wrapper_attr("action_masks")
        _, info = self.envs[0].reset(seed=0)
        self.is_masked = bool(self.actions.sizes) and mask_of(self.envs[0], info, self.has_mask_method) is not None
        self.shown: dict[int, tuple[Any, Message]] = {}

    def open(self, _: Message) -> Message:
        specification = self.envs[0].spec
        return {
            "observation": self.observations.shape,
            "picture": self.observations.picture,
            "actions": self.actions.declared,
            "max_steps": specification and specification.max_episode_steps,
            "is_masked": self.is_masked,
            "rules": sorted(self.rules),
            "repeats": self.try_out() == self.try_out(),
        }

    def try_out(self) -> bytes:
        """The start of one episode, under the first legal actions or a fixed draw."""
        env, trace = self.envs[0], b""
        space = copy.deepcopy(self.actions.space)
        space.seed(0)
        observation, info = env.reset(seed=1)
        for _ in range(TRIAL_STEPS):
            action = space.sample()
            if self.is_masked:
                groups = np.split(self.legal(env, info), np.cumsum(self.actions.sizes)[:-1])
                action = self.actions.decode(np.array([[group.argmax() + 1 for group in groups]]))[0]
            trace += self.observations.encode(observation).tobytes()
            observation, reward, terminated, truncated, info = env.step(action)
            trace += repr(reward).encode()
            if terminated or truncated:
                break
        return trace

    def legal(self, env: Env, info: Message) -> NDArray[np.bool_]:
        mask = mask_of(env, info, self.has_mask_method)
        if mask is None or mask.size != sum(self.actions.sizes):
            got = "none" if mask is None else mask.size
            raise UnfitEnvError(f'info["action_mask"] must always have {sum(self.actions.sizes)} entries, got {got}')
        return mask

    def sights(self, copies: list[int], prefix: str = "") -> Message:
        """What some copies have last shown, as arrays."""
        observations = [self.observations.encode(self.shown[index][0]) for index in copies]
        masks = [self.legal(self.envs[index], self.shown[index][1]) for index in copies] if self.is_masked else None
        return {
            prefix + "observations": np.array(observations, np.float32),
            prefix + "masks": masks and np.array(masks),
        }

    def replay(self, request: Message) -> Message:
        """Starts an episode in some copies, and takes the actions that it has had so far."""
        copies = [number - 1 for number in request["copies"]]
        self.envs += [self.make() for _ in range(len(self.envs), max(copies) + 1)]
        for index, seed, history in zip(copies, request["seeds"], request["histories"], strict=True):
            env = self.envs[index]
            self.shown[index] = env.reset(seed=seed)
            for action in self.actions.decode(np.array(history).reshape(-1, request["width"])):
                observation, _, terminated, truncated, info = env.step(action)
                self.shown[index] = env.reset(seed=seed) if terminated or truncated else (observation, info)
        return self.sights(copies)

    def step(self, request: Message) -> Message:
        """Steps every copy. One whose episode ends starts the next at once, which spares a request."""
        rewards, endings, ended = [], [], []
        for index, action in enumerate(self.actions.decode(request["actions"])):
            observation, reward, terminated, truncated, info = self.envs[index].step(action)
            self.shown[index] = observation, info
            rewards.append(float(reward))
            endings.append(1 if terminated else 2 if truncated else 0)
            if terminated or truncated:
                ended.append(index)
                if self.is_masked and mask_of(self.envs[index], info, self.has_mask_method) is None:
                    self.shown[index] = observation, {**info, "action_mask": [True] * sum(self.actions.sizes)}
        reply = {"rewards": np.array(rewards), "endings": endings, **self.sights(list(range(len(rewards))))}
        reply["metrics"] = [
            [index + 1, str(name), repr(float(value))]  # as text, since JSON has no NaN
            for index, (_, info) in self.shown.items()
            if isinstance(info.get("metrics"), dict)
            for name, value in info["metrics"].items()
            if isinstance(value, int | float | np.number | np.bool_)
        ]
        for index in ended:
            self.shown[index] = self.envs[index].reset(seed=int(request["next_seeds"][index]))
        return {**reply, **self.sights(ended, "first_")} if ended else reply

    def act(self, request: Message) -> Message:
        rule = self.rules[request["rule"]]
        return {"actions": self.actions.encode([rule(*self.shown[index]) for index in range(len(self.envs))])}

    def close(self) -> None:
        for env in self.envs:
            env.close()


def describe(problem: BaseException) -> str:
    """An error with the calls that led to it, from the first one outside this file."""
    if isinstance(problem, UnfitEnvError):
        return str(problem)
    calls = problem.__traceback__
    while calls and calls.tb_frame.f_code.co_filename.startswith("<"):
        calls = calls.tb_next
    return "Python raised an error.\n" + "".join(traceback.format_exception(type(problem), problem, calls)).rstrip()


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    wire, batches = Wire(descriptor, descriptor), dict[int, Batch]()
    with contextlib.suppress(EOFError, ConnectionError):
        wire.send({})
        while True:
            request = wire.receive()
            try:
                for number in request["dropped"]:
                    if number in batches:
                        batches.pop(number).close()
                if request["method"] == "open":
                    batches[request["batch"]] = Batch(request)
                reply = getattr(batches[request["batch"]], request["method"])(request)
            except (Exception, SystemExit) as problem:
                reply = {"problem": describe(problem).encode(errors="replace").decode()}
            wire.send(reply)
    for batch in batches.values():
        batch.close()
