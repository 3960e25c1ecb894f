// Wires the sidecar, the panel and the status bar together.
import * as vscode from "vscode";
import { type Actions, type Call, messageOf, RELAYED } from "../shared/messages";
import { affectsLaunch, explicitSettings, keepAlive, setKeepAlive } from "./configuration";
import { CurrentTask } from "./currentTask";
import { Diffs } from "./diffs";
import { activeWorkspace, openFile } from "./editor";
import { PANEL_ID, Panel } from "./panel";
import { Profiles } from "./profiles";
import { Sidecar } from "./sidecar/sidecar";
import { StatusBar } from "./statusBar";

const DRAFT = "draft";

export class Host {
  readonly sidecar: Sidecar;
  readonly profiles: Profiles;
  readonly task: CurrentTask;
  readonly panel: Panel;
  private readonly log = vscode.window.createOutputChannel("Thermos", { log: true });
  private readonly statusBar = new StatusBar();
  private readonly diffs = new Diffs();

  readonly actions: Actions = {
    ready: () => {
      this.panel.emit("draft", this.context.workspaceState.get(DRAFT, ""));
      this.publish();
    },
    saveDraft: (text) => this.context.workspaceState.update(DRAFT, text),
    send: (text) => this.task.send(text),
    choose: (choice) => this.task.choose(choice),
    newTask: async () => {
      await this.sidecar.ready();
      await this.task.show(undefined);
      await this.panel.reveal("show", "chat");
    },
    reopenTask: () => this.task.reopen(),
    startDemo: async () => {
      await this.sidecar.ready();
      await this.task.startDemo();
      await this.panel.reveal("show", "chat");
    },
    addProfile: async (preset) => {
      if (!(await this.profiles.add(preset))) return;
      if (this.task.state?.simulated) await this.task.show(undefined);
      await this.task.choose({ profile: preset.name });
      await this.panel.reveal("show", "chat");
    },
    setKey: (profile) => this.profiles.setKey(profile),
    setKeepAlive,
    openFile,
    openDiff: ({ edit, applied }) =>
      this.task.state && this.diffs.open(this.task.state.workspace, edit, applied),
    copy: (text) => vscode.env.clipboard.writeText(text),
    restart: () => this.sidecar.restart("the user asked"),
    showLog: () => this.log.show(),
  };

  constructor(private readonly context: vscode.ExtensionContext) {
    this.sidecar = new Sidecar(context, this.log, async () => {
      await this.configure();
      await this.profiles.sendKeys();
      await this.task.reopen();
    });
    this.profiles = new Profiles(this.sidecar, context.secrets);
    this.task = new CurrentTask(this.sidecar, context.workspaceState, this.log);
    this.panel = new Panel(context.extensionUri, (call) => this.handle(call));
    context.subscriptions.push(this.log, this.statusBar, this.diffs, ...this.subscribe());
  }

  private subscribe(): vscode.Disposable[] {
    const { sidecar, profiles, task, panel } = this;
    return [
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
        this.inBackground(() => profiles.list());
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
    await this.sidecar.request("thermos/configure", explicitSettings(this.context.extension));
  }

  private inBackground(work: () => Promise<void>): void {
    this.sidecar
      .ready()
      .then(work)
      .catch((error) => this.log.warn(messageOf(error)));
  }

  private publish(): void {
    const { state: task, next, openError } = this.task;
    const sidecar = this.sidecar.status;
    this.statusBar.show(sidecar.kind === "ready" ? task : undefined);
    this.panel.showApprovals(task?.pending.length ?? 0);
    this.panel.emit("state", {
      sidecar,
      task,
      next,
      openError,
      catalog: this.profiles.catalog,
      workspace: task?.workspace ?? activeWorkspace(),
      keepAlive: keepAlive(),
    });
  }
}
