// Wires the parts together.

import * as vscode from "vscode";
import { STEP_BACK, stepBack } from "./closers";
import { registerCommands } from "./commands";
import { SECTION } from "./keepOut";
import { Server } from "./server";
import { StatusBar } from "./statusBar";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("smol-lsp", { log: true });
  const statusBar = new StatusBar();
  server = new Server(context, statusBar, log);
  // Not at once: the language client must first have told the server of the document.
  const checkDocument = () => setTimeout(() => void server?.checkDocument());
  context.subscriptions.push(
    log,
    statusBar,
    vscode.commands.registerCommand(STEP_BACK, stepBack),
    ...registerCommands(context.extension, server, statusBar, log),
    vscode.window.onDidChangeActiveTextEditor(checkDocument),
    // Changing a document's language reopens it.
    vscode.workspace.onDidOpenTextDocument(checkDocument),
    // It may be a .smolignore, or the server's settings file.
    vscode.workspace.onDidSaveTextDocument(checkDocument),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server?.sendSettings()),
    vscode.workspace.onDidChangeConfiguration(async (event) => {
      if (event.affectsConfiguration(`${SECTION}.serverPath`)) {
        await server?.restart();
      } else if (event.affectsConfiguration(SECTION)) {
        await server?.sendSettings();
      }
    }),
  );
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
