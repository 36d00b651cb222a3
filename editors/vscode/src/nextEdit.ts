// Asks for a next edit after each change, and jumps to it, accepts it or dismisses it.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { SELECTOR } from "./askAgain";
import { type Edit, errorsNear, requestEdit } from "./editRequest";
import { EditView, revealSideways } from "./editView";
import { SECTION } from "./keepOut";
import { OtherUses } from "./otherUses";
import { placeOf, type TabAction, tabAction } from "./tabAction";

const PAUSE_MS = 300;
/** VS Code scrolls no further than the lines that it has measured. */
const MEASURING_MS = 250;
const MESSAGE_MS = 4000;

/** After a change, a second try follows once the cursor leaves. */
type Occasion = "change" | "last try" | "by hand";

export class NextEdit implements vscode.Disposable {
  private readonly view = new EditView();
  private readonly otherUses = new OtherUses();
  private offered?: Edit;
  /** What the hint says now. */
  private action?: TabAction;
  private asking?: vscode.CancellationTokenSource;
  /** Where the last change got no offer. It gets one more try when the cursor leaves. */
  private triedAt?: vscode.Position;
  private isApplying = false;
  /** The text that other servers last reported on. After a change, their errors may be gone. */
  private diagnosed?: { document: vscode.TextDocument; version: number };
  private readonly listeners: vscode.Disposable;

  constructor(private readonly client: () => LanguageClient | undefined) {
    this.listeners = vscode.Disposable.from(
      this.view,
      vscode.commands.registerCommand("smol.acceptEdit", this.accept.bind(this)),
      vscode.commands.registerCommand("smol.dismissEdit", this.dismiss.bind(this)),
      vscode.commands.registerCommand("smol.popUpClosed", this.setPopUpOpen.bind(this, false)),
      vscode.commands.registerCommand("smol.triggerEdit", () => {
        this.askAfter(0, "by hand");
      }),
      vscode.languages.onDidChangeDiagnostics(this.reported.bind(this)),
      vscode.workspace.onDidChangeTextDocument(this.changed.bind(this)),
      vscode.window.onDidChangeTextEditorSelection(this.moved.bind(this)),
      vscode.window.onDidChangeTextEditorVisibleRanges(this.redraw.bind(this)),
      vscode.window.onDidChangeActiveTextEditor(this.switched.bind(this)),
    );
  }

  /** Ghost text comes first, so nothing is asked where that shows. */
  ghostShown(document: vscode.TextDocument, position: vscode.Position): void {
    this.otherUses.ghostShown(document, position);
    this.redraw();
  }

  setPopUpOpen(isOpen: boolean): void {
    this.otherUses.isPopUpOpen = isOpen;
    this.redraw();
  }

