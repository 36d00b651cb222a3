// Which texts are open, in the editor and on the server, and the controls that choose them.

import { byId, element } from "./elements.js";
import { nameOf } from "./offers.js";

/** @import { Connection } from "./connection.js" */
/** @import { Drafts } from "./drafts.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Change, Offered } from "./protocol.js" */

export class Files {
  /** The user has chosen another text, or another language. */
  onChosen = () => {};
  current;
  /** @type {Offered[]} */
  #open = [];
  #version = 0;
  #language = byId("language", HTMLSelectElement);
  #documents;
  #connection;
  #editor;
  #drafts;

  /**
   * @param {Offered[]} documents
   * @param {{ connection: Connection, editor: Editor, drafts: Drafts }} parts
   */
  constructor(documents, { connection, editor, drafts }) {
    const first = drafts.firstToShow(documents);
    this.#documents = documents;
    this.#connection = connection;
    this.#editor = editor;
    this.#drafts = drafts;
    this.current = first;
    for (const [title, [offered = first]] of Map.groupBy(documents, (each) => each.title)) {
      byId("documents").append(this.#button(title, offered));
    }
    this.#language.onchange = () => {
      drafts.of(this.current).language = this.#language.value;
      drafts.keep(this.current);
      this.reopen();
    };
    addEventListener("pagehide", () => {
      drafts.keepPlace(documents.indexOf(this.current), editor.area.selectionEnd);
    });
    this.#show(first);
  }

  /** Takes the texts from the drafts, and gives the server those of the project that shows. */
  reopen() {
    this.#show(this.current);
    for (const { uri } of this.#open) {
      this.#connection.notify("textDocument/didClose", { textDocument: { uri } });
    }
    this.#open = this.#project();
    for (const offered of this.#open) {
      const { text, language: languageId } = this.#drafts.of(offered);
      const textDocument = { uri: offered.uri, version: ++this.#version, languageId, text };
      this.#connection.notify("textDocument/didOpen", { textDocument });
    }
    this.onChosen();
  }

  /**
   * Within the project.
   * @param {string} uri
   */
  switchTo(uri) {
    const offered = this.#open.find((each) => each.uri === uri);
    if (offered && offered !== this.current) {
      this.#show(offered);
    }
  }

  /** @param {Change} change */
  changed(change) {
    const textDocument = { uri: this.current.uri, version: ++this.#version };
    this.#connection.notify("textDocument/didChange", { textDocument, contentChanges: [change] });
    this.#drafts.keep(this.current);
  }

  /** In each file it is one edit, which undo takes back. */
  reset() {
    const shown = this.current;
    for (const offered of [...this.#project().filter((each) => each !== shown), shown]) {
      this.#show(offered);
      this.#editor.restore(offered.before, offered.after);
    }
    this.reopen();
  }

  #project() {
    return this.#documents.filter(({ title }) => title === this.current.title);
  }

  /** @param {Offered} offered */
  #show(offered) {
    this.current = offered;
    const draft = this.#drafts.of(offered);
    const project = this.#project();
    byId("files").replaceChildren(...(project.length > 1 ? project.map((each) => this.#button(nameOf(each), each)) : []));
    for (const button of document.querySelectorAll("nav button")) {
      button.ariaPressed = String([offered.title, nameOf(offered)].includes(button.textContent));
    }
    byId("hint").textContent = offered.hint;
    this.#language.replaceChildren(...offered.languages.map((id) => new Option(id, id, false, id === draft.language)));
    this.#language.hidden = offered.languages.length === 0;
    this.#editor.load(draft);
  }

  /**
   * @param {string} label
   * @param {Offered} offered
   */
  #button(label, offered) {
    const button = element("button", "", label);
    button.onclick = () => {
      this.#editor.area.focus({ preventScroll: true });
      this.#show(offered);
      if (this.#open.includes(offered)) {
        this.onChosen();
      } else {
        this.reopen();
      }
    };
    return button;
  }
}
