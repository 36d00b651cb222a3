// The commands, and the status bar's menu of them.

import * as vscode from "vscode";
import { run } from "./programs";
import { PromptView } from "./promptView";
import type { Server } from "./server";
import { change, disabledLanguages, serverSettings, toggleLanguage } from "./settings";
import type { StatusBar } from "./statusBar";

interface CatalogEntry {
  name: string;
  repository: string;
  licence: string;
}

interface Explanation {
  reason: string;
  message: string;
  nextEdit?: Explanation;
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
    toggle: () => change("enabled", isOff(statusBar)),
    toggleLanguage: async () => {
      const language = vscode.window.activeTextEditor?.document.languageId;
      if (language) {
        await toggleLanguage(language);
      }
    },
    dismiss: () => dismiss(server),
    showPrompt: () => promptView.show(),
    explain: async () => void vscode.window.showInformationMessage(`smol-lsp: ${await explanation(server, statusBar)}`),
    pickModel: () => pickModel(server, statusBar.status.model),
    restart: () => server.restart(),
    doctor: () => runDoctor(server, serverSettings(extension), log),
    showLog: () => {
      log.show();
    },
    openSettings: () => vscode.commands.executeCommand("workbench.action.openSettings", `@ext:${extension.id}`),
  };
  const register = ([name, command]: [string, () => unknown]) => vscode.commands.registerCommand(`smol.${name}`, command);
  return [promptView, ...Object.entries(commands).map(register)];
}

async function showMenu(server: Server, statusBar: StatusBar): Promise<void> {
  const language = vscode.window.activeTextEditor?.document.languageId;
  const turn = (off: boolean) => `Turn suggestions ${off ? "on" : "off"}`;
  const forLanguage = (id: string) => ({
    label: `${turn(disabledLanguages().includes(id))} for ${id}`,
    command: "toggleLanguage",
  });
  const choice = await vscode.window.showQuickPick(
    [
      { label: turn(isOff(statusBar)), command: "toggle" },
      ...(language ? [forLanguage(language)] : []),
      { label: "Explain the last request", detail: await explanation(server, statusBar), command: "explain" },
      { label: "Show the last prompt", command: "showPrompt" },
      { label: "Pick a model", description: statusBar.status.model, command: "pickModel" },
      { label: server.program() ? "Restart the server" : "Set up the server", command: "restart" },
      { label: "Run doctor", command: "doctor" },
      { label: "Show the log", command: "showLog" },
      { label: "Open settings", command: "openSettings" },
    ],
    { title: "smol-lsp" },
  );
  if (choice) {
    await vscode.commands.executeCommand(`smol.${choice.command}`);
  }
}

/** The server's word counts too, as its config.toml can turn it off. */
function isOff(statusBar: StatusBar): boolean {
  return statusBar.status.state === "off" || vscode.workspace.getConfiguration().get("smol.enabled") === false;
}

async function explanation(server: Server, statusBar: StatusBar): Promise<string> {
  if (!server.running || statusBar.status.state === "error") {
    return statusBar.status.message;
  }
  const editorSettings = vscode.workspace.getConfiguration("editor", vscode.window.activeTextEditor?.document);
  if (editorSettings.get("inlineSuggest.enabled") === false) {
    return "VS Code asks for no suggestions while you type. Turn on the setting editor.inlineSuggest.enabled.";
  }
  const { message, nextEdit } = await server.running.sendRequest<Explanation>("smol/explain", {});
  return nextEdit && nextEdit.reason !== "no request" ? `${message} Next edit: ${nextEdit.message}` : message;
}

/** VS Code tells no extension that ghost text was dismissed, so Esc comes here. */
async function dismiss(server: Server): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const client = server.running;
  if (editor && client) {
    const place = client.code2ProtocolConverter.asTextDocumentPositionParams(editor.document, editor.selection.active);
    void client.sendNotification("smol/dismissed", place);
  }
  await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
  server.nextEdit.ghostDismissed();
}

async function pickModel(server: Server, current: string | undefined): Promise<void> {
  const catalog = (await server.running?.sendRequest<CatalogEntry[]>("smol/models", {})) ?? [];
  const another = { label: "Another model…", description: "a Hugging Face id, a folder or a GGUF file" };
  const listed = catalog.map(({ name, repository, licence }) => ({
    label: name,
    description: `${repository}, ${licence}${name === current ? " (in use)" : ""}`,
  }));
  const choice = await vscode.window.showQuickPick([...listed, another], { title: "smol-lsp: pick a model" });
  const model = choice === another ? await vscode.window.showInputBox({ prompt: another.description }) : choice?.label;
  if (model?.trim()) {
    await change("model", model.trim());
  }
}

async function runDoctor(server: Server, settings: Record<string, unknown>, log: vscode.LogOutputChannel) {
  const program = server.program();
  if (!program) {
    await server.restart();
    return;
  }
  const flags = ["model", "device", "precision", "endpoint"]
    .filter((name) => settings[name])
    .map((name) => `--${name}=${String(settings[name])}`);
  log.show();
  await vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title: "smol-lsp doctor" }, () =>
    run(program, ["doctor", ...flags], log.info.bind(log)),
  );
}
