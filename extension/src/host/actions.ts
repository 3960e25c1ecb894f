// What the panel may ask of the host.
import * as vscode from "vscode";
import type { Actions } from "../shared/messages";
import { setKeepAlive } from "./editor/configuration";
import { openDiff } from "./editor/diffs";
import { openFile, openPlace, pickFileIn } from "./editor/editor";
import type { Host } from "./host";

export function actionsOf(host: Host): Actions {
  const { log, sidecar, panel, task, profiles, drafts, presence, comparer, approvals } = host;
  const showChat = () => panel.reveal("show", "chat");
  return {
    ready() {}, // The panel itself takes note.
    loadDraft: ({ taskId }) => drafts.load(taskId),
    saveDraft: ({ taskId, ...changed }) => drafts.save(taskId, changed),
    startTask: () => task.start(approvals.last),
    send: (message) => task.send(message),
    noteTyping: () => presence.noteTyping(),
    choose: (choice) => task.choose(choice),
    chooseApprovals: (mode) => approvals.choose(mode, task.state),
    preselectApprovals: () => approvals.preselect(),
    chooseRoot: (uri) => task.chooseRoot(uri),
    async newTask() {
      await sidecar.ready();
      await task.show(undefined);
      await showChat();
    },
    openTask(taskId) {
      const opened = task.open(taskId);
      panel.emit("show", "chat");
      return opened;
    },
    takeOver: (taskId) => task.open(taskId, true),
    dismissOpenError: () => task.dismissOpenError(),
    showView: (view) => panel.reveal("show", view),
    async exportTask(taskId) {
      const { markdown: content } = await sidecar.request("thermos/exportTask", { taskId });
      const document = await vscode.workspace.openTextDocument({ language: "markdown", content });
      await vscode.window.showTextDocument(document);
    },
    async deleteTask(taskId) {
      await sidecar.request("thermos/deleteTask", { taskId });
      await task.forget(taskId);
      await drafts.save(taskId, { text: "", images: [], answers: {} });
    },
    async startDemo() {
      await sidecar.ready();
      await task.startDemo();
      await showChat();
    },
    compare: ({ seed }) => comparer.run(seed),
    async saveProfile(profile) {
      if (!(await profiles.save(profile))) return false;
      if (task.state?.simulated) await task.show(undefined);
      if (!task.state) await task.choose({ profile: profile.name });
      return true;
    },
    enterKey: (profile) => profiles.enterKey(profile),
    listModels: (search) => profiles.listModels(search),
    removeProfile: (profile) => profiles.remove(profile),
    setKey: (profile) => profiles.setKey(profile),
    removeKey: (profile) => profiles.removeKey(profile),
    signIn: (server) => host.signIn.during(() => sidecar.request("thermos/signIn", server)),
    setKeepAlive,
    openFile,
    openPlace: (place) => openPlace(place, task.workspace),
    pickFileIn,
    openDiff,
    openSettings: () =>
      vscode.commands.executeCommand("workbench.action.openSettings", "@ext:thermos.thermos"),
    copy: (text) => vscode.env.clipboard.writeText(text),
    restart: () => sidecar.restart("the user asked"),
    showLog: () => log.show(),
  };
}
