// VS Code keeps an answer until the next key. This asks again: after the model has loaded, and when a block has grown.

import * as vscode from "vscode";

export class AskAgain implements vscode.Disposable {
  /** True during that request. VS Code calls it invoked, but the user did not ask for it. */
  isAsking = false;
  private isReady = false;
  private typedIn?: vscode.TextDocument;
  private queue = Promise.resolve();
  private readonly listener = vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (!this.isReady && contentChanges.length > 0 && document === vscode.window.activeTextEditor?.document) {
      this.typedIn = document;
    }
  });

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
  }

  private ask(isStillThere: (editor: vscode.TextEditor) => boolean): void {
    this.queue = this.queue.then(async () => {
      const editor = vscode.window.activeTextEditor;
      if (!editor?.selection.isEmpty || !isStillThere(editor)) {
        return;
      }
      this.isAsking = true;
      try {
        // Only these two together make VS Code drop the answer that it holds for this place.
        await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
        await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
      } catch {
        // The editor closed meanwhile.
      } finally {
        this.isAsking = false;
      }
    });
  }
}
