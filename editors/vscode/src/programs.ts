// Finds and runs other programs, never from the workspace's folder.

import { spawn } from "node:child_process";
import { accessSync, constants, lstatSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { createInterface } from "node:readline";

export const IS_WINDOWS = process.platform === "win32";

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    // `stat` throws on an app execution alias, such as the Microsoft Store's python.exe.
    return isAbsolute(path) && (IS_WINDOWS ? !lstatSync(path).isDirectory() : statSync(path).isFile());
  } catch {
    return false;
  }
}

/** `name` is a full path, one under `~`, or a name on the PATH. */
export function findProgram(name: string): string | undefined {
  const path = name.replace(/^~(?=[/\\])/, homedir);
  const places = isAbsolute(path) ? [path] : (process.env.PATH ?? "").split(delimiter).map((each) => join(each, path));
  return places.flatMap((place) => (IS_WINDOWS ? [`${place}.exe`, place] : [place])).find(isProgram);
}

/** Resolves to whether the program succeeded. */
export function run(
  program: string,
  args: string[],
  onLine: (line: string) => void,
  signal?: AbortSignal,
): Promise<boolean> {
  return new Promise((resolve) => {
    const child = spawn(program, args, { cwd: homedir(), stdio: ["ignore", "pipe", "pipe"], signal });
    createInterface(child.stdout).on("line", onLine);
    createInterface(child.stderr).on("line", onLine);
    child.on("error", (error) => {
      onLine(error.message);
    });
    child.on("close", (code) => {
      resolve(code === 0);
    });
  });
}
