// Joins the `exclude` patterns of several places into the one list that the server takes.

import { existsSync } from "node:fs";
import { dirname, join, parse, sep } from "node:path";

export interface Patterns {
  patterns: unknown[];
  /** The path of the workspace folder that they are for, if they are for only one. */
  folder?: string;
}

/** Variables, `~`, drives, backslashes and most braces can change where a pattern starts. */
const STARTS_AT_ITS_FOLDER = /^(?![\s#~]|[ ./]*$)(?:[^\\{}$%:]|\{\w+(?:,\w+)*\})+$/;
const MEANS_MORE_IN_A_PATTERN = /[*?[\]{}$%\\]/;

export function excludeList(places: Patterns[]): unknown[] {
  const used = places.filter(({ patterns }) => patterns.length > 0);
  return used.flatMap(({ patterns, folder }) =>
    patterns.flatMap((pattern) => {
      // The server says what is wrong with it.
      if (typeof pattern !== "string") {
        return [pattern];
      }
      const placed = folder === undefined ? [pattern] : within(folder, pattern);
      return used.length > 1 ? placed.flatMap(withoutNegation) : placed;
    }),
  );
}

/** In one list, no order stops a `!` from undoing another place's pattern. Braces can put one in front too. */
function withoutNegation(pattern: string): string[] {
  return pattern.trimStart().startsWith("!") ? [] : [pattern.replace(/(?<=[{,}])!/g, "?")];
}

/** A pattern that can't be held to its folder stays as it is, and so applies in every folder. */
function within(folder: string, pattern: string): string[] {
  const isNegation = pattern.startsWith("!");
  const body = pattern.slice(Number(isNegation));
  const root = folder.replaceAll(sep, "/");
  const everywhere = isNegation ? [] : [pattern];
  if (!STARTS_AT_ITS_FOLDER.test(body) || MEANS_MORE_IN_A_PATTERN.test(root) || dirname(folder) === folder) {
    return everywhere;
  }
  const isAnchored = body.replace(/[ ./]+$/, "").includes("/");
  const placed = `${isNegation ? "!" : ""}${root}/${isAnchored ? body.replace(/^\//, "") : `**/${body}`}`;
  return mayBeAbsolute(body, folder) ? [placed, ...everywhere] : [placed];
}

/** `/build` starts at the folder, but `/srv/client` may start at the top of the disk. */
function mayBeAbsolute(pattern: string, folder: string): boolean {
  const top = /^\/+([^/]+)/.exec(pattern.trimEnd())?.[1];
  return top !== undefined && (top.includes("{") || existsSync(join(parse(folder).root, top)));
}
