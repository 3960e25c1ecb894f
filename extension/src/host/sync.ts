// Keeps the sidecar up to date with the editor's settings, keys, saved files and focus.
import * as vscode from "vscode";
import { isBusy } from "../shared/format";
import { messageOf } from "../shared/messages";
import { affectsLaunch, explicitSettings } from "./editor/configuration";
import type { Host } from "./host";

export function sync(host: Host, context: vscode.ExtensionContext): vscode.Disposable[] {
  const { log, sidecar, profiles, task, presence } = host;

  /** A sidecar that starts later is told everything then. */
  function inBackground(work: () => Promise<unknown>): void {
    if (!sidecar.wanted) return;
    sidecar
      .ready()
      .then(work)
      .catch((error) => log.warn(messageOf(error)));
  }

  /** A checkpoint cannot otherwise tell the user's change from a command's. */
  function reportSave({ uri }: { uri: vscode.Uri }): void {
    if (uri.scheme !== "file" || ![task.state, ...task.others].some(isBusy)) return;
    inBackground(() => sidecar.request("thermos/fileSaved", { path: uri.fsPath }));
  }

  async function reconfigure(): Promise<void> {
    await sidecar.request("thermos/configure", explicitSettings(context.extension));
    await profiles.refresh();
  }

  return [
    ...[vscode.window.onDidChangeWindowState, task.onDidChange, sidecar.onDidChange].map((event) =>
      event(() => presence.update()),
    ),
    vscode.workspace.onDidSaveTextDocument(reportSave),
    vscode.workspace.onDidSaveNotebookDocument(reportSave),
    sidecar.on("thermos/catalogChanged", () => inBackground(() => profiles.refresh())),
    // Another window may have stored a key.
    context.secrets.onDidChange(() => inBackground(() => profiles.rereadKeys())),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (!sidecar.wanted) return;
      if (affectsLaunch(event)) void sidecar.restart("a launch setting changed");
      else if (event.affectsConfiguration("thermos")) inBackground(reconfigure);
    }),
  ];
}
