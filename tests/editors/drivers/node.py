"""Runs those of the extension's modules that need no VS Code."""

import json
import subprocess

from editors.drivers.manual import REPOSITORY
from editors.drivers.requirements import missing, program

_EXTENSION = REPOSITORY / "editors/vscode"


def evaluated(module: str, expression: str, before: str = "") -> object:
    """The expression knows the module as `it`. `before` runs first, and may stand in for parts of Node.js."""
    esbuild = _EXTENSION / "node_modules/.bin/esbuild"
    if not esbuild.exists():
        missing("the extension's node_modules")
    node = program("node")
    bundle = [esbuild, _EXTENSION / f"src/{module}.ts", "--bundle", "--platform=node", "--format=iife"]
    code = subprocess.check_output([*bundle, "--global-name=it"], text=True)
    script = f"{before};\n{code};\n(async () => console.log(JSON.stringify((await ({expression})) ?? null)))()"
    return json.loads(subprocess.check_output([node, "-"], input=script, text=True))
