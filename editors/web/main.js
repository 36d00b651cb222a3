// Wires the parts together.

import { Choices } from "./choices.js";
import { Connection, parse } from "./connection.js";
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { byId, element } from "./elements.js";
import { bindKeys } from "./keys.js";
import { showLastAnswer, showProgress, showReason, showState } from "./panel.js";
import { Suggestions } from "./suggestions.js";

/** @import { Offered, Settings, Start } from "./protocol.js" */
/** @import { Activity } from "./suggestions.js" */

const CAPABILITIES = {
  textDocument: { inlineCompletion: {} },
  workspace: { configuration: true },
  window: { workDoneProgress: true },
  experimental: { smol: { growth: true, showsErrors: true } },
};
// A quicker answer needs no sign that it is coming.
const SLOW_MS = 250;

const response = await fetch("start.json");
const start = /** @type {Start} */ (parse(await response.text()));
const connection = new Connection();
const editor = new Editor(start.mostCharacters, () => {
  tell(`That was not added: the playground holds at most ${start.mostCharacters.toLocaleString("en")} characters.`);
});
const drafts = new Drafts(editor);
const choices = new Choices(choose);
const suggestions = new Suggestions(connection, editor, follow);
const tabs = new Map(start.documents.map((offered) => [offered, element("button", "", offered.title)]));
let current = /** @type {Offered} */ (start.documents.find(({ uri }) => uri === drafts.uri) ?? start.documents[0]);
let slowTimer = 0;

/** @param {string} text */
function tell(text) {
  byId("notice").hidden = !text;
  byId("notice-text").textContent = text;
  byId("reconnect").hidden = connection.isOpen;
}

/** @param {Activity} activity */
function follow(activity) {
  clearTimeout(slowTimer);
  if (activity === "writing") {
    slowTimer = setTimeout(showReason, SLOW_MS, activity, "The model is at work.");
  } else if (activity === "stopped") {
    showReason(activity, "It was stopped before it had an answer.");
  } else {
    void showLastAnswer(connection);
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
  const settings = Object.assign(drafts.settings, chosen);
  connection.notify("workspace/didChangeConfiguration", { settings: { smol: settings } });
  choices.showModel(settings);
  void showGate();
  suggestions.ask();
}

/**
 * @param {Offered} offered
 * @param {"as left" | "afresh"} how
 */
function show(offered, how) {
  current = offered;
  tabs.forEach((tab, each) => (tab.ariaPressed = String(each === offered)));
  byId("hint").textContent = offered.hint;
  editor.area.focus();
  drafts.load(offered, how);
  suggestions.open(offered);
}

function connect() {
  connection.open(connected, (reason) => {
    suggestions.clear();
    showProgress({ kind: "end" });
    showState("disconnected", "");
    tell(reason || "The server has stopped. Run smol-lsp playground again, and open the URL that it prints.");
  });
}

async function connected() {
  tell("");
  await connection.request("initialize", { processId: null, rootUri: null, capabilities: CAPABILITIES });
  connection.notify("initialized", {});
  suggestions.open(current);
  choices.list(start.model, (await connection.request("smol/models")) ?? []);
  choices.showModel(drafts.settings);
  await showGate();
}

connection.on("workspace/configuration", () => [drafts.settings]);
connection.on("window/showMessage", ({ message }) => {
  tell(message);
});
connection.on("$/progress", ({ value }) => {
  showProgress(value);
});
connection.on("smol/status", ({ state, message }) => {
  const hasLoaded = state === "ready" && byId("state").textContent !== state;
  showState(state, message);
  if (hasLoaded) {
    suggestions.ask();
  }
});

editor.onChange = suggestions.changed.bind(suggestions);
editor.onMove = suggestions.moved.bind(suggestions);
editor.onTyped = suggestions.ask.bind(suggestions);
bindKeys(editor, suggestions);
byId("scroller").onscroll = suggestions.redraw.bind(suggestions);
byId("reconnect").onclick = connect;
byId("suggest").onclick = () => {
  editor.area.focus();
  suggestions.ask("invoked");
};
byId("stop").onclick = () => {
  suggestions.clear();
  editor.area.focus();
};
byId("reset").onclick = () => {
  choose({ minConfidence: undefined });
  void connection.request("workspace/executeCommand", { command: "smol.reset" });
  show(current, "afresh");
};
for (const [offered, tab] of tabs) {
  tab.onclick = () => {
    show(offered, "as left");
  };
}
byId("documents").append(...tabs.values());
show(current, "as left");
connect();
