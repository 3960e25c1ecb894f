// Has bootstrap.py make the sidecar's environment, from the first Python with which it can.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { pythons, type Search } from "./pythons";

export interface Setup extends Search {
  workspaces: string[];
  /** The editor's, for when the environment names none. */
  proxy?: string;
}

const HELP = `The log has the details. Behind a proxy, start the editor with HTTPS_PROXY set. \
Without a network, set thermos.wheelFolder.`;

/** Hides the project's own environment, which the editor may have been started from. */
export function outsideProject(workspaces: string[]): NodeJS.ProcessEnv {
  const { VIRTUAL_ENV, PYTHONPATH, PYTHONHOME, ...env } = process.env;
  const name = Object.keys(env).find((key) => key.toUpperCase() === "PATH") ?? "PATH";
  const outside = (roots: string[]) => (entry: string) => !roots.some((root) => holds(root, entry));
  const entries = (env[name] ?? "").split(path.delimiter).filter(path.isAbsolute);
  // The home folder, or one above it, holds the user's own Pythons: they come last, not never.
  const projects = workspaces.filter((root) => !holds(root, homedir()));
  const ordered = [...entries.filter(outside(workspaces)), ...entries.filter(outside(projects))];
  return { ...env, [name]: [...new Set(ordered)].join(path.delimiter) };
}

export function holds(root: string, entry: string): boolean {
  const relative = path.relative(root, entry);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}

function setupEnv(setup: Setup): NodeJS.ProcessEnv {
  const env = outsideProject(setup.workspaces);
  const named = Object.entries(env).some(([name, x]) => x && /^(https?|all)_proxy$/i.test(name));
  const proxy = setup.proxy && !named ? { HTTPS_PROXY: setup.proxy } : {};
  // On Linux, uv would not trust a company's proxy. Whatever it downloads is checked by its hash.
  return { UV_TLS_CA_STORE: "system,bundled", ...env, ...proxy };
}

async function bootstrap(python: string, setup: Setup, env: NodeJS.ProcessEnv, extra?: string) {
  const args = [
    "-I",
    path.join(setup.extension, "sidecar", "bootstrap.py"),
    path.join(setup.extension, "dist", "sidecar"),
    setup.storage,
    ...(setup.wheelFolder ? ["--wheels", setup.wheelFolder] : []),
    ...(extra ? ["--extra", extra] : []),
  ];
  const child = spawn(python, args, { cwd: setup.storage, env, windowsHide: true });
  let outcome: { python?: string; error?: string } = {};
  createInterface(child.stderr).on("line", setup.log);
  createInterface(child.stdout).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.progress) setup.progress(message.progress);
    else outcome = message;
  });
  await once(child, "close");
  return outcome;
}

/** Adds an extra's locked packages to the environment of `python`, unless it has them. */
export async function addExtra(python: string, extra: string, setup: Setup): Promise<void> {
  const outcome = await bootstrap(python, setup, setupEnv(setup), extra);
  if (!outcome.python) {
    throw new Error(`${outcome.error ?? `Installing the ${extra} extra was interrupted.`} ${HELP}`);
  }
}

/** Gives the interpreter of an environment that holds the sidecar. */
export async function prepareEnvironment(setup: Setup): Promise<string> {
  const env = setupEnv(setup);
  let failure: string | undefined;
  try {
    // One Python may lack venv, or be too new for a dependency, where the next one works.
    for await (const python of pythons(setup, env)) {
      const outcome = await bootstrap(python, setup, env);
      if (outcome.python) return outcome.python;
      failure ??= outcome.error ?? "Setting up the sidecar was interrupted.";
    }
  } catch (error) {
    // Someone who has a Python needs to hear why that one failed, not why a download did.
    if (!failure) throw error;
  }
  if (failure) {
    throw new Error(`${failure} ${HELP}`);
  }
  throw new Error(
    setup.pythonPath
      ? `thermos.pythonPath (${setup.pythonPath}) is not a working Python 3.11 or newer. Correct it or clear it.`
      : "Thermos needs Python 3.11 or newer. Install the Thermos package for your platform, which downloads one. Or install Python or uv and restart the editor, or set thermos.pythonPath.",
  );
}