  ghostDismissed(): void {
    this.otherUses.ghostHidden();
    this.redraw();
    if (this.triedAt) {
      this.askAfter(0, "last try");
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

  private changed(event: vscode.TextDocumentChangeEvent): void {
    const { document, contentChanges } = event;
    if (contentChanges.length > 0 && document === vscode.window.activeTextEditor?.document) {
      this.otherUses.changed(event);
      this.askAfter(this.isApplying ? undefined : PAUSE_MS, "change");
    } else if (contentChanges.length > 0 && document === this.offered?.document) {
      this.clear();
    }
  }

  private reported({ uris }: vscode.DiagnosticChangeEvent): void {
    const editor = vscode.window.activeTextEditor;
    if (editor && uris.some((uri) => uri.toString() === editor.document.uri.toString())) {
      const { document, selection } = editor;
      const isNews = this.diagnosed?.document !== document || this.diagnosed.version !== document.version;
      const hasErrors = errorsNear(document, selection.active).length > 0;
      this.diagnosed = hasErrors ? { document, version: document.version } : undefined;
      if (isNews && hasErrors && !this.offered) {
        this.askAfter(PAUSE_MS, "change");
      }
    }
  }

  private moved(event: vscode.TextEditorSelectionChangeEvent): void {
    if (event.textEditor === vscode.window.activeTextEditor) {
      this.otherUses.moved(event);
      if (this.triedAt && !event.selections[0]?.active.isEqual(this.triedAt)) {
        this.askAfter(0, "last try");
      }
      this.redraw();
    }
  }

  private switched(editor: vscode.TextEditor | undefined): void {
    this.otherUses.switched();
    if (editor && editor.document !== this.offered?.document) {
      this.clear();
    }
    this.redraw();
  }

  /** Without a delay, it only clears. */
  private askAfter(milliseconds: number | undefined, occasion: Occasion): void {
    this.clear();
    if (milliseconds !== undefined && vscode.workspace.getConfiguration(SECTION).get("nextEdits") !== false) {
      const { token } = (this.asking = new vscode.CancellationTokenSource());
      // A cancelled request rejects, and so does one to a server that has stopped.
      const timer = setTimeout(() => void this.ask(token, occasion).catch(() => undefined), milliseconds);
      token.onCancellationRequested(() => {
        clearTimeout(timer);
      });
    }
  }

  private async ask(token: vscode.CancellationToken, occasion: Occasion): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const client = this.client();
    if (!editor || !client || editor.selections.length > 1 || !vscode.languages.match(SELECTOR, editor.document)) {
      return;
    }
    const { document } = editor;
    const position = editor.selection.active;
    const isInvoked = occasion === "by hand";
    if (isInvoked) {
      this.otherUses.ghostHidden();
      await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
    }
    const areCurrent = isInvoked || (this.diagnosed?.document === document && this.diagnosed.version === document.version);
    const context = { isInvoked, errors: areCurrent ? errorsNear(document, position) : [] };
    const edit = this.otherUses.showsGhost(editor) ? undefined : await requestEdit(client, document, position, context, token);
    if (token.isCancellationRequested) {
      return;
    }
    if (edit && !this.otherUses.showsGhost(editor)) {
      this.show(edit);
    } else if (occasion === "change") {
      this.triedAt = position;
    } else if (isInvoked) {
      vscode.window.setStatusBarMessage("smol: no next edit here. Explain says why.", MESSAGE_MS);
    }
  }

  private show(edit: Edit | undefined): void {
    if (edit !== this.offered) {
      this.offered = edit;
      this.action = undefined;
      this.draw();
      void vscode.commands.executeCommand("setContext", "smol.nextEditVisible", edit !== undefined);
    }
  }

  private redraw(): void {
    if (this.offered) {
      this.draw();
    }
  }

  private draw(): void {
    const [edit, editor, earlier] = [this.offered, vscode.window.activeTextEditor, this.action];
    this.action = edit && editor && !this.otherUses.wantsTab(editor) ? tabAction(edit, editor) : undefined;
    const hasComeInReach = !edit?.summary && this.action === "make" && earlier !== "make";
    // The hint goes before the key does, and comes after it.
    this.view.draw(edit, earlier && this.action);
    void vscode.commands.executeCommand("setContext", "smol.tabTakesEdit", this.action !== undefined).then(async () => {
      this.view.draw(this.offered, this.action);
      for (const delay of hasComeInReach ? [0, MEASURING_MS] : []) {
        await sleep(delay);
        if (edit && editor && edit === this.offered && this.action === "make") {
          await revealSideways(edit, editor);
        }
      }
    });
  }

  /** The key's context can lag behind the typing, so a Tab that finds nothing to do is passed on. */
  private async accept(): Promise<void> {
    const edit = this.offered;
    const editor = vscode.window.activeTextEditor;
    const action = edit && editor && tabAction(edit, editor);
    if (!action) {
      await vscode.commands.executeCommand("tab");
    } else {
      await (action === "make" ? this.apply(edit, editor) : this.jump(edit));
    }
  }

  private async jump(edit: Edit): Promise<void> {
    const { uri, document, range, isJump } = edit;
    if (isJump) {
      this.clear();
    }
    // The next file would take a preview's place, and its history would go with it.
    const options = { selection: new vscode.Range(range.start, range.start), preview: false };
    // A file that has been deleted since can't be shown.
    const editor = await vscode.window.showTextDocument(uri, options).then(undefined, () => undefined);
    if (editor && !document) {
      this.askAfter(0, "last try");
    } else if (isJump) {
      await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
    } else {
      editor?.revealRange(placeOf(edit, editor.document), vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
  }

  private async apply(edit: Edit, editor: vscode.TextEditor): Promise<void> {
    const { document } = editor;
    const start = document.offsetAt(edit.range.start);
    const kept = document.getText().length - document.offsetAt(edit.range.end);
    this.isApplying = true;
    // VS Code refuses this if a key has changed the document since it was sent.
    const wasApplied = await editor
      .edit((builder) => {
        builder.replace(edit.range, edit.text);
      })
      .then(undefined, () => false);
    this.isApplying = false;
    if (wasApplied && !edit.summary) {
      const end = document.positionAt(Math.max(document.getText().length - kept, start));
      // At a line's start, the next Tab would indent.
      const cursor = end.character === 0 && end.line > 0 ? document.lineAt(end.line - 1).range.end : end;
      editor.selection = new vscode.Selection(cursor, cursor);
      editor.revealRange(editor.selection);
    }
    this.askAfter(wasApplied ? 0 : PAUSE_MS, "last try");
  }

  private dismiss(): void {
    if (this.offered) {
      void this.client()?.sendNotification("smol/editDismissed", {});
    }
    this.clear();
  }
}
