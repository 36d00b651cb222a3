"""Renames random locals and parameters in a TypeScript project, takes every offer, and asks the compiler.

PYTHONPATH=tests python benchmarks/rename_typescript.py FOLDER... --tries 500

A try passes if Tab changed just the places that the compiler's own rename would, so that the program is the same
but for that name. It needs `npm ci` in editors/vscode.
"""

import argparse
import json
import random
import subprocess
from pathlib import Path

from support.tabbing import Project

NEW_NAMES = ("q9", "zz", "renamed", "otherValue")
TYPESCRIPT = Path(__file__).resolve().parent.parent / "editors/vscode/node_modules/typescript"
# For each file named, prints each local's first declaration with the places of its rename.
LIST_RENAMES = """
const ts = require(process.argv[1]), fs = require("fs");
const renames = process.argv.slice(2).flatMap((file) => {
  const text = fs.readFileSync(file, "utf8");
  const service = ts.createLanguageService({
    getScriptFileNames: () => [file], getScriptVersion: () => "", getCurrentDirectory: () => "",
    getScriptSnapshot: (name) => name === file ? ts.ScriptSnapshot.fromString(text) : undefined,
    getCompilationSettings: () => ({ noLib: true, noResolve: true }), getDefaultLibFileName: () => "",
    readFile: () => undefined, fileExists: (name) => name === file,
  });
  const found = [];
  const visit = (node, isLocal) => {
    const declares = ts.isVariableDeclaration(node) || ts.isParameter(node) || ts.isBindingElement(node);
    if (isLocal && declares && ts.isIdentifier(node.name) && node.name.text !== "this") {
      const start = node.name.getStart();
      const all = service.findRenameLocations(file, start, false, false, { providePrefixAndSuffixTextForRename: true });
      // A name in a JSDoc comment is no part of the program.
      const places = all?.filter(({ textSpan }) => !service.getSpanOfEnclosingComment(file, textSpan.start, false));
      if (places) found.push({ file, start, name: node.name.text, places });
    }
    ts.forEachChild(node, (child) => visit(child, isLocal || ts.isFunctionLike(node)));
  };
  visit(service.getProgram().getSourceFile(file), false);
  return found;
});
console.log(JSON.stringify(renames));
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--tries", type=int, default=500)
    arguments, rng = parser.parse_args(), random.Random(0)
    paths = sorted(path for folder in arguments.folders for path in folder.rglob("*.ts") if path.read_bytes().isascii())
    listed = subprocess.check_output(["node", "-e", LIST_RENAMES, TYPESCRIPT, *paths])
    passed = 0
    for rename in rng.sample(json.loads(listed), arguments.tries):
        text, old = Path(rename["file"]).read_text(), rename["name"]
        new = rng.choice([name for name in NEW_NAMES if name not in text])
        wanted, written = text, {}
        for place in sorted(rename["places"], key=lambda each: -each["textSpan"]["start"]):
            start = place["textSpan"]["start"]
            written[start] = place.get("prefixText", "") + new + place.get("suffixText", "")
            wanted = wanted[:start] + written[start] + wanted[start + len(old) :]
        start = rename["start"]
        result = Project({"a.ts": text}).replace("a.ts", start, start + len(old), written[start]).take_all()["a.ts"]
        passed += result == wanted
        for got, right in zip(result.split("\n"), wanted.split("\n"), strict=False):
            if got != right:
                print(f"{rename['file']}: {old}\n  Tab: {got.strip()}\n  tsc: {right.strip()}")
                break
    print(f"{passed} of {arguments.tries} passed")


if __name__ == "__main__":
    main()
