// The editor's keys.

/** @import { Editor } from "./editor.js" */
/** @import { Suggestions } from "./suggestions.js" */

/**
 * @param {Editor} editor
 * @param {Suggestions} suggestions
 */
export function bindKeys(editor, suggestions) {
  // After an Esc that had nothing to dismiss, Tab moves the focus on.
  let isLeaving = false;

  /** @param {string} text */
  function type(text) {
    editor.insert(text);
    suggestions.ask();
    return true;
  }

  /** @param {"undo" | "redo"} direction */
  function travel(direction) {
    editor.travel(direction);
    return true;
  }

  /** Each gives whether it used the key. @type {Record<string, () => boolean>} */
  const actions = {
    Tab: () => !isLeaving && (suggestions.accept() || (!editor.hasSelection && type(indentUnit(editor.text)))),
    Escape: () => suggestions.dismiss(),
    Enter: () => type(`\n${indentAfter(editor.typed, editor.text)}`),
    "Control+ArrowRight": () => suggestions.acceptWord(),
    "Alt+ArrowRight": () => suggestions.acceptWord(),
    "Control+z": () => travel("undo"),
    "Meta+z": () => travel("undo"),
    "Control+y": () => travel("redo"),
    "Control+Shift+z": () => travel("redo"),
    "Shift+Meta+z": () => travel("redo"),
    "Control+ ": () => {
      suggestions.ask("invoked");
      return true;
    },
  };

  editor.area.addEventListener("keydown", (event) => {
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- Safari has no other sign of a composition's last key.
    if (event.isComposing || event.keyCode === 229 || editor.area.readOnly) {
      return;
    }
    editor.noticeMove();
    const held = ["Control", "Alt", "Shift", "Meta"].filter((modifier) => event.getModifierState(modifier));
    const name = [...held, keyOf(event)].join("+");
    const wasUsed = actions[name]?.() ?? false;
    isLeaving = name === "Escape" && !wasUsed;
    if (wasUsed) {
      event.preventDefault();
    }
  });
}

/**
 * In a layout with other letters, a shortcut goes by where its key lies.
 * @param {KeyboardEvent} event
 */
function keyOf({ key, code }) {
  return /^\p{L}$/u.test(key) ? (/[a-z]/i.test(key) ? key : code.replace("Key", "")).toLowerCase() : key;
}

/**
 * @param {string} typed
 * @param {string} text
 */
function indentAfter(typed, text) {
  const indentation = typed.slice(0, typed.length - typed.trimStart().length);
  return /[:{([]$/.test(typed) ? indentation + indentUnit(text) : indentation;
}

/** @param {string} text */
function indentUnit(text) {
  return /^(?:\t| {2}| {4})(?=\S)/m.exec(text)?.[0] ?? "    ";
}
