// JSON-RPC over a WebSocket.

/** @import { Incoming, Message, Results } from "./protocol.js" */

/** @type {(json: string) => unknown} */
export const parse = JSON.parse;

export class Connection {
  /** @type {WebSocket | undefined} */
  #socket;
  #lastId = 0;
  /** @type {Map<unknown, (result: unknown) => void>} */
  #waiting = new Map();
  /** @type {Map<string, (params: never) => unknown>} */
  #handlers = new Map();

  /**
   * @param {() => unknown} onOpen
   * @param {(reason: string) => void} onClose
   */
  open(onOpen, onClose) {
    const socket = new WebSocket(new URL("lsp", location.href.replace("http", "ws")));
    this.#socket = socket;
    socket.onopen = onOpen;
    socket.onmessage = (/** @type {MessageEvent<string>} */ { data }) => {
      this.#receive(/** @type {Message} */ (parse(data)));
    };
    socket.onclose = ({ reason }) => {
      this.#waiting.forEach((resolve) => {
        resolve(undefined);
      });
      this.#waiting.clear();
      onClose(reason);
    };
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  /**
   * @template {keyof Incoming} Method
   * @param {Method} method
   * @param {(params: Incoming[Method]) => unknown} handler
   */
  on(method, handler) {
    this.#handlers.set(method, handler);
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  notify(method, params) {
    this.#send({ method, params });
  }

  /**
   * Gives undefined after an error, or once the socket has closed.
   * @template {keyof Results} Method
   * @param {Method} method
   * @param {object} [params]
   * @param {AbortSignal} [signal]
   * @returns {Promise<Results[Method] | undefined>}
   */
  request(method, params = {}, signal) {
    if (!this.isOpen) {
      return Promise.resolve(undefined);
    }
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    signal?.addEventListener("abort", () => {
      if (this.#waiting.has(id)) {
        this.notify("$/cancelRequest", { id });
      }
    });
    return new Promise((resolve) => this.#waiting.set(id, /** @type {(result: unknown) => void} */ (resolve)));
  }

  /** @param {Message} message */
  #send(message) {
    if (this.isOpen) {
      this.#socket?.send(JSON.stringify({ jsonrpc: "2.0", ...message }));
    }
  }

  /** @param {Message} message */
  #receive({ id, method, params, result }) {
    if (method === undefined) {
      this.#waiting.get(id)?.(result);
      this.#waiting.delete(id);
      return;
    }
    const answer = this.#handlers.get(method)?.(/** @type {never} */ (params));
    if (id !== undefined) {
      this.#send({ id, result: answer ?? null });
    }
  }
}
