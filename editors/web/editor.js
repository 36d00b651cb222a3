// A text area that reports its edits as LSP changes. Undo and input methods stay the browser's own.

import { byId } from "./elements.js";
import { Lines } from "./lines.js";
import { difference, offsetAt, positionAt } from "./positions.js";

/** @import { Mark } from "./lines.js" */
/** @import { Change, Position, Range } from "./protocol.js" */

export class Editor {
  area = byId("text", HTMLTextAreaElement);
  lines = new Lines();
  text = "";
  isComposing = false;
  /** @type {(change: Change) => void} */
  onChange = () => undefined;
  /** The user has typed, pasted or undone, or has finished a word in an input method. */
  onTyped = () => {};
  onMove = () => {};
  #selection = "";
  #isReplacing = false;

  /**
   * @param {number} mostCharacters
   * @param {() => void} onTooLong
   */
  constructor(mostCharacters, onTooLong) {
    this.area.addEventListener("beforeinput", (event) => {
      const selected = this.area.selectionEnd - this.area.selectionStart;
      if (event.data && this.text.length - selected + event.data.length > mostCharacters) {
        event.preventDefault();
        onTooLong();
      }
    });
    this.area.addEventListener("input", () => {
      if (!this.#isReplacing) {
        this.#noticeChange();
        this.onTyped();
      }
    });
    this.area.addEventListener("compositionstart", () => {
      this.#setComposing(true);
    });
    this.area.addEventListener("compositionend", () => {
      this.#setComposing(false);
      this.onTyped();
    });
    document.addEventListener("selectionchange", () => {
      this.noticeMove();
    });
  }

  get cursor() {
    return positionAt(this.text, this.area.selectionEnd);
  }

  get hasSelection() {
    return this.area.selectionStart !== this.area.selectionEnd;
  }

  /** The cursor's line, up to the cursor. */
  get typed() {
    const before = this.text.slice(0, this.area.selectionStart);
    return before.slice(before.lastIndexOf("\n") + 1);
  }

  /**
   * @param {string} before
   * @param {string} after
   */
  load(before, after) {
    this.text = this.area.value = before + after;
    this.lines.show(this.text);
    this.moveTo(positionAt(this.text, before.length));
  }

  /** @param {Position} position */
  moveTo(position) {
    const offset = offsetAt(this.text, position);
    this.area.setSelectionRange(offset, offset);
    this.#selection = this.#currentSelection();
    this.lines.reveal(position.line);
  }

  /**
   * As if typed.
   * @param {string} text
   */
  insert(text) {
    this.#isReplacing = true;
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- Nothing else keeps the browser's undo.
    document.execCommand(text ? "insertText" : "delete", false, text);
    this.#isReplacing = false;
    this.#noticeChange();
  }

  /**
   * @param {Range} range
   * @param {string} text
   */
  replace({ start, end }, text) {
    this.area.setSelectionRange(offsetAt(this.text, start), offsetAt(this.text, end));
    this.insert(text);
  }

  /**
   * Marks can push the text along, so the cursor is drawn with them.
   * @param {Mark[]} marks
   */
  mark(marks) {
    const { cursor } = this;
    const caret = { range: { start: cursor, end: cursor }, kind: "caret" };
    this.area.classList.toggle("marked", marks.length > 0);
    this.lines.mark(marks.length > 0 ? [caret, ...marks] : []);
  }

  /** The browser's event comes late, so a key calls this first. */
  noticeMove() {
    if (this.#selection !== this.#currentSelection()) {
      this.#selection = this.#currentSelection();
      this.onMove();
    }
  }

  #noticeChange() {
    const { value, selectionEnd } = this.area;
    if (value === this.text) {
      return;
    }
    const change = difference(this.text, value, selectionEnd);
    this.text = value;
    this.#selection = this.#currentSelection();
    this.lines.apply(change);
    // It scrolled inside itself, before the lines had grown to give it room.
    this.area.scrollTop = 0;
    this.lines.reveal(this.cursor.line);
    this.onChange(change);
  }

  #currentSelection() {
    return [this.area.selectionStart, this.area.selectionEnd].join();
  }

  /** @param {boolean} isComposing */
  #setComposing(isComposing) {
    this.isComposing = isComposing;
    this.area.classList.toggle("composing", isComposing);
  }
}
