// Draws one next edit: the old text struck through, the new beside it, and a hint where that is out of sight.

import * as vscode from "vscode";

export interface Edit {
  uri: vscode.Uri;
  /** Neither is known for a closed file. */
  document?: vscode.TextDocument;
  version: number | null;
  range: vscode.Range;
  text: string;
  /** It is only a place to go to. */
  isJump: boolean;
  /** With one, Tab makes the edit from wherever the cursor is. */
  summary: string;
  remaining: number;
  mayBeMore: boolean;
}

export class EditView implements vscode.Disposable {
  private readonly old = vscode.window.createTextEditorDecorationType({
    textDecoration: "line-through",
    backgroundColor: new vscode.ThemeColor("diffEditor.removedTextBackground"),
  });
  private readonly added = vscode.window.createTextEditorDecorationType({
    after: {
      color: new vscode.ThemeColor("editor.foreground"),
      backgroundColor: new vscode.ThemeColor("diffEditor.insertedTextBackground"),
    },
  });
  private readonly hint = vscode.window.createTextEditorDecorationType({
    after: { color: new vscode.ThemeColor("editorGhostText.foreground"), margin: "0 0 0 2em", fontStyle: "italic" },
  });

  draw(edit: Edit | undefined): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const here = edit?.document === editor.document ? edit : undefined;
      editor.setDecorations(this.old, here && !here.range.isEmpty ? [here.range] : []);
      editor.setDecorations(this.added, here?.text ? [addition(here, editor.document)] : []);
      editor.setDecorations(this.hint, edit && editor === vscode.window.activeTextEditor ? [hint(edit, editor)] : []);
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.old, this.added, this.hint).dispose();
  }
}

/** Whether Tab would make it, and not go there. */
export function isInReach(edit: Edit, editor: vscode.TextEditor): boolean {
  const { line } = editor.selection.active;
  const isAtCursor = edit.range.start.line <= line && line <= edit.range.end.line;
  return !edit.isJump && editor.document === edit.document && (isAtCursor || edit.summary !== "");
}

/** The stable API has no virtual lines, so a new line shows at the end of the one above it. */
function addition({ range, text }: Edit, document: vscode.TextDocument): vscode.DecorationOptions {
  if (text.endsWith("\n") && range.start.line > 0) {
    return textAt(document.lineAt(range.start.line - 1).range.end, `\n${text.trimEnd()}`);
  }
  return textAt(range.end, text);
}

function hint(edit: Edit, editor: vscode.TextEditor): vscode.DecorationOptions {
  const { line } = edit.range.start;
  const cursor = editor.selection.active.line;
  const more = edit.remaining > 0 ? ` (${String(edit.remaining)}${edit.mayBeMore ? "+" : ""} more)` : "";
  const after = (number: number, text: string) => textAt(editor.document.lineAt(number).range.end, text + more);
  const isHere = editor.document === edit.document;
  if (isHere && edit.summary) {
    return after(cursor, `Tab to ${edit.summary}`);
  }
  if (isHere && editor.visibleRanges.some((seen) => seen.start.line <= line && line <= seen.end.line)) {
    return after(line, isInReach(edit, editor) ? "Tab to accept" : "Tab to jump");
  }
  const side = line < cursor ? "above" : "below";
  const where = isHere ? side : `in ${edit.uri.path.split("/").at(-1) ?? ""}`;
  return after(cursor, `Tab: next edit ${where}, line ${String(line + 1)}`);
}

function textAt(position: vscode.Position, text: string): vscode.DecorationOptions {
  const contentText = text.replace(/\n\s*/g, " ⏎ ").replace(/\s/g, "\u00a0");
  return { range: new vscode.Range(position, position), renderOptions: { after: { contentText } } };
}
