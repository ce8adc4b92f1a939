"""Puts the top-level folders and cli.py under the one import name, dreamer_lit."""

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

FOLDERS = ("callbacks", "configs", "datamodules")


class BuildWithCli(build_py):
    def find_package_modules(self, package: str, folder: str) -> list[tuple[str, str, str]]:
        cli = [(package, "cli", "cli.py")] if package == "dreamer_lit" else []
        return super().find_package_modules(package, folder) + cli


outside = find_packages(include=[f"{folder}*" for folder in FOLDERS])
setup(
    packages=find_packages(include=["dreamer_lit*"]) + [f"dreamer_lit.{name}" for name in outside],
    package_dir={"dreamer_lit": "dreamer_lit"} | {f"dreamer_lit.{name}": name for name in FOLDERS},
    cmdclass={"build_py": BuildWithCli},
)
