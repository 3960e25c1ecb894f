// The commands in the palette and the panel's title bar.
import * as vscode from "vscode";
import { messageOf } from "../shared/messages";
import type { Host } from "./host";

export function registerCommands(host: Host): vscode.Disposable[] {
  const { panel, sidecar, task, profiles, actions } = host;
  const commands: Record<string, () => unknown> = {
    showChat: () => panel.reveal("show", "chat"),
    showInputs: () => panel.reveal("show", "inputs"),
    showCache: () => panel.reveal("show", "cache"),
    addProfile: () => panel.reveal("show", "setup"),
    newTask: actions.newTask,
    startDemo: actions.startDemo,
    restart: actions.restart,
    showLog: actions.showLog,
    openSettings: () =>
      vscode.commands.executeCommand("workbench.action.openSettings", "@ext:thermos.thermos"),
    async setKey() {
      await sidecar.ready();
      await profiles.pickKeyToChange();
    },
    async refreshPrompt() {
      await sidecar.ready();
      if (task.state) await panel.reveal("confirmRefresh", null);
      else void vscode.window.showInformationMessage("A new task starts with the current inputs.");
    },
  };
  return Object.entries(commands).map(([name, run]) =>
    vscode.commands.registerCommand(`thermos.${name}`, async () => {
      try {
        await run();
      } catch (error) {
        void vscode.window.showErrorMessage(messageOf(error));
      }
    }),
  );
}
