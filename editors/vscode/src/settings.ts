// Reads and writes the `smol` settings. The manifest says which there are.

import * as vscode from "vscode";

export const SECTION = "smol";

interface Manifest {
  contributes: { configuration: { properties: Record<string, { scope: string; type: unknown; examples?: string[] }> } };
}

/** Only what the user set: the manifest's defaults would override the server's own config.toml. */
export function serverSettings(extension: vscode.Extension<unknown>): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  const { properties } = (extension.packageJSON as Manifest).contributes.configuration;
  for (const [key, { scope, type }] of Object.entries(properties)) {
    const found = vscode.workspace.getConfiguration().inspect(key);
    const single = scope === "machine" ? found?.globalValue : (found?.workspaceValue ?? found?.globalValue);
    const value = type === "array" ? addedUp(key) : single;
    if (value !== undefined && value !== null && key !== `${SECTION}.serverPath`) {
      values[key.slice(SECTION.length + 1)] = value;
    }
  }
  return values;
}

export function catalogNames(extension: vscode.Extension<unknown>): string[] {
  return (extension.packageJSON as Manifest).contributes.configuration.properties[`${SECTION}.model`]?.examples ?? [];
}

export function serverPath(): string {
  return vscode.workspace.getConfiguration(SECTION).inspect<string>("serverPath")?.globalValue ?? "";
}

export function disabledLanguages(): unknown[] {
  return listsOf(`${SECTION}.disabledLanguages`).flat();
}

/** Turning a language on takes it out of the user's list and the workspace's, since they add up. */
export async function toggleLanguage(language: string): Promise<void> {
  const configuration = vscode.workspace.getConfiguration(SECTION);
  const found = configuration.inspect("disabledLanguages");
  const users = [found?.globalValue ?? []].flat();
  if (!disabledLanguages().includes(language)) {
    await configuration.update("disabledLanguages", [...users, language], true);
    return;
  }
  for (const list of [users, [found?.workspaceValue ?? []].flat()].filter((each) => each.includes(language))) {
    const others = list.filter((each) => each !== language);
    await configuration.update("disabledLanguages", others, list === users);
  }
}

/** The user's come last, so that a workspace's `!` can't undo their patterns. */
function listsOf(key: string): unknown[] {
  // In a remote window, `globalValue` is only the remote machine's list where it has one.
  const found: Record<string, unknown> | undefined = vscode.workspace.getConfiguration().inspect(key);
  const users = [found?.globalRemoteValue, found?.globalLocalValue].filter(Boolean);
  return [found?.workspaceValue, ...(users.length > 0 ? users : [found?.globalValue])].filter(Boolean);
}

/** A value that stands alone goes as it is, for the server to say what is wrong with it. */
function addedUp(key: string): unknown {
  const lists = listsOf(key);
  return lists.length > 1 ? lists.flat() : lists[0];
}

/** Writes where the value now comes from, or a workspace's value would hide the change. */
export async function change(name: string, value: unknown): Promise<void> {
  const configuration = vscode.workspace.getConfiguration(SECTION);
  const inWorkspace = name !== "model" && configuration.inspect(name)?.workspaceValue !== undefined;
  await configuration.update(name, value, !inWorkspace);
}
