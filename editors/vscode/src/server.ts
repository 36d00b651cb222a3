// Finds, starts and stops the server, and offers a fix when it can't.

import * as vscode from "vscode";
import { DidChangeConfigurationNotification, type Middleware } from "vscode-languageclient/node";
import { Connection } from "./connection";
import { installOffers, MESSAGES } from "./installPlan";
import { SECTION } from "./keepOut";
import { OwnServer } from "./ownServer";
import { Problems, RESTART, SET_THE_PATH, SHOW_THE_LOG, tell } from "./problems";
import { findProgram } from "./programs";
import { serverPath, serverSettings } from "./settings";
import { type DocumentState, servedDocument, type Status, type StatusBar } from "./statusBar";
import { Suggestions } from "./suggestions";

/** A machine that is swapping or waking up stalls too, and that deserves no pop-up. */
const TELL_OF_A_HANG_MS = 7000;

export class Server {
  readonly suggestions: Suggestions;
  readonly problems: Problems;
  private connection?: Connection;
  private readonly own: OwnServer;
  private queue = Promise.resolve();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly statusBar: StatusBar,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.own = new OwnServer(context, log);
    this.problems = new Problems(statusBar);
    this.suggestions = new Suggestions(context.extension.id, () => this.connection, statusBar);
    context.subscriptions.push(this.suggestions);
  }

  program(): string | undefined {
    return serverPath() ? findProgram(serverPath()) : (findProgram("smol-lsp") ?? this.own.find());
  }

  async ask<Answer>(method: string, params?: object): Promise<Answer | undefined> {
    return this.connection?.ask<Answer>(method, params);
  }

  askAt<Answer>(method: string, { document, selection }: vscode.TextEditor): Promise<Answer | undefined> {
    const convert = this.connection?.client.code2ProtocolConverter;
    return this.ask<Answer>(method, convert?.asTextDocumentPositionParams(document, selection.active));
  }

  restart(): Promise<void> {
    return this.inTurn(() => this.start());
  }

  removeOwn(): Promise<void> {
    return this.inTurn(async () => {
      await this.stop();
      await this.own.remove();
      await this.start();
    });
  }

  async stop(): Promise<void> {
    const connection = this.connection;
    this.connection = undefined;
    await connection?.stop();
  }

  async sendSettings(): Promise<void> {
    this.problems.forget();
    const client = this.connection?.client;
    if (client?.isRunning()) {
      const settings = { [SECTION]: serverSettings(this.context.extension) };
      await client.sendNotification(DidChangeConfigurationNotification.type, { settings });
    }
    void this.checkDocument();
  }

  /** Only the server knows whether the active document is excluded. */
  async checkDocument(): Promise<void> {
    this.statusBar.draw();
    const document = servedDocument();
    if (document && this.connection) {
      const uri = this.connection.client.code2ProtocolConverter.asUri(document.uri);
      this.statusBar.setDocumentState(document, await this.ask<DocumentState>("smol/documentState", { uri }));
    }
  }

  /** Overlapping starts would leave two servers, and overlapping installs a broken one. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    this.queue = this.queue.then(work).catch((error: unknown) => {
      this.problems.report("error", messageOf(error), { "Try Again": () => this.inTurn(work), ...SHOW_THE_LOG });
    });
    return this.queue;
  }

  private async start(): Promise<void> {
    this.statusBar.setHung(false);
    this.statusBar.update({ state: "loading", message: "Starting the server." });
    this.problems.forget();
    await this.stop();
    this.suggestions.followState("loading");
    const program = this.program();
    if (!program) {
      this.offerServer();
      return;
    }
    if (program === this.own.find() && this.own.isOutdated) {
      await this.own.update().catch((error: unknown) => {
        tell(messageOf(error), { "Try Again": () => this.restart(), ...SHOW_THE_LOG });
      });
    }
    this.log.info(`Starting ${program}`);
    this.connection = this.connect(program);
    this.connection.start();
  }

  private connect(program: string): Connection {
    const middleware: Middleware = {
      workspace: {
        configuration: ({ items }) => items.map(() => serverSettings(this.context.extension)),
        // The server must know what a folder keeps out before it may read that folder.
        didChangeWorkspaceFolders: async (event, next) => {
          await this.sendSettings();
          await next(event);
        },
      },
      provideInlineCompletionItems: this.suggestions.provide,
    };
    let hungTimer: NodeJS.Timeout | undefined;
    const connection = new Connection(program, middleware, this.log, {
      onStopped: () => {
        this.suggestions.followState("error");
        const doctor = { "Run Doctor": () => vscode.commands.executeCommand("smol.doctor") };
        this.problems.report("error", "The server stopped.", { ...RESTART, ...doctor });
      },
      onHung: (isHung) => {
        if (!isHung) {
          clearTimeout(hungTimer);
        } else if (!this.statusBar.isHung) {
          hungTimer = setTimeout(() => {
            if (connection === this.connection) {
              tell("The server is not answering.", RESTART);
            }
          }, TELL_OF_A_HANG_MS);
        }
        this.statusBar.setHung(isHung);
      },
    });
    this.suggestions.attach(connection.client);
    connection.client.onNotification("smol/status", (status: Status) => {
      if (connection === this.connection) {
        const isNewState = status.state !== this.statusBar.status.state;
        this.problems.follow(status);
        this.suggestions.followState(status.state);
        if (isNewState) {
          void this.checkDocument();
        }
      }
    });
    return connection;
  }

  private offerServer(): void {
    const install = installOffers();
    if (serverPath()) {
      const problem = `There is no program at ${serverPath()}. Correct or clear the setting smol.serverPath.`;
      this.problems.report("error", problem, SET_THE_PATH);
    } else if (install) {
      const buttons = install.offers.map(({ label, withCuda }) => [label, () => this.install(withCuda)] as const);
      const offer = `Install the server into the extension's own storage? ${install.size}`;
      this.problems.report("not installed", offer, { ...Object.fromEntries(buttons), ...SET_THE_PATH });
    } else {
      this.problems.report("error", MESSAGES.unsupported, SET_THE_PATH);
    }
  }

  private install(withCuda: boolean): Promise<void> {
    return this.inTurn(async () => {
      if (!this.own.find()) {
        this.statusBar.update({ state: "installing", message: "Installing the server." });
        await this.own.install(withCuda);
      }
      await this.start();
    });
  }
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
