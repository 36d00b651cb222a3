// A text area that reports its edits as LSP changes. Input methods stay the browser's own.

import { byId } from "./elements.js";
import { Lines } from "./lines.js";
import { difference, offsetAt, positionAt } from "./positions.js";
import { record, travel } from "./undo.js";

/** @import { Draft } from "./drafts.js" */
/** @import { Mark } from "./lines.js" */
/** @import { Change, Position, Range } from "./protocol.js" */

export class Editor {
  area = byId("text", HTMLTextAreaElement);
  lines = new Lines();
  isComposing = false;
  /** @type {(change: Change) => void} */
  onChange = () => undefined;
  /** The user has typed, pasted or undone, or has finished a word in an input method. */
  onTyped = () => {};
  onMove = () => {};
  #selection = "";
  /** @type {Draft} */
  #draft = { version: 2, text: "", cursor: 0, language: "", done: [], undone: [] };
  /** How a key now would join the last step of the history. @type {"alone" | "typed on" | "composed on"} */
  #joining = "alone";

  /**
   * @param {number} mostCharacters
   * @param {() => void} onTooLong
   */
  constructor(mostCharacters, onTooLong) {
    this.area.addEventListener("beforeinput", (event) => {
      if (event.inputType === "historyUndo" || event.inputType === "historyRedo") {
        event.preventDefault();
        this.travel(event.inputType === "historyUndo" ? "undo" : "redo");
      }
    });
    this.area.addEventListener("input", ({ inputType }) => {
      if (this.area.value.length > Math.max(mostCharacters, this.text.length)) {
        this.load(this.#draft);
        onTooLong();
        return;
      }
      const isKey = /^(?:insertText|insertCompositionText|deleteContentBackward)$/.test(inputType);
      this.#noticeChange(isKey ? this.#joining : "alone");
      this.#joining = isKey ? (this.isComposing ? "composed on" : "typed on") : "alone";
      this.onTyped();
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

  get text() {
    return this.#draft.text;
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
   * From now on, the draft follows the text.
   * @param {Draft} draft
   */
  load(draft) {
    this.#draft = draft;
    this.area.value = draft.text;
    this.lines.show(draft.text);
    this.moveTo(positionAt(draft.text, Math.min(draft.cursor, draft.text.length)));
  }

  /** @param {Position} position */
  moveTo(position) {
    const offset = offsetAt(this.text, position);
    this.area.setSelectionRange(offset, offset);
    this.#noteSelection();
    this.#joining = "alone";
    this.lines.reveal(position.line);
  }

  /**
   * As if typed.
   * @param {string} text
   */
  insert(text) {
    this.area.setRangeText(text, this.area.selectionStart, this.area.selectionEnd, "end");
    this.#noticeChange("alone");
    this.#joining = "alone";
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
   * @param {string} before
   * @param {string} after
   */
  restore(before, after) {
    this.area.select();
    this.insert(before + after);
    this.moveTo(positionAt(this.text, before.length));
  }

  /** @param {"undo" | "redo"} direction */
  travel(direction) {
    const step = this.area.readOnly ? undefined : travel(this.#draft, direction);
    if (step) {
      this.area.setRangeText(step.come, step.at, step.at + step.gone.length, "end");
      this.#noticeChange(undefined);
      this.#joining = "alone";
      this.onTyped();
    }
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
      this.#noteSelection();
      this.#joining = this.isComposing ? this.#joining : "alone";
      this.onMove();
    }
  }

  /** @param {"alone" | "typed on" | "composed on" | undefined} how How the history takes it, if at all. */
  #noticeChange(how) {
    const { value, selectionEnd } = this.area;
    if (value === this.text) {
      return;
    }
    const change = difference(this.text, value, selectionEnd);
    const [at, end] = [offsetAt(this.text, change.range.start), offsetAt(this.text, change.range.end)];
    if (how) {
      record(this.#draft, { at, gone: this.text.slice(at, end), come: change.text }, how);
    }
    this.#draft.text = value;
    this.#noteSelection();
    this.lines.apply(change);
    // It scrolled inside itself, before the lines had grown to give it room.
    this.area.scrollTop = 0;
    this.lines.reveal(this.cursor.line);
    this.onChange(change);
  }

  #noteSelection() {
    this.#selection = this.#currentSelection();
    this.#draft.cursor = this.area.selectionEnd;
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
