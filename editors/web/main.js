// Wires the parts together.

import { Choices } from "./choices.js";
import { Connection, parse } from "./connection.js";
import { Drafts, isUsers } from "./drafts.js";
import { Editor } from "./editor.js";
import { byId } from "./elements.js";
import { Files } from "./files.js";
import { bindKeys } from "./keys.js";
import { showLastAnswer, showProgress, showReason, showState } from "./panel.js";
import { bindPointer } from "./pointer.js";
import { Suggestions } from "./suggestions.js";

/** @import { Change, Offered, Settings, Start } from "./protocol.js" */
/** @import { Activity } from "./suggestions.js" */

const CAPABILITIES = {
  textDocument: { inlineCompletion: {} },
  workspace: { configuration: true },
  window: { workDoneProgress: true },
  experimental: { smol: { growth: true, nextEdits: true, showsErrors: true } },
};
// A quicker answer needs no sign that it is coming.
const SLOW_MS = 250;
const STOPPED = "The server has stopped. Run smol-lsp playground again, and use the page that it opens.";

const response = await fetch("start.json");
const start = /** @type {Start} */ (parse(await response.text()));
const { documents, settings } = start;
const connection = new Connection();
const editor = new Editor(start.mostCharacters, () => {
  tell(`That was not added: the playground holds at most ${start.mostCharacters.toLocaleString("en")} characters.`);
});
const drafts = new Drafts(start);
const choices = new Choices(choose, loadAfresh);
const files = new Files(documents, { connection, editor, drafts });
const suggestions = new Suggestions(connection, editor, files, follow);
let news = new AbortController();

/**
 * @param {string} text
 * @param {{ label: string, action: () => unknown }} [button]
 */
function tell(text, button) {
  byId("notice").hidden = !text;
  byId("notice-text").textContent = text;
  Object.assign(byId("remedy"), { hidden: !button, textContent: button?.label, onclick: button?.action });
}

/** @param {Activity} activity */
function follow(activity) {
  news.abort();
  const { signal } = (news = new AbortController());
  if (activity === "writing") {
    setTimeout(() => {
      if (!signal.aborted) {
        showReason(activity, "The model is at work.");
      }
    }, SLOW_MS);
  } else if (activity === "stopped") {
    showReason(activity, "It was stopped before it had an answer.");
  } else {
    void showLastAnswer(connection, suggestions, signal);
  }
}

async function showGate() {
  const explanation = await connection.request("smol/explain");
  if (explanation) {
    choices.showGate(explanation.minConfidence);
  }
}

/** @param {Settings} chosen */
function choose(chosen) {
  Object.assign(settings, chosen);
  connection.notify("workspace/didChangeConfiguration", { settings: { smol: settings } });
  choices.showModel(settings);
  void showGate();
  suggestions.ask();
}

function loadAfresh() {
  void connection.request("workspace/executeCommand", { command: "smol.reset" });
  suggestions.ask();
}

async function connected() {
  await connection.request("initialize", { processId: null, rootUri: null, capabilities: CAPABILITIES });
  connection.notify("initialized", {});
  files.reopen();
  choices.list(start.model, (await connection.request("smol/models")) ?? []);
  choose({});
}

/** @param {string} reason Empty where the server has gone. */
function disconnected(reason) {
  suggestions.clear();
  showProgress({ kind: "end" });
  showState("disconnected", "");
  showReason("", "");
  // The other tab has the texts now, and what was typed here would be lost on the way back.
  editor.area.readOnly = byId("reset", HTMLButtonElement).disabled = Boolean(reason);
  tell(reason || STOPPED, reason ? { label: "Connect here", action: reconnect } : undefined);
}

async function reconnect() {
  const answer = await fetch("start.json").catch(() => undefined);
  if (answer?.ok) {
    location.reload();
  } else {
    disconnected("");
  }
}

function wouldLoseText() {
  const isChanged = (/** @type {Offered} */ each) => drafts.of(each).text !== each.before + each.after;
  const hasStopped = !connection.isOpen && !editor.area.readOnly;
  return drafts.unkept.size > 0 || (hasStopped && documents.filter(isUsers).some(isChanged));
}

connection.on("workspace/configuration", () => [settings]);
connection.on("window/showMessage", ({ message }) => {
  tell(message);
});
connection.on("$/progress", ({ value }) => {
  showProgress(value);
});
connection.on("smol/status", ({ state, message }) => {
  const hasLoaded = state === "ready" && byId("state").textContent !== state;
  showState(state, message);
  choices.followState(state);
  if (hasLoaded) {
    suggestions.ask();
  } else if (state !== "ready") {
    follow("settled");
  }
});

editor.onChange = (/** @type {Change} */ change) => {
  files.changed(change);
  suggestions.clear();
  if (drafts.unkept.has(files.current.uri)) {
    tell("The browser can't store this text, so it goes when you close the page. Copy it to keep it.");
  }
};
editor.onMove = suggestions.moved.bind(suggestions);
editor.onTyped = files.onChosen = suggestions.ask.bind(suggestions);
drafts.onChangedElsewhere = (/** @type {string} */ uri) => {
  if (documents.some((each) => each.uri === uri && each.title === files.current.title)) {
    files.reopen();
  }
};
bindKeys(editor, suggestions);
bindPointer(editor);
addEventListener("beforeunload", (event) => {
  if (wouldLoseText()) {
    event.preventDefault();
  }
});
byId("scroller").onscroll = suggestions.redraw.bind(suggestions);
byId("suggest").onclick = () => {
  editor.area.focus();
  suggestions.ask("invoked");
};
byId("stop").onclick = () => {
  suggestions.clear();
  follow("settled");
  editor.area.focus();
};
byId("reset").onclick = () => {
  editor.area.focus();
  files.reset();
  choose({ minConfidence: undefined });
  loadAfresh();
  byId("hint").textContent = `Undo brings your text back. ${files.current.hint}`;
};
byId("clear").onclick = () => {
  if (confirm("Delete what you typed in the samples, and its undo history, from this browser?")) {
    drafts.clear(documents);
    files.reopen();
  }
};
editor.area.focus({ preventScroll: true });
connection.open(connected, disconnected);
