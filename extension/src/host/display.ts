// Keeps the panel, the status bar and the diff editor in step with the window's state.
import * as vscode from "vscode";
import { keepAlive } from "./editor/configuration";
import { folders, pathIfNotOpen } from "./editor/editor";
import type { Host } from "./host";
import { StatusBar } from "./statusBar";

export function display(host: Host): vscode.Disposable[] {
  const { sidecar, profiles, task, panel, comparer, approvals } = host;
  const statusBar = new StatusBar();
  const changes = [
    panel.onDidLoad,
    sidecar.onDidChange,
    profiles.onDidChange,
    task.onDidChange,
    comparer.onDidChange,
    approvals.onDidChange,
    // Another window may have chosen an approval mode meanwhile.
    vscode.window.onDidChangeWindowState,
    vscode.workspace.onDidChangeConfiguration,
    vscode.workspace.onDidChangeWorkspaceFolders,
    vscode.window.onDidChangeActiveTextEditor,
  ];
  return [
    statusBar,
    ...changes.map((event) => event(() => publish(host, statusBar))),
    sidecar.on("thermos/chatChanged", (delta) => {
      if (delta.taskId === task.state?.taskId) panel.emit("chatChanged", delta);
    }),
    sidecar.on("thermos/catalogChanged", () => panel.emit("catalogChanged", null)),
  ];
}

function publish(host: Host, statusBar: StatusBar): void {
  const { profiles, panel, reviews } = host;
  const { state, opening, others, next, effort, openError, workspace } = host.task;
  const task = opening && opening !== state?.taskId ? undefined : state;
  const sidecar = host.sidecar.status;
  const live = sidecar.kind === "ready" ? task : undefined;
  statusBar.show(live);
  reviews.follow(live);
  panel.showApprovals([task, ...others].flatMap((each) => each?.pending ?? []).length);
  panel.emit("state", {
    sidecar,
    task,
    opening: task ? undefined : opening,
    others: others.map(({ taskId, status }) => ({ taskId, status })),
    next,
    effort,
    approvals: host.approvals.last,
    otherFolder: task && !task.simulated ? pathIfNotOpen(task.workspace) : undefined,
    openError,
    catalog: profiles.catalog,
    storedKeys: profiles.storedKeys,
    workspace,
    folders: folders(),
    keepAlive: keepAlive(),
    comparing: host.comparer.state,
  });
}
