// Shows what the server says of the model, the last answer and its prompt.

import { byId, element } from "./elements.js";

/** @import { Connection } from "./connection.js" */
/** @import { Explanation, Headline, Piece, Progress, PromptPart } from "./protocol.js" */
/** @import { Suggestions } from "./suggestions.js" */

const CUTS = { shown: "", gated: "the gate cut here", unused: "not used" };
// The pieces belong to these.
const OF_GHOST_TEXT = ["shown", "nothing", "low confidence", "filtered", "too slow"];
const GONE = { reason: "no request", cause: "The last offer has gone.", remedy: "Type on, or press Suggest." };
const percent = new Intl.NumberFormat("en", { style: "percent" });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/**
 * @param {string} state
 * @param {string} message
 */
export function showState(state, message) {
  showBadge("state", state);
  showMessage("device", message);
}

/** @param {Progress} progress */
export function showProgress({ kind, percentage }) {
  const bar = byId("progress", HTMLProgressElement);
  bar.hidden = kind === "end";
  bar.value = percentage ?? 0;
}

/**
 * @param {string} reason
 * @param {string} message
 */
export function showReason(reason, message) {
  showBadge("reason", reason);
  showMessage("why", message);
}

/**
 * @param {Connection} connection
 * @param {Suggestions} suggestions
 * @param {AbortSignal} signal Aborted once there is newer news.
 */
export async function showLastAnswer(connection, suggestions, signal) {
  const [explanation, pieces, prompt] = await Promise.all([
    connection.request("smol/explain", suggestions.place),
    connection.request("smol/pieces"),
    connection.request("smol/prompt"),
  ]);
  if (explanation?.headline && pieces && prompt && !signal.aborted) {
    const { showing } = suggestions;
    const { reason, cause, remedy } = headlineOf(explanation, explanation.headline, showing);
    const areItsPieces = showing !== "next edit" && OF_GHOST_TEXT.includes(reason) && !isAboutAnEdit(explanation, cause);
    showReason(reason, `${cause} ${remedy}`);
    showFigures(explanation, pieces.length > 0);
    showPieces(areItsPieces ? pieces : []);
    showPrompt(prompt.parts);
  }
}

/**
 * The server can't see that the cursor has left an offer.
 * @param {Explanation} explanation
 * @param {Headline} headline
 * @param {Suggestions["showing"]} showing
 */
function headlineOf({ nextEdit }, headline, showing) {
  if (showing === "next edit") {
    const cause = `A next edit shows, with a chance of ${percent.format(nextEdit.confidence ?? 1)}.`;
    return { reason: "next edit", cause, remedy: "Follow its hint, or press Esc." };
  }
  if (showing) {
    return { reason: "shown", cause: "A suggestion shows.", remedy: "Tab accepts it." };
  }
  return headline.reason === "shown" ? GONE : headline;
}

/**
 * @param {Explanation} explanation
 * @param {string} cause
 */
function isAboutAnEdit({ message, nextEdit }, cause) {
  return nextEdit.message.startsWith(cause) && !message.startsWith(cause);
}

/**
 * @param {Explanation} explanation
 * @param {boolean} hasPieces
 */
function showFigures({ latencyMs, promptTokens, reusedTokens, tokensPerSecond }, hasPieces) {
  byId("wait").textContent = latencyMs === null ? "–" : `${whole.format(latencyMs)} ms`;
  if (promptTokens === null) {
    byId("reused").textContent = hasPieces ? "whole answer" : "–";
  } else {
    byId("reused").textContent = `${whole.format(reusedTokens ?? 0)} of ${whole.format(promptTokens)}`;
    byId("rate").textContent = tokensPerSecond === null ? "–" : whole.format(tokensPerSecond);
  }
}

/** @param {Piece[]} pieces */
function showPieces(pieces) {
  const list = byId("pieces");
  list.replaceChildren(...pieces.flatMap((piece, index) => chips(piece, pieces[index - 1])));
  const shown = pieces.findLast(({ fate }) => fate === "shown");
  const gated = pieces.findLast(({ fate }) => fate === "gated");
  const sentences = [shown?.bar && against("What shows", shown), gated && against(shown ? "All of it" : "It", gated)];
  byId("bar").textContent = sentences.filter(Boolean).join(" ");
  const cut = list.querySelector(".cut") ?? list.lastElementChild;
  if (cut instanceof HTMLElement) {
    list.scrollTop = cut.offsetTop - list.offsetTop - list.clientHeight / 2;
  }
}

/**
 * @param {string} subject
 * @param {Piece} piece
 */
function against(subject, { confidence, bar }) {
  return `${subject} is ${percent.format(confidence)} likely, and needed ${percent.format(bar)}.`;
}

/**
 * @param {Piece} piece
 * @param {Piece | undefined} previous
 */
function chips({ text, probability, confidence, fate }, previous) {
  const code = element("code", "", text?.replaceAll(" ", "·").replaceAll("\t", "⇥").replaceAll("\n", "↵") ?? "∎");
  code.style.setProperty("--probability", percent.format(probability));
  const chip = element("li", fate, code, percent.format(probability), element("b", "", percent.format(confidence)));
  return fate === (previous?.fate ?? "shown") ? [chip] : [element("li", `cut ${fate}`, CUTS[fate]), chip];
}

/** @param {PromptPart[]} parts */
function showPrompt(parts) {
  const shown = parts.filter(({ text }) => text?.trim());
  const blocks = shown.flatMap(({ kind, text }) => [element("h3", "", kind), element("pre", kind, text ?? "")]);
  byId("prompt").replaceChildren(...blocks);
}

/**
 * The server puts backticks around a setting or a command.
 * @param {string} id
 * @param {string} message
 */
function showMessage(id, message) {
  const parts = message ? message.split("`") : [];
  byId(id).replaceChildren(...parts.map((part, index) => (index % 2 ? element("code", "", part) : part)));
}

/**
 * @param {string} id
 * @param {string} value
 */
function showBadge(id, value) {
  const badge = byId(id);
  if (badge.textContent !== value) {
    badge.textContent = badge.dataset.value = value;
  }
}
