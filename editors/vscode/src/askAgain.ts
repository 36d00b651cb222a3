// VS Code keeps an answer until the next key. This asks again: after the model has loaded, and when a block has grown.

import * as vscode from "vscode";

export const SELECTOR = ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({ scheme }));

export class AskAgain implements vscode.Disposable {
  /** Asks the server, as a key would. */
  provide?: vscode.InlineCompletionItemProvider["provideInlineCompletionItems"];
  private lastProvider?: vscode.Disposable;
  private isReady = false;
  private typedIn?: vscode.TextDocument;
  private queue = Promise.resolve();
  private readonly listener = vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (!this.isReady && contentChanges.length > 0 && document === vscode.window.activeTextEditor?.document) {
      this.typedIn = document;
    }
  });

  constructor(private readonly extensionId: string) {}

  /** Automatic requests get nothing while the model loads, so text typed meanwhile is asked about again. */
  setReady(isReady: boolean): void {
    this.isReady = isReady;
    const typedIn = this.typedIn;
    if (isReady && typedIn) {
      this.typedIn = undefined;
      this.ask((editor) => editor.document === typedIn);
    }
  }

  grew(uri: vscode.Uri, position: vscode.Position): void {
    this.ask((editor) => editor.document.uri.toString() === uri.toString() && editor.selection.active.isEqual(position));
  }

  dispose(): void {
    this.listener.dispose();
    this.lastProvider?.dispose();
  }

  private ask(isStillThere: (editor: vscode.TextEditor) => boolean): void {
    this.queue = this.queue
      .then(async () => {
        const editor = vscode.window.activeTextEditor;
        if (editor?.selection.isEmpty && isStillThere(editor)) {
          await this.askThroughNewProvider();
        }
      })
      // The editor may have closed meanwhile.
      .catch(() => undefined);
  }

  /** VS Code has no answer yet from a provider that is new, and keeps the ghost text up while it waits for one. */
  private async askThroughNewProvider(): Promise<void> {
    let isAsking = true;
    const previous = this.lastProvider;
    this.lastProvider = vscode.languages.registerInlineCompletionItemProvider(SELECTOR, {
      provideInlineCompletionItems: (...request) => (isAsking ? this.provide?.(...request) : undefined),
    });
    try {
      const options = { explicit: false, providerId: `${this.extensionId}:*` };
      await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger", options);
    } finally {
      isAsking = false;
      previous?.dispose();
    }
  }
}
