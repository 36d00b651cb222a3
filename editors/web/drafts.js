// What the user has typed. The browser keeps each sample's, and only the server's memory holds the user's own file.

import { parse } from "./connection.js";

/** @import { Offered, Settings, Start } from "./protocol.js" */
/** @import { History } from "./undo.js" */

/** @typedef {History & { version: 2, text: string, cursor: number, language: string }} Draft */
/** @typedef {{ version: 2, index: number, cursor: number }} Place */
/** @typedef {{ version?: number, uri?: string, settings?: Settings, texts?: Record<string, [string, string]> }} FirstFormat */

const PREFIX = "smol-lsp ";
const LAST = `${PREFIX}last`;
// The path holds the token, so a later run in this tab starts from its own file.
const PLACE = PREFIX + location.pathname;

export class Drafts {
  /** Told when another tab has changed one. @type {(uri: string) => void} */
  onChangedElsewhere = () => undefined;
  /** The URIs of those that the browser had no room for. @type {Set<string>} */
  unkept = new Set();
  /** @type {Map<string, Draft>} */
  #drafts = new Map();
  #start;

  /** @param {Start} start Its settings get those of a draft in the first format. */
  constructor(start) {
    this.#start = start;
    attempt(() => {
      this.#takeOverFirstFormat(start.documents);
    });
    addEventListener("storage", ({ key }) => {
      if (key !== LAST && key?.startsWith(PREFIX)) {
        this.#drafts.delete(key.slice(PREFIX.length));
        this.onChangedElsewhere(key.slice(PREFIX.length));
      }
    });
  }

  /**
   * The one before a reload, or else the user's file, or else the sample that was changed last.
   * @param {Offered[]} documents
   */
  firstToShow(documents) {
    const place = attempt(() => /** @type {Place | null} */ (parse(sessionStorage.getItem(PLACE) ?? "null")));
    const reloaded = place ? documents[place.index] : undefined;
    if (place && reloaded) {
      this.of(reloaded).cursor = place.cursor;
    }
    const last = attempt(() => localStorage.getItem(LAST));
    return /** @type {Offered} */ (reloaded ?? documents.find(isUsers) ?? documents.find(({ uri }) => uri === last) ?? documents[0]);
  }

  /**
   * @param {number} index
   * @param {number} cursor
   */
  keepPlace(index, cursor) {
    attempt(() => {
      sessionStorage.setItem(PLACE, JSON.stringify({ version: 2, index, cursor }));
    });
  }

  /** @param {Offered} offered */
  of(offered) {
    const { uri, language, before, after } = offered;
    const stored = () => /** @type {Draft | null} */ (parse(localStorage.getItem(PREFIX + uri) ?? "null"));
    const text = this.#start.texts[uri] ?? before + after;
    /** @type {Draft} */
    const fresh = { version: 2, text, cursor: before.length, language, done: [], undone: [] };
    const draft = this.#drafts.get(uri) ?? attempt(stored) ?? fresh;
    this.#drafts.set(uri, draft);
    return draft;
  }

  /** @param {Offered} offered */
  keep(offered) {
    if (!isUsers(offered)) {
      const isKept = attempt(() => {
        localStorage.setItem(PREFIX + offered.uri, JSON.stringify(this.#drafts.get(offered.uri)));
        localStorage.setItem(LAST, offered.uri);
        return true;
      });
      this.unkept[isKept ? "delete" : "add"](offered.uri);
    }
  }

  /** @param {Offered[]} documents */
  clear(documents) {
    for (const key of attempt(() => Object.keys(localStorage)) ?? []) {
      if (key.startsWith(PREFIX)) {
        localStorage.removeItem(key);
      }
    }
    documents.filter((each) => !isUsers(each)).forEach(({ uri }) => this.#drafts.delete(uri));
    this.unkept.clear();
  }

  /**
   * Version 1 was one entry for each run, in the tab's own storage, and held the user's file too.
   * @param {Offered[]} documents
   */
  #takeOverFirstFormat(documents) {
    for (const [key, json] of /** @type {[string, string][]} */ (Object.entries(sessionStorage))) {
      const { version, uri, settings, texts } = attempt(() => /** @type {FirstFormat} */ (parse(json))) ?? {};
      if (version === 1 && texts) {
        for (const offered of documents) {
          const [before, after] = texts[offered.uri] ?? [];
          if (before !== undefined && after !== undefined) {
            const draft = this.of(offered);
            draft.done.push({ at: 0, gone: draft.text, come: before + after });
            Object.assign(draft, { text: before + after, cursor: before.length, undone: [] });
            this.keep(offered);
          }
        }
        // The server gets the user's file only once that shows.
        const shown = documents.find((each) => isUsers(each) && each.uri in texts)?.uri ?? uri ?? "";
        this.keepPlace(documents.findIndex((each) => each.uri === shown), texts[shown]?.[0].length ?? 0);
        Object.assign(this.#start.settings, settings);
        sessionStorage.removeItem(key);
      }
    }
  }
}

/** @param {Offered} offered */
export function isUsers({ uri }) {
  return uri.startsWith("file:");
}

/**
 * A browser's storage may be full, or turned off.
 * @template Result
 * @param {() => Result} action
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}
