// The controls for the model and the gate.

import { byId } from "./elements.js";

/** @import { CatalogEntry, Settings } from "./protocol.js" */

export class Choices {
  #model = byId("model", HTMLSelectElement);
  #load = byId("load", HTMLButtonElement);
  #gate = byId("gate", HTMLInputElement);
  #inUse = "";
  #hasFailed = false;
  /** @type {Map<string, string>} */
  #summaries = new Map();

  /**
   * @param {(settings: Settings) => void} onChoice
   * @param {() => void} onRetry
   */
  constructor(onChoice, onRetry) {
    // Not on a change: the arrow keys would start a download of each model that they pass.
    this.#load.onclick = () => {
      if (this.#model.value === this.#inUse) {
        onRetry();
      } else {
        onChoice({ model: this.#model.value || undefined, minConfidence: undefined });
      }
    };
    this.#model.onchange = () => {
      this.#showChoice();
    };
    this.#gate.oninput = () => {
      this.showGate(this.#gate.valueAsNumber);
    };
    this.#gate.onchange = () => {
      onChoice({ minConfidence: this.#gate.valueAsNumber });
    };
  }

  /**
   * The command's own model has the empty value, as it may be a path, which the page can't name.
   * @param {string} first
   * @param {CatalogEntry[]} catalog
   */
  list(first, catalog) {
    this.#summaries = new Map(catalog.map(({ name, summary }) => [name === first ? "" : name, summary]));
    const others = catalog.filter(({ name }) => name !== first);
    this.#model.replaceChildren(
      new Option(first, ""),
      ...others.map(({ name, licence }) => new Option(`${name} (${licence})`, name)),
    );
  }

  /** @param {Settings} settings */
  showModel({ model }) {
    this.#model.value = this.#inUse = model ?? "";
    this.#showChoice();
  }

  /** @param {string} state */
  followState(state) {
    this.#hasFailed = state === "error";
    this.#showChoice();
  }

  /** @param {number} value */
  showGate(value) {
    this.#gate.valueAsNumber = value;
    byId("gate-value").textContent = value ? value.toFixed(2) : "off";
  }

  #showChoice() {
    byId("model-summary").textContent = this.#summaries.get(this.#model.value) ?? "";
    const isInUse = this.#model.value === this.#inUse;
    this.#load.disabled = isInUse && !this.#hasFailed;
    this.#load.textContent = isInUse && this.#hasFailed ? "Try again" : "Load";
  }
}
