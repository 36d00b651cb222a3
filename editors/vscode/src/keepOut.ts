// The settings that keep text out. Every place where one is set counts, and the strictest wins.

import * as vscode from "vscode";
import { excludeList } from "./excludeList";

export const SECTION = "smol";

interface Place {
  value: unknown;
  /** Where the value is for only one folder of the workspace, or for only one language. */
  folder?: vscode.Uri;
  languageId?: string;
  write(value: unknown): Thenable<void>;
}

const { Global, Workspace, WorkspaceFolder } = vscode.ConfigurationTarget;
const OFF_BEFORE_ON = ["false", "true"];
/** With an endpoint, `auto` reads less than `workspace`. */
const LEAST_CONTEXT_FIRST = ["none", "open", "auto", "workspace"];

/** Each is undefined where no place sets it. The server has one value for all folders, so a folder's holds for all. */
export function keepOutSettings(): Record<string, unknown> {
  const foldersOff = switchedOff().flatMap(({ folder, languageId }) => (folder && !languageId ? [folder] : []));
  const lists = [...placesOf("exclude"), ...foldersOff.map((folder) => ({ value: "*", folder }))];
  const patterns = lists.map(({ value, folder }) => ({ patterns: itemsOf(value), folder: folder?.fsPath }));
  return {
    enabled: enabled(),
    exclude: notAList("exclude") ?? excludeList(patterns),
    disabledLanguages: notAList("disabledLanguages") ?? disabledLanguages(),
    diskCache: strictest(placesOf("diskCache"), OFF_BEFORE_ON),
    projectContext: strictest(placesOf("projectContext"), LEAST_CONTEXT_FIRST),
  };
}

export function isTurnedOff(): boolean {
  return wordFor(enabled()) === "false";
}

export function disabledLanguages(): unknown[] {
  const listed = placesOf("disabledLanguages").flatMap(({ value }) => itemsOf(value));
  return [...listed, ...switchedOff().flatMap(({ languageId }) => languageId ?? [])];
}

/** One `false` is enough to keep suggestions off, so turning them on removes each. */
export async function turn(on: boolean): Promise<void> {
  if (on) {
    await remove(switchedOff().filter(isForAll));
  }
  await vscode.workspace.getConfiguration(SECTION).update("enabled", on, Global);
}

/** False where it stays off: in a remote window, VS Code can't be told which of the user's two files to write. */
export async function toggleLanguage(language: string): Promise<boolean> {
  if (!disabledLanguages().includes(language)) {
    const configuration = vscode.workspace.getConfiguration(SECTION);
    const users = itemsOf(configuration.inspect("disabledLanguages")?.globalValue ?? []);
    await configuration.update("disabledLanguages", [...users, language], Global);
    return true;
  }
  await remove(switchedOff().filter(({ languageId }) => languageId === language));
  for (const place of placesOf("disabledLanguages").filter(({ value }) => itemsOf(value).includes(language))) {
    await place.write(itemsOf(place.value).filter((each) => each !== language));
  }
  return !disabledLanguages().includes(language);
}

/** A folder's or a language's `false` is an exclusion, and its `true` says nothing of the others. */
function enabled(): unknown {
  const places = placesOf("enabled").filter((place) => isForAll(place) || !OFF_BEFORE_ON.includes(wordFor(place.value)));
  return strictest(places, OFF_BEFORE_ON);
}

function switchedOff(): Place[] {
  return placesOf("enabled").filter(({ value }) => wordFor(value) === "false");
}

function isForAll({ folder, languageId }: Place): boolean {
  return !folder && !languageId;
}

async function remove(places: Place[]): Promise<void> {
  for (const place of places) {
    await place.write(undefined);
  }
}

/** A value that is not in the order wins, since the server then suggests nothing and says why. */
function strictest(places: Place[], order: string[]): unknown {
  const rank = (value: unknown) => order.indexOf(wordFor(value));
  return places.map(({ value }) => value).sort((one, other) => rank(one) - rank(other))[0];
}

/** The server takes `"false"` in quotes as meant. */
function wordFor(value: unknown): string {
  return typeof value === "string" ? value.toLowerCase() : JSON.stringify(value);
}

/** The server takes `""` and `{}` for an empty list, and one item without brackets as meant. */
function itemsOf(value: unknown): unknown[] {
  return ["", "{}"].includes(wordFor(value)) ? [] : [value].flat();
}

/** The server must see such a value to refuse it. */
function notAList(name: string): unknown {
  const isOneItem = (value: unknown) => typeof value === "string" && !/[,; \n]/.test(value);
  const values = placesOf(name).map(({ value }) => value);
  return values.find((value) => !Array.isArray(value) && !isOneItem(value) && itemsOf(value).length > 0);
}

function placesOf(name: string): Place[] {
  // A lone folder's settings are the workspace's.
  const folders = vscode.workspace.workspaceFile ? (vscode.workspace.workspaceFolders ?? []) : [];
  return [undefined, ...folders.map(({ uri }) => uri)].flatMap((folder) => {
    const languages = vscode.workspace.getConfiguration(SECTION, folder).inspect(name)?.languageIds ?? [];
    return [undefined, ...languages].flatMap((languageId) => placesIn(name, folder, languageId));
  });
}

function placesIn(name: string, folder?: vscode.Uri, languageId?: string): Place[] {
  const configuration = vscode.workspace.getConfiguration(SECTION, languageId ? { uri: folder, languageId } : folder);
  const found: Record<string, unknown> = configuration.inspect(name) ?? {};
  const valueIn = (place: string) => found[`${place}${languageId ? "Language" : ""}Value`];
  // In a remote window, `global` is only the remote machine's value where it has one.
  const users = ["globalLocal", "globalRemote"].filter((place) => valueIn(place) !== undefined);
  const places = folder ? ["workspaceFolder"] : [...(users.length > 0 ? users : ["global"]), "workspace"];
  return places.flatMap((place) => {
    const value = valueIn(place);
    const target = folder ? WorkspaceFolder : place === "workspace" ? Workspace : Global;
    const write = (changed: unknown) => configuration.update(name, changed, target, languageId !== undefined);
    return value === undefined || value === null ? [] : [{ value, folder, languageId, write }];
  });
}
