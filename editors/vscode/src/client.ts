// The language client for one server program.

import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient, RevealOutputChannelOn, State, type TextDocumentPositionParams } from "vscode-languageclient/node";
import { type AskAgain, SELECTOR } from "./askAgain";
import { withoutReindenting } from "./closers";
import type { NextEdit } from "./nextEdit";
import { serverSettings } from "./settings";
import type { Status, StatusBar } from "./statusBar";

export const STOPPED = "The server stopped. Read the log, or run `smol: Run Doctor`, then `smol: Restart the Server`.";

export function createClient(
  program: string,
  extension: vscode.Extension<unknown>,
  statusBar: StatusBar,
  askAgain: AskAgain,
  nextEdit: NextEdit,
  log: vscode.LogOutputChannel,
): LanguageClient {
  const client = new LanguageClient(
    "smol",
    "smol-lsp",
    // In the workspace's folder, a model named `owner/name` could resolve to a folder that the workspace ships.
    { command: program, args: ["--stdio"], options: { cwd: homedir() } },
    {
      documentSelector: SELECTOR,
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      middleware: {
        workspace: { configuration: ({ items }) => items.map(() => serverSettings(extension)) },
        async provideInlineCompletionItems(document, position, context, token, next) {
          const started = performance.now();
          const items = await next(document, position, context, token);
          if (!token.isCancellationRequested) {
            statusBar.timed(performance.now() - started);
          }
          const listed = Array.isArray(items) ? items : (items?.items ?? []);
          listed.forEach(withoutReindenting);
          if (listed.length > 0 && !token.isCancellationRequested) {
            nextEdit.ghostShown(document, position);
          }
          return items;
        },
      },
    },
  );
  askAgain.provide = (document, ...others) =>
    client
      .getFeature("textDocument/inlineCompletion")
      ?.getProvider(document)
      ?.provideInlineCompletionItems(document, ...others);
  client.registerFeature({
    fillClientCapabilities(capabilities) {
      capabilities.experimental = { smol: { closePairs: true, growth: true, nextEdits: true } };
    },
    getState: () => ({ kind: "static" }),
    initialize: () => undefined,
    clear: () => undefined,
  });
  client.onNotification("smol/suggestionGrew", ({ textDocument, position }: TextDocumentPositionParams) => {
    askAgain.grew(vscode.Uri.parse(textDocument.uri), client.protocol2CodeConverter.asPosition(position));
  });
  client.onNotification("smol/status", (status: Status) => {
    statusBar.update(status);
    askAgain.setReady(status.state === "ready");
    if (status.state === "off") {
      nextEdit.clear();
    }
  });
  client.onDidChangeState(({ newState }) => {
    if (newState === State.Stopped) {
      statusBar.update({ state: "error", message: STOPPED });
      askAgain.setReady(false);
    }
  });
  return client;
}
