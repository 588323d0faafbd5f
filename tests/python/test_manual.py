"""The commands and snippets of docs/python.md, on small settings."""

import re
import shlex
import sys
from pathlib import Path

from conftest import BRIEFLY, ROOT, command

PAGE = (ROOT / "docs/python.md").read_text()


def test_the_page_can_be_followed(capsys):
    Path("examples").symlink_to(ROOT / "examples")
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    Path(".venv/bin/python").chmod(0o755)
    env_file, *snippets = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    Path("my_env.py").write_text(env_file)

    printed = ""
    for line in re.findall(r"^    sojourn (.*)", PAGE, re.MULTILINE):
        words = shlex.split(line)
        if words[:2] == ["run", "ppo"]:
            words += [*BRIEFLY, "iterations=2"]
        elif words[0] == "run":
            words += ["total_steps=1024", "iterations=2", "validation_episodes=2", "eval.episodes=6"]
        printed += command(*words)
    assert re.search(r"^lean +baseline", printed, re.MULTILINE)

    for snippet in snippets:
        exec(snippet, {})
    assert re.fullmatch(r"\[0\.\d+ +0\.\d+ *\]|\[[01]\. [01]\.\]", capsys.readouterr().out.strip())
