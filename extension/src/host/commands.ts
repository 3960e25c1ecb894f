// The commands in the palette and the panel's title bar.
import * as vscode from "vscode";
import type { Calls } from "./calls";
import { showError } from "./editor/notifications";
import { selectionText } from "./editor/selection";
import type { Host } from "./host";

export function registerCommands(host: Host, calls: Calls): vscode.Disposable[] {
  const { panel, sidecar, task, profiles, reviews } = host;
  const commands: Record<string, (resource?: vscode.Uri) => unknown> = {
    showChat: () => panel.reveal("show", "chat"),
    showInputs: () => panel.reveal("show", "inputs"),
    showCache: () => panel.reveal("show", "cache"),
    showHistory: () => panel.reveal("show", "history"),
    showProfiles: () => panel.reveal("show", "profiles"),
    allowEdit: (resource) => reviews.answer("allow", resource),
    rejectEdit: (resource) => reviews.answer("deny", resource),
    newTask: () => calls.handle("newTask"),
    startDemo: () => calls.handle("startDemo"),
    restart: () => calls.handle("restart"),
    showLog: () => calls.handle("showLog"),
    openSettings: () => calls.handle("openSettings"),
    addSelection() {
      const { taskId, workspace } = task.holdForMention();
      return panel.reveal("insert", { taskId, text: selectionText(workspace) });
    },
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
    vscode.commands.registerCommand(`thermos.${name}`, async (resource?: vscode.Uri) => {
      try {
        await run(resource);
      } catch (error) {
        showError(error);
      }
    }),
  );
}
