// Draws the text, a block for each line, with marks in it. The text area that lies over it is transparent.

import { byId, element } from "./elements.js";

/** @import { Change, Range } from "./protocol.js" */

/**
 * It styles the range's own text, or else adds `text` at an empty range.
 * @typedef {{ range: Range, kind: string, text?: string }} Mark
 */

// On each side of the window's top: more than a tall one holds.
const NUMBERED = 150;

export class Lines {
  #container = byId("lines");
  #scroller = byId("scroller");
  /** The lines that have marks, with their plain text. @type {Map<Element, string>} */
  #marked = new Map();

  constructor() {
    const number = this.#number.bind(this);
    this.#scroller.addEventListener("scroll", number);
    new ResizeObserver(number).observe(this.#container);
  }

  /** @param {string} text */
  show(text) {
    this.#marked.clear();
    this.#container.replaceChildren(blocks(text));
    this.#number();
  }

  /** @param {Change} change */
  apply({ range: { start, end }, text }) {
    this.mark([]);
    const first = this.#line(start.line);
    const last = this.#line(end.line);
    const joined = first.textContent.slice(0, start.character) + text + last.textContent.slice(end.character);
    if (first === last && !text.includes("\n")) {
      first.textContent = joined;
      return;
    }
    const replaced = document.createRange();
    replaced.setStartBefore(first);
    replaced.setEndAfter(last);
    replaced.deleteContents();
    replaced.insertNode(blocks(joined));
    this.#number();
  }

  /** @param {Mark[]} marks */
  mark(marks) {
    this.#marked.forEach((text, line) => {
      line.textContent = text;
    });
    this.#marked.clear();
    const parts = marks.flatMap(splitByLine).sort((one, other) => one.from - other.from);
    for (const [number, inLine] of Map.groupBy(parts, (part) => part.line)) {
      const line = this.#line(number);
      this.#marked.set(line, line.textContent);
      line.replaceChildren(...withMarks(line.textContent, inLine));
    }
  }

  /** @param {number} number */
  reveal(number) {
    this.#line(number).scrollIntoView({ block: "nearest" });
  }

  /** All of the ghost text, or else as much as leaves the cursor in sight. */
  revealGhost() {
    for (const kind of [".ghost", ".caret"]) {
      this.#container.querySelector(kind)?.scrollIntoView({ block: "nearest" });
    }
  }

  /**
   * The place in the text of a point in what is drawn. One in added text is where that was added.
   * @param {Node} node
   * @param {number} offset
   */
  positionOf(node, offset) {
    const lines = [...this.#container.children];
    const number = lines.findIndex((line) => line.contains(node));
    if (number < 0) {
      return undefined;
    }
    const before = document.createRange();
    before.setStart(this.#line(number), 0);
    before.setEnd(node, offset);
    const drawn = before.cloneContents();
    drawn.querySelectorAll("[data-added]").forEach((added) => {
      added.remove();
    });
    return { line: number, character: drawn.textContent.length };
  }

  /** @param {number} number */
  isInSight(number) {
    const line = this.#line(number).getBoundingClientRect();
    const seen = this.#scroller.getBoundingClientRect();
    return seen.top <= line.top + 1 && Math.min(line.bottom, line.top + seen.height) - 1 <= seen.bottom;
  }

  /** Only the lines near the window. With CSS counters, each Enter would lay out every later line again. */
  #number() {
    const count = this.#container.childElementCount;
    let first = 0;
    for (let step = 2 ** Math.floor(Math.log2(count)); step >= 1; step /= 2) {
      if (first + step < count && this.#line(first + step).offsetTop < this.#scroller.scrollTop) {
        first += step;
      }
    }
    for (let number = Math.max(first - NUMBERED, 0); number < Math.min(first + NUMBERED, count); number++) {
      this.#line(number).dataset.number = String(number + 1);
    }
  }

  /** @param {number} number */
  #line(number) {
    return /** @type {HTMLElement} */ (this.#container.children[number]);
  }
}

/** @param {string} text */
function blocks(text) {
  const fragment = document.createDocumentFragment();
  for (const line of text.split("\n")) {
    fragment.append(element("div", "", line));
  }
  return fragment;
}

/** @param {Mark} mark */
function splitByLine({ range: { start, end }, kind, text }) {
  return Array.from({ length: end.line - start.line + 1 }, (_, index) => {
    const line = start.line + index;
    return { line, from: index ? 0 : start.character, to: line < end.line ? Infinity : end.character, kind, text };
  });
}

/**
 * @param {string} line
 * @param {ReturnType<typeof splitByLine>} parts
 */
function withMarks(line, parts) {
  const nodes = [];
  let done = 0;
  for (const { from, to, kind, text } of parts) {
    const span = element("span", kind, text ?? line.slice(from, to));
    span.toggleAttribute("data-added", text !== undefined);
    // The break keeps added text from taking the word before it along to the next row.
    nodes.push(line.slice(done, from), element("wbr", ""), span);
    done = Math.max(done, to);
  }
  return [...nodes, line.slice(done)];
}
