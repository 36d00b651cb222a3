// Marks push the drawn text along, and the text area above it knows nothing of them. So clicks go by what is drawn.

import { offsetAt } from "./positions.js";

/** @import { Editor } from "./editor.js" */

const LEAST_DRAG_PIXELS = 4;

/** @param {Editor} editor */
export function bindPointer(editor) {
  const { area } = editor;

  /** @param {MouseEvent} event */
  function offsetUnder({ clientX, clientY }) {
    area.style.pointerEvents = "none";
    const point = document.caretPositionFromPoint(clientX, clientY);
    area.style.pointerEvents = "";
    const position = point && editor.lines.positionOf(point.offsetNode, point.offset);
    return position ? offsetAt(editor.text, position) : undefined;
  }

  /**
   * @param {number} anchor
   * @param {number} head
   */
  function select(anchor, head) {
    area.setSelectionRange(Math.min(anchor, head), Math.max(anchor, head), head < anchor ? "backward" : "forward");
    editor.noticeMove();
  }

  area.addEventListener("mousedown", (down) => {
    if (down.button !== 0 || !area.classList.contains("marked")) {
      return;
    }
    down.preventDefault();
    const offset = offsetUnder(down) ?? editor.text.length;
    const start = area.selectionDirection === "backward" ? area.selectionEnd : area.selectionStart;
    const anchor = down.shiftKey ? start : offset;
    area.focus({ preventScroll: true });
    if (down.detail > 1) {
      const [before, after] = down.detail > 2 ? [/.*$/, /^.*\n?/] : [/[\p{L}\p{N}_]*$/u, /^[\p{L}\p{N}_]*/u];
      const line = editor.text.slice(editor.text.lastIndexOf("\n", offset - 1) + 1, offset);
      select(offset - (before.exec(line)?.[0].length ?? 0), offset + (after.exec(editor.text.slice(offset))?.[0].length ?? 0));
      return;
    }
    select(anchor, offset);
    const drag = new AbortController();
    addEventListener("mouseup", drag.abort.bind(drag), { signal: drag.signal });
    addEventListener(
      "mousemove",
      (move) => {
        // Ghost text has gone by now, so a trembling hand would select from there to what has taken its place.
        const hasMoved = Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > LEAST_DRAG_PIXELS;
        const head = hasMoved ? offsetUnder(move) : undefined;
        if (head !== undefined) {
          select(anchor, head);
        }
      },
      { signal: drag.signal },
    );
  });
}
