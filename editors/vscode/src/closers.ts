// VS Code takes a snippet only whole, and indents its later lines again. So a suggestion's closers come as plain text.

import * as vscode from "vscode";

export const STEP_BACK = "smol.stepBackOverClosers";

export function asPlainText(item: vscode.InlineCompletionItem): void {
  if (typeof item.insertText === "string") {
    return;
  }
  // The server's only snippet is TEXT$0CLOSERS.
  const snippet = item.insertText.value;
  const cursor = snippet.lastIndexOf("$0");
  const unescaped = (text: string) => text.replace(/\\(.)/g, "$1");
  const closers = unescaped(snippet.slice(cursor + "$0".length));
  item.insertText = unescaped(snippet.slice(0, cursor)) + closers;
  item.command = { title: "Accepted", command: STEP_BACK, arguments: [closers, item.command] };
}

export async function stepBack(closers: string, next?: vscode.Command): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const cursor = editor?.selection.active;
  // A quick key may have come first.
  if (cursor && editor.document.lineAt(cursor).text.endsWith(closers, cursor.character)) {
    await vscode.commands.executeCommand("cursorMove", { to: "left", by: "character", value: closers.length });
  }
  if (next) {
    await vscode.commands.executeCommand(next.command, ...((next.arguments ?? []) as unknown[]));
  }
}
