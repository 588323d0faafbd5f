"""Messages to and from Sojourn, in the format of modules/store/wire.lua.

The executable holds a copy of this file for Gymnasium envs, so it imports nothing of the package.
"""

from __future__ import annotations

import json
import os
import struct
from typing import Any

import numpy as np

Message = dict[str, Any]

LENGTHS = struct.Struct("=QQ")
DTYPE_NAMES = {np.dtype(name): name for name in ("bool", "int64", "float32", "float64")}


class Wire:
    """Two file descriptors. A wait for a message may be interrupted, and taken up again."""

    def __init__(self, reading: int, writing: int) -> None:
        self._reading, self._writing = reading, writing
        self._buffer = bytearray()

    def send(self, message: Message) -> None:
        plain: Message = {"arrays": []}
        elements = []
        for name, value in message.items():
            if isinstance(value, np.ndarray):
                plain["arrays"].append([name, DTYPE_NAMES[value.dtype], value.shape, value.nbytes])
                elements.append(value.tobytes())
            elif value is not None:
                plain[name] = value
        head, body = json.dumps(plain, allow_nan=False).encode(), b"".join(elements)
        rest = memoryview(LENGTHS.pack(len(head), len(body)) + head + body)
        while rest:
            rest = rest[os.write(self._writing, rest) :]

    def receive(self) -> Message:
        """Raises EOFError if the other side has gone."""
        self._fill(LENGTHS.size)
        head_bytes, body_bytes = LENGTHS.unpack_from(self._buffer)
        start = LENGTHS.size + head_bytes
        self._fill(start + body_bytes)
        frame = self._buffer[: start + body_bytes]
        del self._buffer[: len(frame)]
        message: Message = json.loads(frame[LENGTHS.size : start])
        for name, dtype, shape, size in message.pop("arrays"):
            message[name] = np.frombuffer(frame[start : start + size], dtype).reshape(shape)
            start += size
        return message

    def _fill(self, wanted: int) -> None:
        while len(self._buffer) < wanted:
            more = os.read(self._reading, 1 << 16)
            if not more:
                raise EOFError
            self._buffer += more
