// Reads the `smol` settings. The manifest says which there are.

import * as vscode from "vscode";
import { keepOutSettings, SECTION } from "./keepOut";

interface Manifest {
  contributes: { configuration: { properties: Record<string, { scope: string; examples?: string[] }> } };
}

/** Only what the user set: the manifest's defaults would override the server's own config.toml. */
export function serverSettings(extension: vscode.Extension<unknown>): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  const { properties } = (extension.packageJSON as Manifest).contributes.configuration;
  for (const [key, { scope }] of Object.entries(properties)) {
    // This also gives the values that VS Code itself would not apply.
    const found = vscode.workspace.getConfiguration().inspect(key);
    const workspaceValue = scope !== "machine" && vscode.workspace.isTrusted ? found?.workspaceValue : undefined;
    values[key.slice(SECTION.length + 1)] = workspaceValue ?? found?.globalValue;
  }
  const all = Object.entries({ ...values, ...keepOutSettings() });
  return Object.fromEntries(all.filter(([name, value]) => name !== "serverPath" && value !== undefined && value !== null));
}

export function catalogNames(extension: vscode.Extension<unknown>): string[] {
  return (extension.packageJSON as Manifest).contributes.configuration.properties[`${SECTION}.model`]?.examples ?? [];
}

export function serverPath(): string {
  return vscode.workspace.getConfiguration(SECTION).inspect<string>("serverPath")?.globalValue ?? "";
}
