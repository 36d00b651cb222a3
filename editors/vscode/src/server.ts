// Finds, starts and stops the server, and offers a fix when it can't.

import * as vscode from "vscode";
import { DidChangeConfigurationNotification, type LanguageClient } from "vscode-languageclient/node";
import { AskAgain } from "./askAgain";
import { createClient, STOPPED } from "./client";
import { NextEdit } from "./nextEdit";
import { OwnServer } from "./ownServer";
import { findProgram } from "./programs";
import { SECTION, serverPath, serverSettings } from "./settings";
import type { StatusBar } from "./statusBar";

type Choices = Record<string, () => unknown>;

export class Server {
  private client?: LanguageClient;
  readonly nextEdit = new NextEdit(() => this.running);
  private readonly own: OwnServer;
  private readonly askAgain: AskAgain;
  private queue = Promise.resolve();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly statusBar: StatusBar,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.own = new OwnServer(context, log);
    this.askAgain = new AskAgain(context.extension.id);
    context.subscriptions.push(this.askAgain, this.nextEdit);
  }

  get running(): LanguageClient | undefined {
    return this.client?.isRunning() ? this.client : undefined;
  }

  program(): string | undefined {
    return serverPath() ? findProgram(serverPath()) : (findProgram("smol-lsp") ?? this.own.find());
  }

  restart(): Promise<void> {
    return this.inTurn(() => this.start());
  }

  async stop(): Promise<void> {
    const client = this.running;
    this.client = undefined;
    // A server that won't shut down is killed by the client, which then rejects.
    await client?.dispose().catch(() => undefined);
  }

  async sendSettings(): Promise<void> {
    const settings = { [SECTION]: serverSettings(this.context.extension) };
    await this.running?.sendNotification(DidChangeConfigurationNotification.type, { settings });
  }

  /** Overlapping starts would leave two servers, and overlapping installs a broken one. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    this.queue = this.queue.then(work).catch((error: unknown) => {
      this.fail(error instanceof Error ? error.message : String(error), {
        "Try Again": () => this.restart(),
        "Show the Log": () => vscode.commands.executeCommand("smol.showLog"),
      });
    });
    return this.queue;
  }

  private async start(): Promise<void> {
    await this.stop();
    this.askAgain.setReady(false);
    const program = this.program();
    if (!program) {
      this.offerServer();
      return;
    }
    this.log.info(`Starting ${program}`);
    this.statusBar.update({ state: "loading", message: "Starting the server." });
    this.client = createClient(program, this.context.extension, this.statusBar, this.askAgain, this.nextEdit, this.log);
    await this.client.start().catch(() => Promise.reject(new Error(STOPPED)));
  }

  private offerServer(): void {
    const setPath = {
      "Set the Path": () => vscode.commands.executeCommand("workbench.action.openSettings", `${SECTION}.serverPath`),
    };
    if (serverPath()) {
      this.fail(`There is no program at ${serverPath()}. Correct or clear the setting smol.serverPath.`, setPath);
      return;
    }
    const problem = this.own.wasInstalled ? "The server needs an update." : "The server is not installed.";
    this.fail(`${problem} Install it into the extension's own storage? This downloads its Python packages.`, {
      ...(findProgram("nvidia-smi") ? { "Install with CUDA": () => this.install(true) } : {}),
      Install: () => this.install(false),
      ...setPath,
    });
  }

  private install(withCuda: boolean): Promise<void> {
    return this.inTurn(async () => {
      if (!this.own.find()) {
        this.statusBar.update({ state: "downloading", message: "Installing the server." });
        await this.own.install(withCuda);
      }
      await this.start();
    });
  }

  private fail(message: string, choices: Choices): void {
    this.log.warn(message);
    this.statusBar.update({ state: "error", message });
    void vscode.window
      .showWarningMessage(`smol-lsp: ${message}`, ...Object.keys(choices))
      .then((choice) => choice && choices[choice]?.());
  }
}
