// Starts the sidecar's process.
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import { launchSetting } from "../editor/configuration";
import { localFolders } from "../editor/editor";
import { addExtra, prepareEnvironment, type Setup } from "./environment";
import { SidecarProcess } from "./process";

function editorRipgrep(): string | undefined {
  const name = process.platform === "win32" ? "rg.exe" : "rg";
  const places = ["ripgrep/bin", `ripgrep-universal/bin/${process.platform}-${process.arch}`];
  return ["node_modules", "node_modules.asar.unpacked"]
    .flatMap((modules) =>
      places.map((place) => path.join(vscode.env.appRoot, modules, "@vscode", place, name)),
    )
    .find(existsSync);
}

function setupOf(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
  progress: (step: string) => void,
): Setup {
  return {
    extension: context.extensionPath,
    storage: context.globalStorageUri.fsPath,
    workspaces: localFolders().map(({ uri }) => uri.fsPath),
    pythonPath: launchSetting("thermos.pythonPath"),
    wheelFolder: launchSetting("thermos.wheelFolder"),
    // Never a workspace's value, since the user's settings say where programs come from.
    proxy: vscode.workspace.getConfiguration().inspect<string>("http.proxy")?.globalValue,
    log: (line) => log.info(line),
    progress,
  };
}

/** A sidecar that the user installed is left alone. It tells them what to run. */
export async function installExtra(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
  program: SidecarProcess,
  extra: string,
): Promise<void> {
  if (launchSetting("thermos.sidecarPath")) return;
  const progress = (step: string) => {
    log.info(step);
    const shown = { location: vscode.ProgressLocation.Notification, title: `Thermos: ${step}` };
    void vscode.window.withProgress(shown, () => installing.catch(() => {}));
  };
  const installing = addExtra(program.child.spawnfile, extra, setupOf(context, log, progress));
  await installing;
}

export async function launch(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
  signal: AbortSignal,
  progress: (step: string) => void,
): Promise<SidecarProcess> {
  const storage = context.globalStorageUri.fsPath;
  await mkdir(storage, { recursive: true });
  const env = { ...process.env, THERMOS_RIPGREP: editorRipgrep() } as NodeJS.ProcessEnv;
  // The editor sets this for itself. It would break every Electron program that a command starts.
  delete env.ELECTRON_RUN_AS_NODE;
  log.info(`ripgrep: ${env.THERMOS_RIPGREP ?? "the editor has none, so the one on PATH"}`);

  // Neither way of starting can import a module from the workspace.
  let command = launchSetting("thermos.sidecarPath");
  let args = ["serve"];
  if (command) {
    log.info("thermos.sidecarPath is set, so the bundled sidecar is not used");
    delete env.PYTHONPATH;
  } else {
    args = ["-I", "-m", "thermos", "serve"];
    command = await prepareEnvironment({ ...setupOf(context, log, progress), signal });
  }
  const started = await SidecarProcess.start(command, args, storage, env).catch((error) => {
    throw new Error(`Could not run ${command} (${error.code}). ${whereToLook()}`);
  });
  log.info(`Started ${command} ${args.join(" ")} as process ${started.child.pid}`);
  return started;
}

/** What to do about a program that does not behave as a sidecar. */
export function whereToLook(): string {
  return launchSetting("thermos.sidecarPath")
    ? "thermos.sidecarPath must name the thermos executable. Correct it or clear it."
    : "The log has the details.";
}
