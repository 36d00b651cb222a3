"""Resolves the dependencies, from wheels alone, for each platform and Python that install.json supports.

It needs uv and the package index, prints each download's size, and exits with 1 where install.json is wrong.
"""

import json
import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

EDITORS = Path(__file__).resolve().parent
_UV_NAMES = {
    ("Linux", "x86_64"): "x86_64-manylinux_2_28",
    ("Linux", "aarch64"): "aarch64-manylinux_2_28",
    ("Darwin", "arm64"): "aarch64-apple-darwin",
    ("Windows_NT", "x86_64"): "x86_64-pc-windows-msvc",
    ("Windows_NT", "arm64"): "aarch64-pc-windows-msvc",
}
_RUNTIMES = {"onnxruntime", "onnxruntime-gpu"}
_SIZE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Target:
    platform: str
    python: str
    with_cuda: bool
    stated_megabytes: int


def targets(plan: dict[str, Any]) -> list[Target]:
    found = []
    for platform in plan["platforms"]:
        name = _UV_NAMES[platform["system"], platform["machine"]]
        supported = SpecifierSet(platform.get("python", plan["python"]))
        for python in supported.filter(f"3.{minor}" for minor in range(100)):
            found.append(Target(name, python, False, platform["megabytes"]))
            if "cudaMegabytes" in platform:
                found.append(Target(name, python, True, platform["cudaMegabytes"]))
    return found


def check(target: Target) -> tuple[bool, str]:
    command = ["uv", "pip", "compile", "--quiet", "pyproject.toml", "--only-binary", ":all:", "--format", "pylock.toml"]
    command += ["--python-platform", target.platform, "--python-version", target.python]
    command += ["--extra", "cuda"] if target.with_cuda else []
    environment = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(command, cwd=EDITORS.parent, env=environment, capture_output=True, text=True)
    if done.returncode:
        return False, " ".join(done.stderr.split())
    packages = tomllib.loads(done.stdout)["packages"]
    runtimes = [package["name"] for package in packages if package["name"] in _RUNTIMES]
    megabytes = sum(package["wheels"][0]["size"] for package in packages) / 1e6
    is_as_stated = abs(target.stated_megabytes / megabytes - 1) <= _SIZE_TOLERANCE
    return len(runtimes) == 1 and is_as_stated, f"{megabytes:.0f} MB, with {' and '.join(runtimes)}"


def main() -> int:
    wanted = targets(json.loads((EDITORS / "install.json").read_text(encoding="utf-8")))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(check, wanted))
    for target, (is_right, found) in zip(wanted, results, strict=True):
        extra = ", CUDA" if target.with_cuda else ""
        print(f"{'ok' if is_right else 'WRONG':6}{target.platform}, Python {target.python}{extra}: {found}")
    return 0 if all(is_right for is_right, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
