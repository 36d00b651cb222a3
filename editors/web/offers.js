// How ghost text and a next edit look, and how they are read aloud.

import { byId } from "./elements.js";

/** @import { Editor } from "./editor.js" */
/** @import { Change, Position } from "./protocol.js" */

/**
 * The closers that it covers come again in its text.
 * @param {Editor} editor
 * @param {Change} ghost
 */
export function drawGhost(editor, { range, text }) {
  editor.mark([added(range.start, "ghost", text), { range, kind: "covered" }]);
  speak(`Suggestion: ${text}`);
}

/**
 * @param {Editor} editor
 * @param {Change} edit
 */
export function drawEdit(editor, edit) {
  editor.mark([{ range: edit.range, kind: "old" }, added(edit.range.end, "new", edit.text), keyHint(editor, edit)]);
  speak(`Next edit in line ${String(edit.range.start.line + 1)}: ${edit.text || "a deletion"}`);
}

/** @param {Editor} editor */
export function drawNothing(editor) {
  editor.mark([]);
  speak("");
}

/**
 * @param {Editor} editor
 * @param {Change} edit
 */
export function isAtCursor({ cursor }, { range }) {
  return range.start.line <= cursor.line && cursor.line <= range.end.line;
}

/**
 * @param {Editor} editor
 * @param {Change} edit
 */
function keyHint(editor, edit) {
  const { line } = edit.range.start;
  if (editor.lines.isInSight(line)) {
    return added({ line, character: Infinity }, "key-hint", isAtCursor(editor, edit) ? "Tab to accept" : "Tab to jump");
  }
  const side = line < editor.cursor.line ? "above" : "below";
  const hint = `Tab: next edit ${side}, line ${String(line + 1)}`;
  return added({ line: editor.cursor.line, character: Infinity }, "key-hint", hint);
}

/**
 * @param {Position} position
 * @param {string} kind
 * @param {string} text
 */
function added(position, kind, text) {
  return { range: { start: position, end: position }, kind, text };
}

/** @param {string} text */
function speak(text) {
  const spoken = byId("spoken");
  if (spoken.textContent !== text) {
    spoken.textContent = text;
  }
}
