// What the user has typed and chosen. It survives a reload, and goes when the tab closes.

import { parse } from "./connection.js";

/** @import { Editor } from "./editor.js" */
/** @import { Offered, Settings } from "./protocol.js" */

/** @typedef {{ version: 1, uri?: string, settings: Settings, texts: Record<string, [string, string] | undefined> }} Kept */

// The path holds the token, so a later run on this port starts from its own file.
const KEY = location.pathname;
const NOTHING_YET = JSON.stringify({ version: 1, settings: {}, texts: {} });

export class Drafts {
  #kept = /** @type {Kept} */ (parse(sessionStorage.getItem(KEY) ?? NOTHING_YET));
  #isLoaded = false;
  #editor;

  /** @param {Editor} editor */
  constructor(editor) {
    this.#editor = editor;
    addEventListener("pagehide", () => {
      this.#keepText();
      sessionStorage.setItem(KEY, JSON.stringify(this.#kept));
    });
  }

  get uri() {
    return this.#kept.uri;
  }

  get settings() {
    return this.#kept.settings;
  }

  /**
   * @param {Offered} offered
   * @param {"as left" | "afresh"} how
   */
  load({ uri, before, after }, how) {
    this.#keepText();
    const left = how === "as left" ? this.#kept.texts[uri] : undefined;
    this.#kept.uri = uri;
    this.#editor.load(...(left ?? [before, after]));
    this.#isLoaded = true;
  }

  #keepText() {
    const { text, area } = this.#editor;
    if (this.#isLoaded && this.#kept.uri) {
      this.#kept.texts[this.#kept.uri] = [text.slice(0, area.selectionEnd), text.slice(area.selectionEnd)];
    }
  }
}
