// What the extension adds to the language client's ghost text.

import * as vscode from "vscode";
import type { LanguageClient, Middleware, TextDocumentPositionParams } from "vscode-languageclient/node";
import { AskAgain } from "./askAgain";
import { asPlainText } from "./closers";
import type { Connection } from "./connection";
import { NextEdit } from "./nextEdit";
import type { StatusBar } from "./statusBar";

export class Suggestions implements vscode.Disposable {
  readonly nextEdit: NextEdit;
  private readonly askAgain: AskAgain;

  constructor(
    extensionId: string,
    private readonly connection: () => Connection | undefined,
    private readonly statusBar: StatusBar,
  ) {
    this.askAgain = new AskAgain(extensionId);
    this.nextEdit = new NextEdit(() => (connection()?.client.isRunning() ? connection()?.client : undefined));
  }

  readonly provide: Middleware["provideInlineCompletionItems"] = async (document, position, context, token, next) => {
    const started = performance.now();
    this.nextEdit.setPopUpOpen(context.selectedCompletionInfo !== undefined);
    const items = await this.connection()?.watching(next(document, position, context, token));
    if (token.isCancellationRequested) {
      return items;
    }
    this.statusBar.timed(performance.now() - started);
    const listed = Array.isArray(items) ? items : (items?.items ?? []);
    listed.forEach(asPlainText);
    if (listed.length > 0) {
      this.nextEdit.ghostShown(document, position);
    }
    // VS Code's own keys pass over ghost text that starts with an indent, or past a closer. This turns ours on.
    void vscode.commands.executeCommand("setContext", "smol.hasSuggested", listed.length > 0);
    return items;
  };

  /** Call before the client starts. */
  attach(client: LanguageClient): void {
    this.askAgain.provide = (document, ...others) =>
      client
        .getFeature("textDocument/inlineCompletion")
        ?.getProvider(document)
        ?.provideInlineCompletionItems(document, ...others);
    client.registerFeature({
      fillClientCapabilities(capabilities) {
        const smol = { closePairs: true, growth: true, nextEdits: true, jumps: true, showsErrors: true };
        capabilities.experimental = { smol };
      },
      getState: () => ({ kind: "static" }),
      initialize: () => undefined,
      clear: () => undefined,
    });
    client.onNotification("smol/suggestionGrew", ({ textDocument, position }: TextDocumentPositionParams) => {
      this.askAgain.grew(vscode.Uri.parse(textDocument.uri), client.protocol2CodeConverter.asPosition(position));
    });
  }

  followState(state: string): void {
    this.askAgain.setReady(state === "ready");
    if (state === "off") {
      this.nextEdit.clear();
    }
  }

  /** VS Code tells no extension that ghost text was dismissed, so Esc comes here. */
  async dismiss(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const client = this.connection()?.client;
    if (editor && client?.isRunning()) {
      const place = client.code2ProtocolConverter.asTextDocumentPositionParams(editor.document, editor.selection.active);
      void client.sendNotification("smol/dismissed", place);
    }
    await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
    this.nextEdit.ghostDismissed();
  }

  dispose(): void {
    this.askAgain.dispose();
    this.nextEdit.dispose();
  }
}
