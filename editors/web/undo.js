// One text's undo history. A browser has one for the whole page, and drops it when a script sets the text.

/** @typedef {{ at: number, gone: string, come: string }} Step */
/** @typedef {{ done: Step[], undone: Step[] }} History */

const MOST_STEPS = 200;

/**
 * @param {History} history
 * @param {Step} step
 * @param {"alone" | "typed on" | "composed on"} how
 */
export function record(history, step, how) {
  const last = history.done.at(-1);
  history.undone = [];
  const endsWhereLastDid = last && step.at + step.gone.length === last.at + last.come.length;
  // Typing and deleting are kept apart, or what was typed and then deleted could not come back.
  if (endsWhereLastDid && how !== "alone" && !step.come && !last.come) {
    Object.assign(last, { at: step.at, gone: step.gone + last.gone });
  } else if (endsWhereLastDid && step.at >= last.at && (how === "composed on" || (how === "typed on" && !step.gone))) {
    last.come = last.come.slice(0, step.at - last.at) + step.come;
  } else {
    history.done = [...history.done.slice(1 - MOST_STEPS), step];
  }
}

/**
 * Gives the step to make.
 * @param {History} history
 * @param {"undo" | "redo"} direction
 */
export function travel({ done, undone }, direction) {
  const [from, to] = direction === "undo" ? [done, undone] : [undone, done];
  const step = from.pop();
  if (step) {
    to.push(step);
  }
  return step && direction === "undo" ? { at: step.at, gone: step.come, come: step.gone } : step;
}
