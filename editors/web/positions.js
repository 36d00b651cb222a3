// Offsets in a string, and LSP's positions. Both count UTF-16 units.

/** @import { Change, Position } from "./protocol.js" */

const LOW_SURROGATE = /[\udc00-\udfff]/;

/**
 * @param {string} text
 * @param {number} offset
 * @returns {Position}
 */
export function positionAt(text, offset) {
  let line = 0;
  let start = 0;
  for (let end = text.indexOf("\n"); end >= 0 && end < offset; end = text.indexOf("\n", start)) {
    line += 1;
    start = end + 1;
  }
  return { line, character: offset - start };
}

/**
 * @param {string} text
 * @param {Position} position
 */
export function offsetAt(text, { line, character }) {
  let start = 0;
  for (let passed = 0; passed < line; passed++) {
    start = text.indexOf("\n", start) + 1;
  }
  return start + character;
}

/**
 * A text area tells only that it changed. The cursor says which of two equal letters is the new one.
 * @param {string} before
 * @param {string} after
 * @param {number} cursor
 * @returns {Change}
 */
export function difference(before, after, cursor) {
  const mostKept = Math.min(before.length, after.length - cursor);
  let kept = 0;
  while (kept < mostKept && before.charCodeAt(before.length - 1 - kept) === after.charCodeAt(after.length - 1 - kept)) {
    kept += 1;
  }
  const latestStart = Math.min(before.length, after.length) - kept;
  let start = 0;
  while (start < latestStart && before.charCodeAt(start) === after.charCodeAt(start)) {
    start += 1;
  }
  // Two emoji can share a half.
  if (start > 0 && LOW_SURROGATE.test(before.charAt(start))) {
    start -= 1;
  }
  if (kept > 0 && LOW_SURROGATE.test(before.charAt(before.length - kept))) {
    kept -= 1;
  }
  const range = { start: positionAt(before, start), end: positionAt(before, before.length - kept) };
  return { range, text: after.slice(start, after.length - kept) };
}
