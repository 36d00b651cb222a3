// Shows what the server says of the model, the last answer and its prompt.

import { byId, element } from "./elements.js";

/** @import { Connection } from "./connection.js" */
/** @import { Explanation, Piece, Progress, PromptPart } from "./protocol.js" */

const CUTS = { shown: "", gated: "the gate cut here", unused: "not used" };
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

/** @param {Connection} connection */
export async function showLastAnswer(connection) {
  const [explanation, pieces, prompt] = await Promise.all([
    connection.request("smol/explain"),
    connection.request("smol/pieces"),
    connection.request("smol/prompt"),
  ]);
  if (explanation && pieces && prompt) {
    showReason(explanation.reason, explanation.message);
    showFigures(explanation, pieces.length > 0);
    showPieces(pieces);
    showNextEdit(explanation);
    showPrompt(prompt.parts);
  }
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

/** @param {Explanation} explanation */
function showNextEdit({ reason, nextEdit: edit }) {
  const isNews = reason !== "shown" && ["shown", "half typed", "low confidence"].includes(edit.reason);
  const chance = edit.confidence ? ` The likeliest had a chance of ${percent.format(edit.confidence)}.` : "";
  showMessage("next-edit", isNews ? edit.message + chance : "");
}

/** @param {Piece[]} pieces */
function showPieces(pieces) {
  const list = byId("pieces");
  list.replaceChildren(...pieces.flatMap((piece, index) => chips(piece, pieces[index - 1])));
  const cut = list.querySelector(".cut") ?? list.lastElementChild;
  if (cut instanceof HTMLElement) {
    list.scrollTop = cut.offsetTop - list.offsetTop - list.clientHeight / 2;
  }
}

/**
 * @param {Piece} piece
 * @param {Piece | undefined} previous
 */
function chips({ text, probability, confidence, fate }, previous) {
  const code = element("code", "", text?.replaceAll(" ", "·").replaceAll("\t", "⇥").replaceAll("\n", "↵") ?? "∎");
  code.style.setProperty("--probability", percent.format(probability));
  const chip = element("li", fate, code, percent.format(probability));
  chip.title = `${percent.format(confidence)} likely to be right up to here`;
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
