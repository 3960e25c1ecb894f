// Makes the parts of one window.
import * as path from "node:path";
import * as vscode from "vscode";
import { Comparer } from "./comparer";
import { explicitSettings } from "./editor/configuration";
import { Inspector } from "./editor/inspector";
import { Presence } from "./editor/presence";
import { Reviews } from "./editor/reviews";
import { Panel } from "./panel";
import { Profiles } from "./profiles";
import { Sidecar } from "./sidecar/sidecar";
import { SignIn } from "./signIn";
import { ApprovalChoice } from "./tasks/approvalChoice";
import { CurrentTask } from "./tasks/currentTask";
import { Drafts } from "./tasks/drafts";

/** Holds the objects that live as long as the window. None of them knows of it. */
export class Host {
  readonly log = vscode.window.createOutputChannel("Thermos", { log: true });
  readonly sidecar: Sidecar;
  readonly profiles: Profiles;
  readonly task: CurrentTask;
  readonly approvals: ApprovalChoice;
  readonly presence: Presence;
  readonly panel: Panel;
  readonly drafts: Drafts;
  readonly reviews: Reviews;
  readonly comparer: Comparer;
  readonly signIn: SignIn;

  constructor(context: vscode.ExtensionContext) {
    const inspector = new Inspector();
    this.signIn = new SignIn(context.secrets);
    this.sidecar = new Sidecar(context, this.log, {
      answers: {
        "thermos/inspect": (params) => inspector.inspect(params),
        "thermos/readSecret": (secret) => this.signIn.read(secret),
        "thermos/writeSecret": (secret) => this.signIn.write(secret),
        "thermos/showSignIn": (page) => this.signIn.show(page),
      },
      configure: () =>
        this.sidecar.request("thermos/configure", explicitSettings(context.extension)),
      restore: async () => {
        await this.profiles.restore();
        await this.task.restore();
      },
    });
    this.profiles = new Profiles(this.sidecar, context.secrets);
    this.task = new CurrentTask(this.sidecar, this.profiles, context.workspaceState, this.log);
    this.approvals = new ApprovalChoice(this.sidecar, context.globalState);
    this.presence = new Presence(this.sidecar, this.task, this.log);
    this.panel = new Panel(context.extensionUri);
    this.drafts = new Drafts(path.join(context.globalStorageUri.fsPath, "drafts"));
    this.reviews = new Reviews(this.sidecar, this.log);
    this.comparer = new Comparer(this.sidecar);
    context.subscriptions.push(this.log, inspector);
  }
}
