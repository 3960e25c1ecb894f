// Starts the sidecar's process.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import { launchSetting } from "../configuration";
import { prepareEnvironment } from "./environment";

function editorRipgrep(): string | undefined {
  const name = process.platform === "win32" ? "rg.exe" : "rg";
  const places = ["ripgrep/bin", `ripgrep-universal/bin/${process.platform}-${process.arch}`];
  return ["node_modules", "node_modules.asar.unpacked"]
    .flatMap((modules) =>
      places.map((place) => path.join(vscode.env.appRoot, modules, "@vscode", place, name)),
    )
    .find(existsSync);
}

export async function launch(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
  progress: (step: string) => void,
): Promise<ChildProcess> {
  const storage = context.globalStorageUri.fsPath;
  await mkdir(storage, { recursive: true });
  const env = { ...process.env, THERMOS_RIPGREP: editorRipgrep() } as NodeJS.ProcessEnv;
  log.info(`ripgrep: ${env.THERMOS_RIPGREP ?? "the editor has none, so the one on PATH"}`);

  // Neither way of starting can import a module from the workspace.
  let command = launchSetting("thermos.sidecarPath");
  let args = ["serve"];
  if (command) {
    log.info("thermos.sidecarPath is set, so the bundled sidecar is not used");
    delete env.PYTHONPATH;
  } else {
    args = ["-I", "-m", "thermos", "serve"];
    command = await prepareEnvironment({
      extension: context.extensionPath,
      storage,
      workspaces: (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath),
      pythonPath: launchSetting("thermos.pythonPath"),
      wheelFolder: launchSetting("thermos.wheelFolder"),
      log: (line) => log.info(line),
      progress,
    });
  }
  const child = spawn(command, args, { cwd: storage, env, windowsHide: true });
  await once(child, "spawn").catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Could not run ${command} (${error.code}). Check thermos.sidecarPath.`);
  });
  log.info(`Started ${command} ${args.join(" ")} as process ${child.pid}`);
  return child;
}
