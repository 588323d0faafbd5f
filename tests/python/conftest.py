"""The tests of both bridges. `make test` names the executable in SOJOURN_EXECUTABLE."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
os.environ["SOJOURN_EXECUTABLE"] = str(Path(os.environ.get("SOJOURN_EXECUTABLE", ROOT / "build/sojourn")).resolve())

BRIEFLY = ["copies=4", "rollout_steps=16", "hidden=[8]", "validation_episodes=2", "eval.episodes=6", "quiet=true"]


def command(*words, status=0):
    """Runs sojourn with this Python as its python3, and returns what it printed."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    outcome = subprocess.run(
        [os.environ["SOJOURN_EXECUTABLE"], *map(str, words)],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, "PATH": path},
    )
    assert outcome.returncode == status, outcome.stderr
    return outcome.stdout + outcome.stderr


def lua(code):
    return command("-e", f"local sojourn = require 'sojourn'\n{code}")


def rows_of(path):
    with open(path) as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
