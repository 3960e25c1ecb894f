// Wires the sidecar, the panel and the status bar together.
import * as path from "node:path";
import * as vscode from "vscode";
import { isBusy } from "../shared/format";
import { type Actions, type Call, messageOf, RELAYED } from "../shared/messages";
import { actionsOf } from "./actions";
import { affectsLaunch, explicitSettings, keepAlive } from "./configuration";
import { CurrentTask } from "./currentTask";
import { provideVersions } from "./diffs";
import { Drafts } from "./drafts";
import { folders } from "./editor";
import { Inspector } from "./inspector";
import { PANEL_ID, Panel } from "./panel";
import { Profiles } from "./profiles";
import { Reviews } from "./reviews";
import { Sidecar } from "./sidecar/sidecar";
import { StatusBar } from "./statusBar";

export class Host {
  readonly log = vscode.window.createOutputChannel("Thermos", { log: true });
  readonly sidecar: Sidecar;
  readonly profiles: Profiles;
  readonly task: CurrentTask;
  readonly panel: Panel;
  readonly drafts: Drafts;
  readonly reviews: Reviews;
  readonly actions: Actions;
  private readonly statusBar = new StatusBar();
  private readonly inspector = new Inspector();

  constructor(private readonly context: vscode.ExtensionContext) {
    this.sidecar = new Sidecar(context, this.log, {
      inspect: (params) => this.inspector.inspect(params),
      configure: () => this.configure(),
      restore: async () => {
        await this.profiles.sendKeys();
        await this.task.restore();
      },
    });
    this.profiles = new Profiles(this.sidecar, context.secrets);
    this.task = new CurrentTask(this.sidecar, context.workspaceState, this.log);
    this.panel = new Panel(context.extensionUri, (call) => this.handle(call));
    this.drafts = new Drafts(path.join(context.globalStorageUri.fsPath, "drafts"));
    this.reviews = new Reviews(this.sidecar, this.log);
    this.actions = actionsOf(this);
    context.subscriptions.push(this.log, this.statusBar, this.inspector, ...this.subscribe());
  }

  publish(): void {
    const { state, opening, others, next, openError, workspace } = this.task;
    const task = opening && opening !== state?.taskId ? undefined : state;
    const sidecar = this.sidecar.status;
    const live = sidecar.kind === "ready" ? task : undefined;
    this.statusBar.show(live);
    this.reviews.follow(live);
    this.panel.showApprovals([task, ...others].flatMap((each) => each?.pending ?? []).length);
    this.panel.emit("state", {
      sidecar,
      task,
      opening: task ? undefined : opening,
      others: others.map(({ taskId, status }) => ({ taskId, status })),
      next,
      openError,
      catalog: this.profiles.catalog,
      storedKeys: this.profiles.storedKeys,
      workspace,
      folders: folders(),
      keepAlive: keepAlive(),
    });
  }

  private subscribe(): vscode.Disposable[] {
    const { sidecar, profiles, task, panel } = this;
    return [
      ...provideVersions(sidecar),
      vscode.workspace.onDidSaveTextDocument(({ uri }) => this.reportSave(uri)),
      vscode.workspace.onDidSaveNotebookDocument(({ uri }) => this.reportSave(uri)),
      vscode.window.registerWebviewViewProvider(PANEL_ID, panel, {
        webviewOptions: { retainContextWhenHidden: true },
      }),
      ...[
        sidecar.onDidChange,
        profiles.onDidChange,
        task.onDidChange,
        vscode.workspace.onDidChangeWorkspaceFolders,
        vscode.window.onDidChangeActiveTextEditor,
      ].map((event) => event(() => this.publish())),
      sidecar.on("thermos/chatChanged", (delta) => {
        if (delta.taskId === task.state?.taskId) panel.emit("chatChanged", delta);
      }),
      sidecar.on("thermos/catalogChanged", () => {
        panel.emit("catalogChanged", null);
        this.inBackground(() => profiles.sendKeys());
      }),
      // Another window may have stored a key.
      this.context.secrets.onDidChange(() => this.inBackground(() => profiles.sendKeys())),
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (affectsLaunch(event)) void sidecar.restart("a launch setting changed");
        else if (event.affectsConfiguration("thermos")) this.inBackground(() => this.configure());
      }),
    ];
  }

  private handle({ method, params }: Call): unknown {
    const relayed = RELAYED.find((each) => each === method);
    if (relayed) return this.sidecar.request(relayed, params as never);
    if (Object.hasOwn(this.actions, method)) {
      return this.actions[method as keyof Actions](params as never);
    }
    throw new Error(`The panel may not call ${method}.`);
  }

  private async configure(): Promise<void> {
    this.publish();
    const settings = explicitSettings(this.context.extension);
    await this.sidecar.request("thermos/configure", { ...settings, inspects: true });
  }

  /** A checkpoint cannot otherwise tell the user's change from a command's. */
  private reportSave({ scheme, fsPath }: vscode.Uri): void {
    if (scheme !== "file" || ![this.task.state, ...this.task.others].some(isBusy)) return;
    this.inBackground(() => this.sidecar.request("thermos/fileSaved", { path: fsPath }));
  }

  private inBackground(work: () => Promise<unknown>): void {
    this.sidecar
      .ready()
      .then(work)
      .catch((error) => this.log.warn(messageOf(error)));
  }
}
