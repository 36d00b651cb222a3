// Asks for ghost text and next edits, and accepts or dismisses the one that shows. The server does all the judging.

import { drawEdit, drawGhost, drawNothing, tabAction } from "./offers.js";
import { positionAt } from "./positions.js";

/** @import { Connection } from "./connection.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Files } from "./files.js" */
/** @import { Change, Command, Edit } from "./protocol.js" */

/** @typedef {"writing" | "settled" | "stopped"} Activity */

const INVOKED = 1;
const AUTOMATIC = 2;
const WORD = /^\s*(?:[\p{L}\p{N}\p{M}_]+|[^\p{L}\p{N}\p{M}_\s]+)/u;

export class Suggestions {
  /** @type {(Change & { command: Command }) | undefined} */
  #ghost;
  /** @type {Edit | undefined} */
  #edit;
  /** Aborted by whatever would make its answer stale. */
  #asking = new AbortController();
  #triggerKind = AUTOMATIC;
  /** The last change got no next edit, perhaps for being half typed. It gets one more try when the cursor leaves. */
  #mayTryAgain = false;
  #connection;
  #editor;
  #files;
  #onActivity;

  /**
   * @param {Connection} connection
   * @param {Editor} editor
   * @param {Files} files
   * @param {(activity: Activity) => void} onActivity
   */
  constructor(connection, editor, files, onActivity) {
    this.#connection = connection;
    this.#editor = editor;
    this.#files = files;
    this.#onActivity = onActivity;
    connection.on("smol/suggestionGrew", () => {
      if (!this.#asking.signal.aborted && !this.#edit && this.#triggerKind === AUTOMATIC) {
        void this.#askForGhost();
      }
    });
  }

  get showing() {
    return this.#ghost ? "ghost text" : this.#edit ? "next edit" : undefined;
  }

  /** The one place that a request is about. */
  get place() {
    return { textDocument: { uri: this.#files.current.uri }, position: this.#editor.cursor };
  }

  /** A next edit stays while the cursor moves. */
  moved() {
    if (this.#edit) {
      this.redraw();
      return;
    }
    const mayTryAgain = this.#mayTryAgain;
    this.clear();
    this.#onActivity("settled");
    if (mayTryAgain) {
      void this.#askForEdit();
    }
  }

  /** @param {"automatic" | "invoked"} [trigger] */
  ask(trigger = "automatic") {
    this.clear();
    this.#mayTryAgain = true;
    this.#triggerKind = trigger === "invoked" ? INVOKED : AUTOMATIC;
    void this.#askForGhost();
  }

  clear() {
    this.#asking.abort();
    this.#ghost = this.#edit = undefined;
    this.#mayTryAgain = false;
    this.redraw();
  }

  redraw() {
    if (this.#ghost) {
      drawGhost(this.#editor, this.#ghost);
    } else if (this.#edit) {
      drawEdit(this.#editor, this.#edit, this.#isHere(this.#edit));
    } else {
      drawNothing(this.#editor);
    }
  }

  /** This and the next two give whether they had anything to act on. */
  accept() {
    const ghost = this.#ghost;
    const edit = this.#edit;
    const action = edit && tabAction(this.#editor, edit, this.#isHere(edit));
    if (ghost) {
      this.#editor.replace(ghost.range, ghost.text);
      void this.#connection.request("workspace/executeCommand", ghost.command);
      this.ask();
    } else if (edit && action === "make") {
      this.#make(edit);
    } else if (edit && action === "jump") {
      this.#files.switchTo(edit.textDocument.uri);
      this.#editor.moveTo(edit.range.start);
      this.redraw();
    }
    return Boolean(ghost ?? action);
  }

  acceptWord() {
    const ghost = this.#ghost;
    const word = ghost && WORD.exec(ghost.text)?.[0];
    if (!word || word === ghost.text) {
      return ghost !== undefined && this.accept();
    }
    const { start, end } = ghost.range;
    this.#editor.replace({ start, end: start }, word);
    const { cursor } = this.#editor;
    const pastClosers = { line: cursor.line, character: cursor.character + end.character - start.character };
    this.#ghost = { range: { start: cursor, end: pastClosers }, text: ghost.text.slice(word.length), command: ghost.command };
    this.redraw();
    return true;
  }

  dismiss() {
    const ghost = this.#ghost;
    const edit = this.#edit;
    const mayTryAgain = this.#mayTryAgain;
    this.clear();
    if (edit) {
      this.#connection.notify("smol/editDismissed", {});
    } else if (ghost) {
      this.#connection.notify("smol/dismissed", this.place);
    }
    this.#onActivity("settled");
    if (ghost && mayTryAgain) {
      void this.#askForEdit();
    }
    return Boolean(ghost ?? edit);
  }

  /** @param {Edit} edit */
  #isHere({ textDocument }) {
    return textDocument.uri === this.#files.current.uri;
  }

  /** @param {Edit} edit */
  #make({ range, text, summary }) {
    const editor = this.#editor;
    const fromEnd = editor.text.length - editor.area.selectionEnd;
    editor.replace(range, text);
    // An import leaves the cursor where it was. After a new line, the next Tab would indent.
    const offset = summary ? editor.text.length - fromEnd : editor.area.selectionEnd - Number(text.endsWith("\n"));
    editor.moveTo(positionAt(editor.text, offset));
    void this.#askForEdit();
  }

  async #askForGhost() {
    const params = { ...this.place, context: { triggerKind: this.#triggerKind } };
    const items = await this.#request("textDocument/inlineCompletion", params);
    const [item] = items ?? [];
    if (item) {
      this.#ghost = { range: item.range, text: item.insertText, command: item.command };
      this.redraw();
      this.#editor.lines.revealGhost();
    } else if (items && !this.#ghost) {
      await this.#askForEdit();
    }
  }

  /** The server waits for a pause in the typing. */
  async #askForEdit() {
    const reply = await this.#request("textDocument/copilotInlineEdit", this.place);
    if (reply) {
      [this.#edit] = reply.edits;
      this.redraw();
    }
  }

  /**
   * Gives undefined where the text or the cursor has moved on.
   * @template {"textDocument/inlineCompletion" | "textDocument/copilotInlineEdit"} Method
   * @param {Method} method
   * @param {object} params
   */
  async #request(method, params) {
    if (this.#editor.hasSelection || this.#editor.isComposing) {
      return undefined;
    }
    this.#asking.abort();
    this.#asking = new AbortController();
    const { signal } = this.#asking;
    const isForGhost = method === "textDocument/inlineCompletion";
    if (isForGhost) {
      this.#onActivity("writing");
    }
    const result = await this.#connection.request(method, params, signal);
    this.#editor.noticeMove();
    if (!signal.aborted) {
      this.#onActivity("settled");
      return result;
    }
    const isReplaced = signal !== this.#asking.signal;
    if (isForGhost && !isReplaced) {
      this.#onActivity("stopped");
    }
    return undefined;
  }
}
