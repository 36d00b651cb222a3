// Draws one next edit: the old text struck through, the new beside it, and a hint of what Tab will do.

import * as vscode from "vscode";
import type { Edit } from "./editRequest";
import { isInSight, placeOf, type TabAction } from "./tabAction";

/** Past this column, a hint at a line's end may be out of sight. */
const LONG_LINE = 90;
const HINT_COLUMNS = 24;

/** High-contrast themes have borders in place of backgrounds. */
function asInADiff(kind: "inserted" | "removed") {
  return {
    backgroundColor: new vscode.ThemeColor(`diffEditor.${kind}TextBackground`),
    border: "1px solid",
    borderColor: new vscode.ThemeColor(`diffEditor.${kind}TextBorder`),
  };
}

export class EditView implements vscode.Disposable {
  private readonly old = vscode.window.createTextEditorDecorationType({
    textDecoration: "line-through",
    ...asInADiff("removed"),
  });
  // At a line's end, `before` puts it in front of the hint.
  private readonly added = vscode.window.createTextEditorDecorationType({
    before: { color: new vscode.ThemeColor("editor.foreground"), ...asInADiff("inserted") },
  });
  private readonly hint = vscode.window.createTextEditorDecorationType({
    after: { color: new vscode.ThemeColor("textLink.foreground"), margin: "0 1em 0 2em", fontStyle: "italic" },
  });

  draw(edit: Edit | undefined, action: TabAction | undefined): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const here = edit?.document === editor.document ? edit : undefined;
      const hasHint = edit && action && editor === vscode.window.activeTextEditor;
      editor.setDecorations(this.old, here && !here.range.isEmpty ? [here.range] : []);
      editor.setDecorations(this.added, here?.text ? [addition(here, editor.document)] : []);
      editor.setDecorations(this.hint, hasHint ? [hint(edit, editor, action)] : []);
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.old, this.added, this.hint).dispose();
  }
}

/** The new text and the hint are no part of the line, so VS Code's own reveal would leave them just past the edge. */
export async function revealSideways(edit: Edit, editor: vscode.TextEditor): Promise<void> {
  const place = placeOf(edit, editor.document);
  if (place.end.character + edit.text.length + HINT_COLUMNS > LONG_LINE) {
    const scroll = (to: string, value: number) => ({ command: "editorScroll", args: { to, by: "column", value } });
    const first = Math.max(Math.min(place.start.character, editor.selection.active.character) - HINT_COLUMNS, 1);
    await vscode.commands.executeCommand("runCommands", { commands: [scroll("left", 1e6), scroll("right", first)] });
  }
  editor.revealRange(place);
}

function addition(edit: Edit, document: vscode.TextDocument): vscode.DecorationOptions {
  const place = placeOf(edit, document);
  return textAt("before", place.end, place === edit.range ? edit.text : `\n${edit.text.trimEnd()}`);
}

function hint(edit: Edit, editor: vscode.TextEditor, action: TabAction): vscode.DecorationOptions {
  const { start, end } = edit.range;
  const cursor = editor.selection.active;
  const more = edit.remaining > 0 ? ` (${String(edit.remaining)}${edit.mayBeMore ? "+" : ""} more)` : "";
  const near = (position: vscode.Position, text: string) => {
    const lineEnd = editor.document.lineAt(position).range.end;
    return textAt("after", lineEnd.character > LONG_LINE ? position : lineEnd, text + more);
  };
  const line = `line ${String(start.line + 1)}`;
  if (editor.document !== edit.document) {
    return near(cursor, `Tab: next edit in ${edit.uri.path.split("/").at(-1) ?? ""}, ${line}`);
  }
  const onItsFirstLine = end.line === start.line ? end : editor.document.lineAt(start).range.end;
  if (action === "make") {
    return edit.summary ? near(cursor, `Tab to ${edit.summary}`) : near(onItsFirstLine, "Tab to accept");
  }
  const isAside = Math.max(start.character, cursor.character) > LONG_LINE;
  if (isInSight(start.line, editor) && !isAside) {
    return near(onItsFirstLine, "Tab to jump");
  }
  if (start.line === cursor.line) {
    return near(cursor, `Tab: next edit in column ${String(start.character + 1)}`);
  }
  return near(cursor, `Tab: next edit ${start.line < cursor.line ? "above" : "below"}, ${line}`);
}

function textAt(side: "before" | "after", position: vscode.Position, text: string): vscode.DecorationOptions {
  const contentText = text.replace(/\n\s*/g, " ⏎ ").replace(/\s/g, "\u00a0");
  return { range: new vscode.Range(position, position), renderOptions: { [side]: { contentText } } };
}
