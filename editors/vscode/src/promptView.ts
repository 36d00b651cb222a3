// The last prompt, as a read-only document. An untitled one would be sent to the server, and backed up to disk.

import * as vscode from "vscode";
import type { Server } from "./server";

const URI = vscode.Uri.parse("smol-prompt:Last prompt");

export class PromptView implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly registration = vscode.workspace.registerTextDocumentContentProvider(URI.scheme, this);

  constructor(private readonly server: Server) {}

  async provideTextDocumentContent(): Promise<string> {
    const prompt = await this.server.ask<{ text: string }>("smol/prompt");
    return prompt?.text ?? "The server is not running, or is not answering.";
  }

  async show(): Promise<void> {
    this.changed.fire(URI);
    await vscode.window.showTextDocument(URI);
  }

  dispose(): void {
    this.registration.dispose();
    this.changed.dispose();
  }
}
