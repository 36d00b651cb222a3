// The extension's own copy of the server: a virtual environment made from the wheel in the .vsix.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as vscode from "vscode";
import { commands, isProgress, MESSAGES, script, type Stage } from "./installPlan";
import { IS_WINDOWS, isProgram, run } from "./programs";

export class OwnServer {
  private readonly folder: string;
  private readonly wheel: string;
  /** Written last, with the wheel's hash, so that an install which was cut short is never started. */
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

  /** Nothing also where the Python that it was made from has gone. */
  find(): string | undefined {
    const isInstalled = existsSync(this.receipt) && isProgram(script(this.folder, "python"));
    return isInstalled ? script(this.folder, "smol-lsp") : undefined;
  }

  get isOutdated(): boolean {
    return readFileSync(this.receipt, "utf8") !== this.wheelHash();
  }

  /** Both throw an error whose message says what to do. */
  install(withCuda: boolean): Promise<void> {
    return this.run("Installing smol-lsp", ["create", "install"], withCuda);
  }

  /** The packages that it depends on stay, NVIDIA's among them, so this downloads little. */
  update(): Promise<void> {
    return this.run("Updating smol-lsp", ["update"], false);
  }

  private async run(title: string, stages: Stage[], withCuda: boolean): Promise<void> {
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    await vscode.window.withProgress(options, async (progress, token) => {
      const abort = new AbortController();
      token.onCancellationRequested(() => {
        abort.abort();
      });
      const onLine = (line: string) => {
        this.log.info(line);
        if (isProgress(line)) {
          progress.report({ message: line.trim().slice(0, 80) });
        }
      };
      for (const stage of stages) {
        const steps = await commands(stage, this.folder, this.wheel + (withCuda ? "[cuda]" : ""));
        if (stage === "create") {
          await this.remove();
        }
        for (const { program, args } of steps) {
          if (!(await run(program, args, onLine, abort.signal))) {
            throw new Error(abort.signal.aborted ? `${title} was cancelled.` : MESSAGES[stage]);
          }
        }
      }
      await writeFile(this.receipt, this.wheelHash());
    });
  }

  /** Windows won't delete files that another window has open, nor rename their folder. So the rename comes first. */
  async remove(): Promise<void> {
    const doomed = `${this.folder}.removing`;
    await this.stopEngine();
    await rm(doomed, { recursive: true, force: true });
    if (existsSync(this.folder)) {
      const inUse = new Error("The server is in use. Close the other VS Code windows, then try again.");
      await rename(this.folder, doomed).catch((error: unknown) => Promise.reject(IS_WINDOWS ? inUse : (error as Error)));
    }
    await rm(doomed, { recursive: true, force: true });
  }

  /** It outlives its windows, and may be running from this folder. */
  private async stopEngine(): Promise<void> {
    const program = this.find();
    if (program) {
      await run(program, ["stop"], (line) => {
        this.log.info(line);
      });
    }
  }

  private wheelHash(): string {
    return createHash("sha256").update(readFileSync(this.wheel)).digest("hex");
  }
}
