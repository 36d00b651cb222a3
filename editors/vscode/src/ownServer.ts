// The extension's own copy of the server: a virtual environment made from the wheel in the .vsix.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as vscode from "vscode";
import { findProgram, IS_WINDOWS, isProgram, run } from "./programs";

const PYTHONS = ["python3", "python", "python3.13", "python3.12", "python3.11", "py"];
const VERSION_CHECK = "import sys; sys.exit(sys.version_info < (3, 11))";

interface Step {
  program: string;
  args: string[];
  fix: string;
}

export class OwnServer {
  private readonly folder: string;
  private readonly wheel: string;
  /** Written last, with the wheel's hash, so an interrupted or older install is never started. */
  private readonly receipt: string;

  constructor(
    context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const dist = context.asAbsolutePath("dist");
    this.wheel = join(dist, readdirSync(dist).find((name) => name.endsWith(".whl")) ?? "");
    this.folder = join(context.globalStorageUri.fsPath, "server");
    this.receipt = join(this.folder, "wheel.sha256");
  }

  get wasInstalled(): boolean {
    return existsSync(this.receipt);
  }

  find(): string | undefined {
    const program = this.script("smol-lsp");
    const isCurrent = this.wasInstalled && readFileSync(this.receipt, "utf8") === this.wheelHash();
    return isCurrent && isProgram(program) ? program : undefined;
  }

  /** Throws an error whose message says what to do. */
  async install(withCuda: boolean): Promise<void> {
    const options = { location: vscode.ProgressLocation.Notification, title: "Installing smol-lsp", cancellable: true };
    await vscode.window.withProgress(options, async (progress, token) => {
      const abort = new AbortController();
      token.onCancellationRequested(() => {
        abort.abort();
      });
      const onLine = (line: string) => {
        this.log.info(line);
        progress.report({ message: line.trim().slice(0, 80) });
      };
      const steps = await this.steps(this.wheel + (withCuda ? "[cuda]" : ""));
      await this.remove();
      for (const { program, args, fix } of steps) {
        if (!(await run(program, args, onLine, abort.signal))) {
          throw new Error(abort.signal.aborted ? "The install was cancelled." : `The install failed. ${fix}`);
        }
      }
      await writeFile(this.receipt, this.wheelHash());
    });
  }

  /** Windows won't delete files that another window has open, nor rename their folder. So the rename comes first. */
  private async remove(): Promise<void> {
    const doomed = `${this.folder}.removing`;
    await rm(doomed, { recursive: true, force: true });
    if (existsSync(this.folder)) {
      const inUse = new Error("The server is in use. Close the other VS Code windows, then try again.");
      await rename(this.folder, doomed).catch((error: unknown) => Promise.reject(IS_WINDOWS ? inUse : (error as Error)));
    }
    await rm(doomed, { recursive: true, force: true });
  }

  private async steps(requirement: string): Promise<Step[]> {
    const fix = "It downloads Python packages: check the network, HTTPS_PROXY and the free disk space, then try again.";
    const python = this.script("python");
    const uv = findProgram("uv");
    if (uv) {
      return [
        { program: uv, args: ["venv", "--no-project", "--python", ">=3.11", this.folder], fix },
        { program: uv, args: ["pip", "install", "--python", python, requirement], fix },
      ];
    }
    const venvFix = "Python could not make a virtual environment. Install python3-venv or uv, then try again.";
    return [
      { program: await this.findPython(), args: ["-I", "-m", "venv", this.folder], fix: venvFix },
      { program: python, args: ["-I", "-m", "pip", "install", "--no-input", requirement], fix },
    ];
  }

  private async findPython(): Promise<string> {
    for (const python of PYTHONS.map(findProgram)) {
      if (python && (await run(python, ["-I", "-c", VERSION_CHECK], this.log.info.bind(this.log)))) {
        return python;
      }
    }
    throw new Error("The install needs uv, or Python 3.11 or later, on the PATH. Install one and restart VS Code.");
  }

  private script(name: string): string {
    return IS_WINDOWS ? join(this.folder, "Scripts", `${name}.exe`) : join(this.folder, "bin", name);
  }

  private wheelHash(): string {
    return createHash("sha256").update(readFileSync(this.wheel)).digest("hex");
  }
}
