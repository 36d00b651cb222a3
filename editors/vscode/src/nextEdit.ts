// Asks for a next edit after each change, and jumps to it, accepts it or dismisses it.

import * as vscode from "vscode";
import type { LanguageClient, Range } from "vscode-languageclient/node";
import { SELECTOR } from "./askAgain";
import { type Edit, EditView, isAtCursor } from "./editView";
import { SECTION } from "./keepOut";

const PAUSE_MS = 300;

interface Reply {
  edits: { text: string; textDocument: { uri: string; version: number }; range: Range }[];
}

export class NextEdit implements vscode.Disposable {
  private readonly view = new EditView();
  private offered?: Edit;
  private asking?: vscode.CancellationTokenSource;
  /** Where the last change got no offer. It gets one more try when the cursor leaves. */
  private triedAt?: vscode.Position;
  private ghost?: { document: vscode.TextDocument; version: number; position: vscode.Position };
  private isApplying = false;
  private readonly listeners: vscode.Disposable;

  constructor(private readonly client: () => LanguageClient | undefined) {
    this.listeners = vscode.Disposable.from(
      this.view,
      vscode.commands.registerCommand("smol.acceptEdit", this.accept.bind(this)),
      vscode.commands.registerCommand("smol.dismissEdit", this.dismiss.bind(this)),
      vscode.workspace.onDidChangeTextDocument(this.changed.bind(this)),
      vscode.window.onDidChangeTextEditorSelection(this.moved.bind(this)),
      vscode.window.onDidChangeTextEditorVisibleRanges(this.redraw.bind(this)),
      vscode.window.onDidChangeActiveTextEditor(this.switched.bind(this)),
    );
  }

  /** Ghost text comes first, so nothing is asked where that shows. */
  ghostShown(document: vscode.TextDocument, position: vscode.Position): void {
    this.ghost = { document, version: document.version, position };
  }

  ghostDismissed(): void {
    this.ghost = undefined;
    if (this.triedAt) {
      this.askAfter(0, false);
    }
  }

  clear(): void {
    this.asking?.cancel();
    this.asking = this.triedAt = undefined;
    this.show(undefined);
  }

  dispose(): void {
    this.clear();
    this.listeners.dispose();
  }

  private changed({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    if (contentChanges.length > 0 && document === vscode.window.activeTextEditor?.document) {
      this.askAfter(this.isApplying ? undefined : PAUSE_MS, true);
    } else if (contentChanges.length > 0 && document === this.offered?.document) {
      this.clear();
    }
  }

  private moved({ textEditor, selections }: vscode.TextEditorSelectionChangeEvent): void {
    if (textEditor === vscode.window.activeTextEditor && this.triedAt && !selections[0]?.active.isEqual(this.triedAt)) {
      this.askAfter(0, false);
    }
    this.redraw();
  }

  private switched(editor: vscode.TextEditor | undefined): void {
    if (editor && editor.document !== this.offered?.document) {
      this.clear();
    }
    this.redraw();
  }

  /** Without a delay, it only clears. */
  private askAfter(milliseconds: number | undefined, mayTryAgain: boolean): void {
    this.clear();
    if (milliseconds !== undefined && vscode.workspace.getConfiguration(SECTION).get("nextEdits") !== false) {
      const { token } = (this.asking = new vscode.CancellationTokenSource());
      // A cancelled request rejects, and so does one to a server that has stopped.
      const timer = setTimeout(() => void this.ask(token, mayTryAgain).catch(() => undefined), milliseconds);
      token.onCancellationRequested(() => {
        clearTimeout(timer);
      });
    }
  }

  private async ask(token: vscode.CancellationToken, mayTryAgain: boolean): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const client = this.client();
    if (!editor || !client || editor.selections.length > 1 || !vscode.languages.match(SELECTOR, editor.document)) {
      return;
    }
    const position = editor.selection.active;
    const edit = this.showsGhost(editor) ? undefined : await request(client, editor.document, position, token);
    if (token.isCancellationRequested) {
      return;
    }
    if (edit && !this.showsGhost(editor)) {
      this.show(edit);
    } else if (mayTryAgain) {
      this.triedAt = position;
    }
  }

  private showsGhost({ document, selection }: vscode.TextEditor): boolean {
    const { ghost } = this;
    return ghost?.document === document && ghost.version === document.version && ghost.position.isEqual(selection.active);
  }

  private show(edit: Edit | undefined): void {
    if (edit !== this.offered) {
      this.offered = edit;
      this.view.draw(edit);
      void vscode.commands.executeCommand("setContext", "smol.nextEditVisible", edit !== undefined);
    }
  }

  private redraw(): void {
    if (this.offered) {
      this.view.draw(this.offered);
    }
  }

  /** The key's context can lag behind the typing, so a Tab that finds nothing to do is passed on. */
  private async accept(): Promise<void> {
    const edit = this.offered;
    const editor = vscode.window.activeTextEditor;
    const holds = edit && !edit.document.isClosed && edit.version === edit.document.version;
    if (holds && editor && isAtCursor(edit, editor)) {
      await this.apply(edit, editor);
    } else if (holds && editor && !isInIndentation(editor)) {
      const { start } = edit.range;
      await vscode.window.showTextDocument(edit.document, { selection: new vscode.Range(start, start) });
    } else {
      await vscode.commands.executeCommand("tab");
    }
  }

  private async apply(edit: Edit, editor: vscode.TextEditor): Promise<void> {
    const start = edit.document.offsetAt(edit.range.start);
    const kept = edit.document.getText().length - edit.document.offsetAt(edit.range.end);
    this.isApplying = true;
    // VS Code refuses this if a key has changed the document since it was sent.
    const wasApplied = await editor
      .edit((builder) => {
        builder.replace(edit.range, edit.text);
      })
      .then(undefined, () => false);
    this.isApplying = false;
    if (wasApplied) {
      const end = edit.document.positionAt(Math.max(edit.document.getText().length - kept, start));
      editor.selection = new vscode.Selection(end, end);
    }
    this.askAfter(wasApplied ? 0 : PAUSE_MS, false);
  }

  private dismiss(): void {
    if (this.offered) {
      void this.client()?.sendNotification("smol/editDismissed", {});
    }
    this.clear();
  }
}

function isInIndentation({ document, selection }: vscode.TextEditor): boolean {
  return selection.active.character <= document.lineAt(selection.active).firstNonWhitespaceCharacterIndex;
}

async function request(
  client: LanguageClient,
  asked: vscode.TextDocument,
  position: vscode.Position,
  token: vscode.CancellationToken,
): Promise<Edit | undefined> {
  const textDocument = client.code2ProtocolConverter.asVersionedTextDocumentIdentifier(asked);
  const params = { textDocument, position: client.code2ProtocolConverter.asPosition(position) };
  const [item] = (await client.sendRequest<Reply>("textDocument/copilotInlineEdit", params, token)).edits;
  const document = vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === item?.textDocument.uri);
  if (!item || document?.version !== item.textDocument.version) {
    return undefined;
  }
  return { document, version: document.version, range: client.protocol2CodeConverter.asRange(item.range), text: item.text };
}
