// Tells of each problem once, with the buttons that fix it.

import * as vscode from "vscode";
import { SECTION } from "./keepOut";
import { plain, type Status, type StatusBar } from "./statusBar";

export type Buttons = Record<string, () => unknown>;

function command(name: string, ...args: unknown[]) {
  return () => vscode.commands.executeCommand(name, ...args);
}

export const SET_THE_PATH = { "Set the Path": command("workbench.action.openSettings", `${SECTION}.serverPath`) };
export const SHOW_THE_LOG = { "Show the Log": command("smol.showLog") };
export const RESTART = { "Restart the Server": command("smol.restart"), ...SHOW_THE_LOG };
export const OPEN_SETTINGS = { "Open Settings": command("smol.openSettings") };

type Show = (message: string, ...buttons: string[]) => Thenable<string | undefined>;

export function tell(message: string, buttons: Buttons, show: Show = vscode.window.showWarningMessage): void {
  // In a notification, `[text](command:name)` would be a link, and a message can quote a file or a server.
  const text = `smol-lsp: ${plain(message).replaceAll("](", "] (")}`;
  void show(text, ...Object.keys(buttons)).then((choice) => choice && buttons[choice]?.());
}

function buttonsFor({ cause, file }: Status): Buttons {
  if (cause === "settings") {
    return file ? { "Open the File": command("vscode.open", vscode.Uri.file(file)) } : OPEN_SETTINGS;
  }
  const tryAgain = { "Try Again": command("smol.restart") };
  if (cause === "endpoint") {
    return { ...tryAgain, ...OPEN_SETTINGS };
  }
  return { ...tryAgain, "Pick a Model": command("smol.pickModel"), "Run Doctor": command("smol.doctor") };
}

export class Problems {
  private told?: string;
  private buttons: Buttons = {};

  constructor(private readonly statusBar: StatusBar) {}

  /** For what the extension finds out by itself. */
  report(state: "error" | "not installed", message: string, buttons: Buttons): void {
    this.statusBar.update({ state, message });
    this.buttons = buttons;
    if (!this.statusBar.isOff) {
      this.repeat();
    }
  }

  /** The server tries again by itself, and each failure would bring the same message. */
  follow(status: Status): void {
    this.statusBar.update(status);
    if (status.state === "ready") {
      this.forget();
    } else if (status.state === "error") {
      this.buttons = buttonsFor(status);
      if (status.message !== this.told) {
        this.repeat();
      }
    }
  }

  /** After the user has changed something, the same error is news again. */
  forget(): void {
    this.told = undefined;
  }

  repeat(): void {
    const { state, message } = this.statusBar.status;
    this.told = message;
    tell(message, this.buttons, state === "error" ? vscode.window.showErrorMessage : vscode.window.showInformationMessage);
  }
}
