// Builds smol-lsp.vsix: the bundled extension, with the server's wheel beside it.

import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const extension = resolve(import.meta.dirname, "..");
const repository = resolve(extension, "../..");
const dist = join(extension, "dist");
const WHEEL_SOURCES = ["pyproject.toml", "README.md", "LICENSE", "server", "inference", "models", "editors/web"];

function buildWheel() {
  // In place, setuptools would also pack deleted files that linger in build/.
  const copy = mkdtempSync(join(tmpdir(), "smol-lsp-wheel-"));
  const pip = ["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", dist, copy];
  const uv = ["build", "--quiet", "--wheel", "--out-dir", dist, copy];
  try {
    for (const name of WHEEL_SOURCES) {
      cpSync(join(repository, name), join(copy, name), { recursive: true });
    }
    const succeeds = (program, args) => spawnSync(program, args, { stdio: "inherit" }).status === 0;
    if (!succeeds("uv", uv) && !succeeds("python3", pip) && !succeeds("python", pip)) {
      throw new Error("Could not build the server's wheel. That needs uv, or Python 3.11 or later with pip.");
    }
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}

rmSync(dist, { recursive: true, force: true });
buildWheel();
cpSync(join(repository, "LICENSE"), join(dist, "LICENSE"));
await build({
  entryPoints: [join(extension, "src/extension.ts")],
  outdir: dist,
  bundle: true,
  platform: "node",
  external: ["vscode"],
});
await createVSIX({
  cwd: extension,
  packagePath: join(extension, "smol-lsp.vsix"),
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
