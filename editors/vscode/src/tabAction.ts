// What Tab does with a next edit. The hint and the key both go by this alone.

import * as vscode from "vscode";
import type { Edit } from "./editRequest";

export type TabAction = "make" | "jump";

/** No extension is told how far an editor is scrolled sideways. Any editor is taken to hold this many columns. */
const SURE_COLUMNS = 60;

/** Undefined where Tab keeps its usual meaning. */
export function tabAction(edit: Edit, editor: vscode.TextEditor): TabAction | undefined {
  const { document, selection, selections } = editor;
  const holds = !edit.document || (!edit.document.isClosed && edit.version === edit.document.version);
  const movesFocus = vscode.workspace.getConfiguration("editor").get("tabFocusMode") === true;
  if (!holds || movesFocus || !selection.isEmpty || selections.length > 1) {
    return undefined;
  }
  const cursor = selection.active;
  const isIndenting = cursor.character <= document.lineAt(cursor).firstNonWhitespaceCharacterIndex;
  if (edit.isJump || document !== edit.document) {
    return isIndenting ? undefined : "jump";
  }
  if (edit.summary) {
    return isIndenting ? undefined : isInSight(cursor.line, editor) ? "make" : "jump";
  }
  const isOnItsLines = edit.range.start.line <= cursor.line && cursor.line <= edit.range.end.line;
  if (!isOnItsLines) {
    return isIndenting ? undefined : "jump";
  }
  const { start, end } = placeOf(edit, document);
  const columns = [start, end, cursor].map(({ character }) => character);
  const isNear = Math.max(...columns) - Math.min(...columns) <= SURE_COLUMNS && isInSight(end.line, editor);
  // A jump ends at its start, and can show no more of it.
  return isInSight(start.line, editor) && (isNear || cursor.isEqual(edit.range.start)) ? "make" : "jump";
}

/** Where it is drawn. The stable API has no virtual lines, so a new line shows at the end of the one above it. */
export function placeOf({ range, text }: Edit, document: vscode.TextDocument): vscode.Range {
  const above = text.endsWith("\n") && range.start.line > 0 && document.lineAt(range.start.line - 1).range.end;
  return above ? new vscode.Range(above, above) : range;
}

export function isInSight(line: number, editor: vscode.TextEditor): boolean {
  return editor.visibleRanges.some((seen) => seen.start.line <= line && line <= seen.end.line);
}
