// Finds the Pythons that really run, and has uv download one as a last resort.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import * as path from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../shared/messages";

export interface Search {
  extension: string;
  storage: string;
  pythonPath?: string;
  wheelFolder?: string;
  signal?: AbortSignal;
  log(line: string): void;
  progress(step: string): void;
}

type Env = NodeJS.ProcessEnv;

const DOWNLOADED = "3.13";
const ON_PATH = ["python3", "python", ...[15, 14, 13, 12, 11].map((minor) => `python3.${minor}`)];
const PROBE = `import json, sys
if sys.version_info < (3, 11): sys.exit("older than 3.11")
print(json.dumps([sys.executable, sys.base_prefix + sys.version]))`;
const PROBE_TIMEOUT_MS = 60_000;
const NO_DOWNLOAD = `Check your connection. Behind a proxy, start the editor with HTTPS_PROXY set, \
or with a mirror in UV_PYTHON_INSTALL_MIRROR. You can also install Python 3.11 or newer yourself.`;

function run([command = "", ...args]: string[], search: Search, env: Env, timeout?: number) {
  const { storage: cwd, signal } = search;
  return promisify(execFile)(command, args, { cwd, env, signal, timeout, windowsHide: true });
}

/** Gives what a quick command prints, or logs why it failed. */
async function ask(command: string[], search: Search, env: Env): Promise<string | undefined> {
  try {
    return (await run(command, search, env, PROBE_TIMEOUT_MS)).stdout.trim();
  } catch (error) {
    search.signal?.throwIfAborted();
    search.log(`Passing over ${command[0]}: ${messageOf(error).trim().split("\n").at(-1)}`);
  }
}

/** macOS's own python3 is 3.9 at best. At worst it opens a dialog that offers Xcode's tools. */
function isApples(name: string, env: Env): boolean {
  const holdsIt = (folder: string) => existsSync(path.join(folder, name));
  return process.platform === "darwin" && env.PATH?.split(":").find(holdsIt) === "/usr/bin";
}

/** The uv that a platform's package carries, or else the user's. */
class Uv {
  private readonly program: string = "uv";
  private readonly env: Env;
  readonly folder: string;

  constructor(
    private readonly search: Search,
    { UV_MANAGED_PYTHON, UV_NO_MANAGED_PYTHON, ...env }: Env,
  ) {
    this.folder = path.join(search.storage, "python");
    this.env = { ...env, UV_PYTHON_PREFERENCE: "only-managed", NO_COLOR: "1" };
    const name = process.platform === "win32" ? "uv.exe" : "uv";
    const bundled = path.join(search.extension, "dist", "sidecar", "uv", name);
    if (existsSync(bundled)) {
      this.program = bundled;
      // uv goes on without install_name_tool, which can open the same dialog as Apple's python3.
      if (process.platform === "darwin") this.env.PATH = "/bin";
    }
  }

  /** A Python that uv has downloaded, into `folder` or else for the user. */
  async *find(folder?: string): AsyncGenerator<string[]> {
    const env = folder ? { ...this.env, UV_PYTHON_INSTALL_DIR: folder } : this.env;
    const find = [this.program, "python", "find", "--system", "--no-project", ">=3.11"];
    const found = await ask(find, this.search, env);
    if (found) yield [found];
  }

  /** Another window's download holds uv's lock on the folder, and then this one has no work. */
  async download(): Promise<void> {
    const { search } = this;
    if (this.program === "uv" && !(await ask(["uv", "--version"], search, this.env))) return;
    search.progress(`Downloading Python ${DOWNLOADED}`);
    // Variables, since an older uv of the user's would refuse the same options.
    const env = {
      ...this.env,
      UV_PYTHON_INSTALL_DIR: this.folder,
      UV_PYTHON_INSTALL_BIN: "0",
      UV_PYTHON_INSTALL_REGISTRY: "0",
    };
    try {
      search.log((await run([this.program, "python", "install", DOWNLOADED], search, env)).stderr);
    } catch (error) {
      search.signal?.throwIfAborted();
      const said = messageOf(error).trim();
      search.log(said);
      const cause = /.*^\s*(?:error|cause|caused by): (.*?)\.?$/ims.exec(said)?.[1];
      throw new Error(`Python could not be downloaded: ${cause ?? said}. ${NO_DOWNLOAD}`);
    }
    // What an interrupted download left behind.
    await rm(path.join(this.folder, ".temp"), { recursive: true, force: true }).catch(search.log);
  }
}

async function* candidates(search: Search, env: Env, tried: Set<string>): AsyncGenerator<string[]> {
  const uv = new Uv(search, env);
  // The others were missing or failed once, and would hold up every start.
  if (existsSync(uv.folder)) yield* uv.find(uv.folder);
  for (const name of ON_PATH) if (!isApples(name, env)) yield [name];
  yield ["py", "-3"];
  yield* uv.find();
  // A folder of wheels is made for the Python that is already there.
  if (search.wheelFolder && tried.size) return;
  await uv.download();
  yield* uv.find(uv.folder);
}

/** Each working Python 3.11+ once. Nothing is downloaded until the others have been taken. */
export async function* pythons(search: Search, env: Env): AsyncGenerator<string> {
  const tried = new Set<string>();
  const commands = search.pythonPath ? [[search.pythonPath]] : candidates(search, env, tried);
  // Windows's Store alias just fails when given arguments, but its install manager would install.
  const probing = { ...env, PYTHON_MANAGER_AUTOMATIC_INSTALL: "false" };
  for await (const command of commands) {
    const answer = await ask([...command, "-I", "-c", PROBE], search, probing);
    // A wrapper script may print something of its own first.
    const said = answer?.split("\n").at(-1);
    if (!said?.startsWith('["')) continue;
    const [executable, installation]: [string, string] = JSON.parse(said);
    if (tried.has(installation)) continue;
    tried.add(installation);
    search.log(`Using ${command[0]}, which is ${executable}`);
    yield executable;
  }
}
