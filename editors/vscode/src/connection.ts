// One server program: its process, its language client, and whether it still answers.

import { type ChildProcess, spawn } from "node:child_process";
import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  type Middleware,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import { SELECTOR } from "./askAgain";

/** The server's loop never waits for the model, so a healthy one answers in milliseconds. */
const ANSWER_MS = 3000;
const START_MS = 60_000;
const MOST_RESTARTS = 2;

export interface Listener {
  onStopped(): void;
  onHung(isHung: boolean): void;
}

export class Connection {
  readonly client: LanguageClient;
  private process?: ChildProcess;
  private restarts = 0;
  private isStopping = false;

  constructor(
    program: string,
    middleware: Middleware,
    log: vscode.LogOutputChannel,
    private readonly listener: Listener,
  ) {
    const startProcess = () => {
      // In the workspace's folder, a model named `owner/name` could resolve to a folder that the workspace ships.
      const child = spawn(program, ["--stdio"], { cwd: homedir(), windowsHide: true });
      this.process = child;
      return new Promise<ChildProcess>((resolve, reject) => {
        child.on("error", reject).on("spawn", () => {
          resolve(child);
        });
      });
    };
    this.client = new QuietClient("smol", "smol-lsp", startProcess, {
      documentSelector: SELECTOR,
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      middleware,
      initializationFailedHandler: () => false,
      errorHandler: { error: () => ({ action: ErrorAction.Continue }), closed: () => this.closed() },
    });
  }

  /** Nothing waits for this, so that a server which hangs at its start can be replaced. */
  start(): void {
    const timer = setTimeout(() => {
      this.setHung(true);
    }, START_MS);
    void this.client
      .start()
      .catch(() => {
        this.closedForGood();
      })
      .finally(() => {
        clearTimeout(timer);
        this.setHung(false);
      });
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await this.client.dispose().catch(() => undefined);
    this.process?.kill("SIGKILL");
  }

  /** Gives nothing where the server is down or hangs. */
  ask<Answer>(method: string, params: object = {}): Promise<Answer | undefined> {
    if (!this.client.isRunning()) {
      return Promise.resolve(undefined);
    }
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.setHung(true);
        resolve(undefined);
      }, ANSWER_MS);
      void this.client
        .sendRequest<Answer>(method, params)
        .catch(() => undefined)
        .then((answer) => {
          clearTimeout(timer);
          this.setHung(false);
          resolve(answer);
        });
    });
  }

  /** A request may wait long for the model. This finds out whether it is the server that is stuck. */
  async watching<Result>(request: vscode.ProviderResult<Result>): Promise<Result | null | undefined> {
    const timer = setTimeout(() => void this.ask("smol/explain"), ANSWER_MS);
    try {
      return await request;
    } finally {
      clearTimeout(timer);
    }
  }

  private closed() {
    const mayRestart = !this.isStopping && this.client.isRunning() && this.restarts++ < MOST_RESTARTS;
    if (!mayRestart) {
      this.closedForGood();
    }
    return { action: mayRestart ? CloseAction.Restart : CloseAction.DoNotRestart, handled: true };
  }

  private closedForGood(): void {
    if (!this.isStopping) {
      this.setHung(false);
      this.isStopping = true;
      this.listener.onStopped();
    }
  }

  private setHung(isHung: boolean): void {
    if (!this.isStopping) {
      this.listener.onHung(isHung);
    }
  }
}

/** The library's own pop-ups have no button that helps, so its errors only go to the log. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}
