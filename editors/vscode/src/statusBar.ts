// The status bar item: state, model, device and the last request's latency.

import * as vscode from "vscode";
import { SELECTOR } from "./askAgain";
import { disabledLanguages, isTurnedOff } from "./keepOut";

/** The body of the notification `smol/status`. The last two states are the extension's own. */
export interface Status {
  state: "downloading" | "loading" | "ready" | "idle" | "off" | "error" | "not installed" | "installing";
  message: string;
  model?: string;
  device?: string | null;
  cause?: string;
  file?: string | null;
}

/** The answer to `smol/documentState`. */
export interface DocumentState {
  reason: string;
  message: string;
}

const ICONS: Record<Status["state"], string> = {
  downloading: "cloud-download",
  loading: "loading~spin",
  ready: "sparkle",
  idle: "sparkle",
  off: "circle-slash",
  error: "warning",
  "not installed": "cloud-download",
  installing: "loading~spin",
};

/** The server puts backticks around a setting or a command, and VS Code would show them. */
export function plain(message: string): string {
  return message.replace(/`([^`]*)`/g, "“$1”");
}

/** The active document, unless it is a log or the like, which the server never sees. */
export function servedDocument(): vscode.TextDocument | undefined {
  const document = vscode.window.activeTextEditor?.document;
  return document && vscode.languages.match(SELECTOR, document) ? document : undefined;
}

export class StatusBar implements vscode.Disposable {
  status: Status = { state: "loading", message: "Starting the server." };
  isHung = false;
  private latencyMs?: number;
  private readonly documentStates = new WeakMap<vscode.TextDocument, DocumentState | undefined>();
  private readonly item = vscode.window.createStatusBarItem("smol.status", vscode.StatusBarAlignment.Right);

  constructor() {
    this.item.name = "smol-lsp";
    this.item.command = "smol.menu";
    this.draw();
    this.item.show();
  }

  /** The server's word counts too, as its config.toml can turn it off. */
  get isOff(): boolean {
    return this.status.state === "off" || isTurnedOff();
  }

  /** Why the active document gets no suggestions, where it is the reason itself. */
  get offHere(): { label: string; message: string } | undefined {
    const document = servedDocument();
    const state = document && this.documentStates.get(document);
    if (state?.reason === "excluded") {
      return { label: "off in this file", message: state.message };
    }
    if (document && (state?.reason === "off" || disabledLanguages().includes(document.languageId))) {
      const label = `off for ${document.languageId}`;
      return { label, message: `Suggestions are ${label}. See the setting disabledLanguages.` };
    }
    return undefined;
  }

  update(status: Status): void {
    this.status = status;
    this.latencyMs = undefined;
    this.draw();
  }

  setHung(isHung: boolean): void {
    this.isHung = isHung;
    this.draw();
  }

  setDocumentState(document: vscode.TextDocument, state?: DocumentState): void {
    this.documentStates.set(document, state);
    this.draw();
  }

  timed(latencyMs: number): void {
    this.latencyMs = latencyMs;
    this.draw();
  }

  draw(): void {
    const { state, label, message } = this.shown();
    this.item.text = `$(${ICONS[state]}) smol: ${label}`;
    this.item.tooltip = plain(message);
    this.item.backgroundColor = state === "error" ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
  }

  dispose(): void {
    this.item.dispose();
  }

  private shown(): { state: Status["state"]; label: string; message: string } {
    const { state, model, device } = this.status;
    const message = model ? `${model}: ${this.status.message}` : this.status.message;
    if (this.isOff) {
      return { state: "off", label: "off", message: "Suggestions are off." };
    }
    if (this.isHung) {
      return { state: "error", label: "not answering", message: "The server is not answering. Restart it." };
    }
    if (state === "error") {
      return { state, label: state, message };
    }
    if (this.offHere) {
      return { state: "off", ...this.offHere };
    }
    if (state !== "ready") {
      return { state, label: state + (/ \d+%$/.exec(message)?.[0] ?? ""), message };
    }
    const latency = this.latencyMs === undefined ? "" : `${this.latencyMs.toFixed(0)} ms`;
    const details = [model?.split(/[/\\]/).findLast(Boolean), device, latency];
    return { state, label: details.filter(Boolean).join(" · "), message };
  }
}
