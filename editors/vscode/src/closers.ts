// VS Code indents a snippet's later lines again. So a suggestion of several lines brings its closers as plain text.

import * as vscode from "vscode";

export const STEP_BACK = "smol.stepBackOverClosers";

export function withoutReindenting(item: vscode.InlineCompletionItem): void {
  const snippet = typeof item.insertText === "string" ? "" : item.insertText.value;
  if (!snippet.includes("\n")) {
    return;
  }
  // The server's only snippet is TEXT$0CLOSERS.
  const cursor = snippet.lastIndexOf("$0");
  const unescaped = (text: string) => text.replace(/\\(.)/g, "$1");
  const closers = unescaped(snippet.slice(cursor + "$0".length));
  item.insertText = unescaped(snippet.slice(0, cursor)) + closers;
  item.command = { title: "Accepted", command: STEP_BACK, arguments: [closers.length, item.command] };
}

export async function stepBack(characters: number, next?: vscode.Command): Promise<void> {
  await vscode.commands.executeCommand("cursorMove", { to: "left", by: "character", value: characters });
  if (next) {
    await vscode.commands.executeCommand(next.command, ...((next.arguments ?? []) as unknown[]));
  }
}
