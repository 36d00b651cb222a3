// The commands, and the status bar's menu of them.

import * as vscode from "vscode";
import { disabledLanguages, SECTION, toggleLanguage, turn } from "./keepOut";
import { OPEN_SETTINGS, RESTART, tell } from "./problems";
import { run } from "./programs";
import { PromptView } from "./promptView";
import type { Server } from "./server";
import { catalogNames, serverSettings } from "./settings";
import { plain, servedDocument, type StatusBar } from "./statusBar";

interface CatalogEntry {
  name: string;
  repository: string;
  licence: string;
  summary: string;
}

interface Explanation {
  cause: string;
  remedy: string;
}

export function registerCommands(
  extension: vscode.Extension<unknown>,
  server: Server,
  statusBar: StatusBar,
  log: vscode.LogOutputChannel,
): { dispose(): unknown }[] {
  const promptView = new PromptView(server);
  const commands: Record<string, () => unknown> = {
    menu: () => showMenu(server, statusBar),
    toggle: () => turn(statusBar.isOff),
    toggleLanguage: async () => {
      const language = servedDocument()?.languageId;
      if (language && !(await toggleLanguage(language))) {
        tell(`Suggestions for ${language} are still off. Change that in your user or remote settings.`, OPEN_SETTINGS);
      }
    },
    dismiss: () => server.suggestions.dismiss(),
    trigger: () => trigger(server, statusBar),
    showPrompt: () => promptView.show(),
    explain: async () => {
      const { cause, remedy } = await explanation(server, statusBar);
      // With no button, a notification shows only its first line.
      tell(`${cause} ${remedy}`, { OK: () => undefined }, vscode.window.showInformationMessage);
    },
    pickModel: () => pickModel(server, statusBar.status.model, catalogNames(extension)),
    restart: () => server.restart(),
    uninstall: () => server.removeOwn(),
    doctor: () => runDoctor(server, serverSettings(extension), log),
    showLog: () => {
      log.show();
    },
    openSettings: () => vscode.commands.executeCommand("workbench.action.openSettings", `@ext:${extension.id}`),
  };
  const register = ([name, command]: [string, () => unknown]) => vscode.commands.registerCommand(`smol.${name}`, command);
  return [promptView, ...Object.entries(commands).map(register)];
}

/** It opens at once, whatever the server does. The explanation is filled in when it comes. */
async function showMenu(server: Server, statusBar: StatusBar): Promise<void> {
  const language = servedDocument()?.languageId;
  const turning = (off: boolean) => `Turn suggestions ${off ? "on" : "off"}`;
  const forLanguage = (id: string) => ({
    label: `${turning(disabledLanguages().includes(id))} for ${id}`,
    command: "toggleLanguage",
  });
  const items = (detail: string) => [
    { label: turning(statusBar.isOff), command: "toggle" },
    ...(language ? [forLanguage(language)] : []),
    { label: "Explain", detail, command: "explain" },
    { label: "Show the last prompt", command: "showPrompt" },
    { label: "Pick a model", description: statusBar.status.model, command: "pickModel" },
    { label: server.program() ? "Restart the server" : "Set up the server", command: "restart" },
    { label: "Run doctor", command: "doctor" },
    { label: "Show the log", command: "showLog" },
    { label: "Open settings", command: "openSettings" },
  ];
  const menu = vscode.window.createQuickPick<vscode.QuickPickItem & { command: string }>();
  menu.title = "smol-lsp";
  menu.items = items("Asking the server…");
  menu.onDidHide(() => {
    menu.dispose();
  });
  menu.onDidAccept(() => {
    const [choice] = menu.selectedItems;
    menu.hide();
    if (choice) {
      void vscode.commands.executeCommand(`smol.${choice.command}`);
    }
  });
  menu.show();
  const explained = items(plain((await explanation(server, statusBar)).cause));
  const active = menu.activeItems[0]?.command;
  menu.items = explained;
  menu.activeItems = explained.filter(({ command }) => command === active);
}

/** For the cursor's place in the active editor. */
async function explanation(server: Server, statusBar: StatusBar): Promise<Explanation> {
  const editor = vscode.window.activeTextEditor;
  const answer = editor && (await server.askAt<{ headline: Explanation }>("smol/explain", editor));
  if (statusBar.isHung) {
    return { cause: "The server is not answering.", remedy: "Restart it from the smol menu." };
  }
  if (!servedDocument()) {
    return { cause: "Only files, untitled texts and notebook cells get suggestions.", remedy: "Put the cursor in one." };
  }
  if (!answer) {
    return { cause: "The server is not running.", remedy: statusBar.status.message };
  }
  if (vscode.workspace.getConfiguration("editor", editor.document).get("inlineSuggest.enabled") === false) {
    return { cause: "VS Code asks for no suggestions as you type.", remedy: "Turn on `editor.inlineSuggest.enabled`." };
  }
  return answer.headline;
}

/** Other extensions' ghost text is asked for too. Where ours can't come, this says why. */
async function trigger(server: Server, statusBar: StatusBar): Promise<void> {
  const asked = vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
  if (statusBar.isOff) {
    tell("Suggestions are off.", { "Turn On": () => turn(true) });
  } else if (statusBar.isHung) {
    tell("The server is not answering.", RESTART);
  } else if (["error", "not installed"].includes(statusBar.status.state)) {
    server.problems.repeat();
  } else if (statusBar.offHere) {
    tell(statusBar.offHere.message, OPEN_SETTINGS);
  }
  await asked;
}

async function pickModel(server: Server, current: string | undefined, names: string[]): Promise<void> {
  const catalog = await server.ask<CatalogEntry[]>("smol/models");
  const another = { label: "Another model…", description: "a Hugging Face id, a folder or a GGUF file" };
  const described = catalog?.map(({ name, repository, licence, summary }) => ({
    label: name,
    description: `${repository}, ${licence}${name === current ? " (in use)" : ""}`,
    detail: summary,
  }));
  const listed = described ?? names.map((label) => ({ label }));
  // The catalog is longer than the list's window, which would hide a last entry.
  const choice = await vscode.window.showQuickPick([another, ...listed], { title: "smol-lsp: pick a model" });
  const model = choice === another ? await vscode.window.showInputBox({ prompt: another.description }) : choice?.label;
  if (model?.trim()) {
    await vscode.workspace.getConfiguration(SECTION).update("model", model.trim(), true);
  }
}

async function runDoctor(server: Server, settings: Record<string, unknown>, log: vscode.LogOutputChannel) {
  const program = server.program();
  if (!program) {
    await server.restart();
    return;
  }
  const flags = ["model", "device", "precision", "endpoint", "endpointModel"]
    .filter((name) => settings[name])
    .map((name) => `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}=${String(settings[name])}`);
  log.show();
  await vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title: "smol-lsp doctor" }, () =>
    run(program, ["doctor", ...flags], log.info.bind(log)),
  );
}
