"""Puts the sojourn executable into the Python package, which pyproject.toml describes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


class BuildWithExecutable(build_py):
    def run(self) -> None:
        super().run()
        subprocess.run(["make", f"-j{os.cpu_count()}", "build/sojourn"], check=True)
        package = Path("python" if self.editable_mode else self.build_lib) / "sojourn"
        (package / "bin").mkdir(parents=True, exist_ok=True)
        shutil.copy("build/sojourn", package / "bin")
        subprocess.run(["strip", package / "bin" / "sojourn"], check=True)


class WheelForThisPlatform(bdist_wheel):
    """The executable ties it to a platform, but to no version of Python."""

    def get_tag(self) -> tuple[str, str, str]:
        self.root_is_pure = False
        platform = super().get_tag()[2]
        self.root_is_pure = True
        return "py3", "none", platform


setup(
    version=re.findall(r'sojourn\.version = "(.*)"', Path("modules/init.lua").read_text())[0],
    cmdclass={"build_py": BuildWithExecutable, "bdist_wheel": WheelForThisPlatform},
    options={"build": {"build_base": "build/python"}},
)
