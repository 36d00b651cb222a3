// Whether ghost text, the pop-up or a snippet has a use for Tab. No extension can read VS Code's own keys for these.

import * as vscode from "vscode";

/** Its end is counted from the document's end, so typing inside it moves nothing. */
interface Insertion {
  start: number;
  fromEnd: number;
}

export class OtherUses {
  private ghost?: { document: vscode.TextDocument; version: number; position: vscode.Position };
  /** VS Code names the selected row when it asks for ghost text. */
  isPopUpOpen = false;
  private inserted?: Insertion;
  private snippet?: Insertion;

  wantsTab(editor: vscode.TextEditor): boolean {
    return this.isPopUpOpen || this.snippet !== undefined || this.showsGhost(editor);
  }

  showsGhost({ document, selection }: vscode.TextEditor): boolean {
    const { ghost } = this;
    return ghost?.document === document && ghost.version === document.version && ghost.position.isEqual(selection.active);
  }

  ghostShown(document: vscode.TextDocument, position: vscode.Position): void {
    this.ghost = { document, version: document.version, position };
  }

  ghostHidden(): void {
    this.ghost = undefined;
  }

  changed({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void {
    const [{ rangeOffset: start, text } = { rangeOffset: 0, text: "" }, another] = contentChanges;
    const mayBeSnippet = !another && reason === undefined && /\w/.test(text);
    this.inserted = mayBeSnippet ? { start, fromEnd: lengthOf(document) - start - text.length } : undefined;
    if (/^\r?\n\s*$/.test(text)) {
      this.snippet = undefined;
    }
  }

  /** Only a snippet leaves the cursor inside what has just been inserted, with no key, click or command. */
  moved({ textEditor: { document, selection }, kind }: vscode.TextEditorSelectionChangeEvent): void {
    const offset = document.offsetAt(selection.start);
    const isInside = (insertion: Insertion | undefined, first: number) =>
      insertion && insertion.start + first <= offset && offset < lengthOf(document) - insertion.fromEnd;
    if (kind === undefined && isInside(this.inserted, Number(selection.isEmpty))) {
      this.snippet = this.inserted;
    } else if (!isInside(this.snippet, 0)) {
      this.snippet = undefined;
    }
    this.isPopUpOpen = false;
  }

  switched(): void {
    this.inserted = this.snippet = undefined;
    this.isPopUpOpen = false;
  }
}

function lengthOf(document: vscode.TextDocument): number {
  return document.offsetAt(new vscode.Position(document.lineCount, 0));
}
