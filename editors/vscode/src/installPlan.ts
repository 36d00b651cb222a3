// What editors/install.json, which Neovim's plugin follows too, means on this machine.

import { machine, release, type } from "node:os";
import { join } from "node:path";
import plan from "../../install.json";
import { findProgram, IS_WINDOWS, run } from "./programs";

export type Stage = "create" | "install" | "update";

export interface Offer {
  label: string;
  withCuda: boolean;
}

export const MESSAGES = plan.messages;

function thisPlatform() {
  // On Linux it is glibc's version that counts. musl has none.
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const version = type() === "Linux" ? (header.glibcVersionRuntime ?? "0") : release();
  // On Windows, libuv before 1.52 calls Arm "unknown".
  const processor = IS_WINDOWS && process.arch === "arm64" ? "arm64" : machine();
  return plan.platforms.find((platform) => {
    const isNewEnough = version.localeCompare(platform.least.join("."), "en", { numeric: true }) >= 0;
    return platform.system === type() && platform.machine === processor && isNewEnough;
  });
}

/** The ways to install and a sentence on their size, or nothing where the platform is not supported. */
export function installOffers(): { offers: Offer[]; size: string } | undefined {
  const platform = thisPlatform();
  if (!platform) {
    return undefined;
  }
  const offers = [{ label: "Install", withCuda: false }];
  let packages = `${String(platform.megabytes)} MB of packages`;
  if (platform.cudaMegabytes && findProgram("nvidia-smi")) {
    offers.push({ label: "Install with CUDA", withCuda: true });
    packages += ` (${String(platform.cudaMegabytes)} MB with CUDA)`;
  }
  return { offers, size: `It downloads ${packages}, then a ${String(plan.modelMegabytes)} MB model.` };
}

export function script(folder: string, name: string): string {
  return IS_WINDOWS ? join(folder, "Scripts", `${name}.exe`) : join(folder, "bin", name);
}

/** Throws where there is neither uv nor a Python that has wheels. */
export async function commands(stage: Stage, folder: string, requirement: string) {
  const uv = findProgram("uv");
  const program = uv ?? (stage === "create" ? await findPython() : script(folder, "python"));
  const pythons = thisPlatform()?.python ?? plan.python;
  const values: Record<string, string> = { "{pythons}": pythons, "{folder}": folder, "{requirement}": requirement };
  return plan[uv ? "uv" : "pip"][stage].map((words) => ({ program, args: words.map((word) => values[word] ?? word) }));
}

/** Whether a line of an installer's output tells a user how far it is. */
export function isProgress(line: string): boolean {
  return plan.progressWords.some((word) => line.trimStart().startsWith(`${word} `));
}

async function findPython(): Promise<string> {
  for (const python of plan.pythonPrograms.map(findProgram)) {
    if (python && (await run(python, ["-I", "-c", plan.pythonCheck], () => undefined))) {
      return python;
    }
  }
  throw new Error(MESSAGES.noPython);
}
