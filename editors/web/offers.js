// How ghost text and a next edit look, and how they are read aloud.

import { byId } from "./elements.js";

/** @import { Editor } from "./editor.js" */
/** @import { Change, Edit, Position } from "./protocol.js" */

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
 * @param {Edit} edit
 * @param {boolean} isHere Whether it is in the file that shows.
 */
export function drawEdit(editor, edit, isHere) {
  const change = isHere ? [{ range: edit.range, kind: "old" }, added(edit.range.end, "new", edit.text)] : [];
  editor.mark([...change, ...keyHint(editor, edit, isHere)]);
  speak(`Next edit in line ${String(edit.range.start.line + 1)}: ${edit.text || "a deletion"}`);
}

/** @param {Editor} editor */
export function drawNothing(editor) {
  editor.mark([]);
  speak("");
}

/**
 * What Tab does with it, or undefined where Tab keeps its usual meaning. The hint and the key both go by this.
 * @param {Editor} editor
 * @param {Edit} edit
 * @param {boolean} isHere
 */
export function tabAction({ cursor, hasSelection, typed, lines }, { range, summary }, isHere) {
  const isOnItsLines = isHere && !summary && range.start.line <= cursor.line && cursor.line <= range.end.line;
  if (hasSelection || !(isOnItsLines || typed.trim())) {
    return undefined;
  }
  const isInReach = isOnItsLines ? lines.isInSight(range.start.line) : isHere && summary && lines.isInSight(cursor.line);
  return isInReach ? "make" : "jump";
}

/**
 * @param {Editor} editor
 * @param {Edit} edit
 * @param {boolean} isHere
 */
function keyHint(editor, edit, isHere) {
  const action = tabAction(editor, edit, isHere);
  const { line } = edit.range.start;
  const more = edit.remaining > 0 ? ` (${String(edit.remaining)} more)` : "";
  const after = (/** @type {number} */ number, /** @type {string} */ text) => [
    added({ line: number, character: Infinity }, "key-hint", text + more),
  ];
  if (!action) {
    return [];
  }
  if (action === "make") {
    return edit.summary ? after(editor.cursor.line, `Tab to ${edit.summary}`) : after(line, "Tab to accept");
  }
  if (isHere && editor.lines.isInSight(line)) {
    return after(line, "Tab to jump");
  }
  const side = line < editor.cursor.line ? "above" : "below";
  const where = isHere ? side : `in ${nameOf(edit.textDocument)}`;
  return after(editor.cursor.line, `Tab: next edit ${where}, line ${String(line + 1)}`);
}

/** @param {{ uri: string }} sample */
export function nameOf({ uri }) {
  return uri.replace("untitled:", "");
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
