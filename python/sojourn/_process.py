"""A Sojourn process that serves one env or one policy."""

from __future__ import annotations

import math
import os
import shutil
import subprocess
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from ._wire import Message, Wire

PROTOCOL = 1  # as in runtime/python/init.lua
SECONDS_TO_END = 2


class SojournError(RuntimeError):
    """An error from Sojourn, or from an env's script."""


def find_executable() -> str:
    """The one that SOJOURN_EXECUTABLE names, or the one that came with this package, or the one in PATH."""
    own = Path(__file__).parent / "bin" / "sojourn"
    found = os.environ.get("SOJOURN_EXECUTABLE") or (str(own) if own.is_file() else shutil.which("sojourn"))
    if not found:
        raise SojournError("cannot find the sojourn executable; put it in PATH, or name it in SOJOURN_EXECUTABLE")
    return found


def plain(value: Any) -> Any:
    """An option's value as JSON can hold it. Sojourn reads "inf" as that number."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def end(process: subprocess.Popen[bytes], descriptors: tuple[int, int], owner: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
    if os.getpid() != owner:  # this is a fork, and the process still serves its parent
        return
    try:
        process.wait(SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Process:
    """It ends with `close`, or when it is collected. It is in a session of its own, where Ctrl-C does not reach it."""

    def __init__(self, kind: str, **request: Any) -> None:
        executable = find_executable()
        (its_reading, writing), (reading, its_writing) = os.pipe(), os.pipe()
        try:
            self._process = subprocess.Popen(
                [executable, "-e", f"require 'sojourn.python'({its_reading}, {its_writing})"],
                stdin=subprocess.DEVNULL,
                pass_fds=(its_reading, its_writing),
                start_new_session=True,
            )
        except OSError as problem:
            os.close(reading)
            os.close(writing)
            raise SojournError(f"cannot run {executable}: {problem.strerror}") from None
        finally:
            os.close(its_reading)
            os.close(its_writing)
        self._wire, self._is_waiting = Wire(reading, writing), False
        self._ending = weakref.finalize(self, end, self._process, (reading, writing), os.getpid())
        try:
            self.described = self.ask("open", kind=kind, protocol=PROTOCOL, **plain(request))
        except BaseException:
            self.close()
            raise

    def ask(self, method: str, **request: Any) -> Message:
        if not self._ending.alive:
            raise SojournError("it has been closed")
        try:
            if self._is_waiting:  # for the reply to a request that Ctrl-C cut short
                self._wire.receive()
                self._is_waiting = False
            self._wire.send({"method": method, **request})
            self._is_waiting = True
            reply = self._wire.receive()
            self._is_waiting = False
        except (EOFError, BrokenPipeError):
            self.close()
            raise SojournError(f"the sojourn process ended with the status {self._process.returncode}") from None
        if "problem" in reply:
            raise SojournError(reply["problem"])
        return reply

    def close(self) -> None:
        self._ending()
