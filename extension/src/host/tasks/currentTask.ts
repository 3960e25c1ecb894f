// The task that this window shows. Its id outlives the window.
import * as vscode from "vscode";
import type { ApprovalMode, Effort, TaskState } from "../../protocol.generated";
import {
  type Choice,
  messageOf,
  nextProfile,
  type OpenError,
  type Outgoing,
} from "../../shared/messages";
import { activeWorkspace, editorContext, folders } from "../editor/editor";
import { confirmInPanel } from "../editor/notifications";
import type { Profiles } from "../profiles";
import type { Sidecar } from "../sidecar/sidecar";
import { BackgroundTasks } from "./backgroundTasks";

const TASK_ID = "taskId";
const NEXT_MODEL = "model.next";
const effortKey = (taskId = "next") => `effort.${taskId}`;

function openErrorOf(taskId: string, error: unknown): OpenError {
  const openElsewhere = Boolean((error as { data?: Partial<OpenError> }).data?.openElsewhere);
  return { taskId, openElsewhere, message: `The task could not be opened. ${messageOf(error)}` };
}

/** Starts, opens and leaves tasks, and holds the latest state of the one on display. */
export class CurrentTask {
  state?: TaskState;
  openError?: OpenError;
  opening?: string;
  private chosen: Choice = {};
  private root?: string;
  private readonly background: BackgroundTasks;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly profiles: Pick<Profiles, "catalog">,
    private readonly memory: vscode.Memento,
    log: vscode.LogOutputChannel,
  ) {
    // Until it is back, what the user types or adds already belongs to it.
    this.opening = memory.get(TASK_ID);
    this.background = new BackgroundTasks(sidecar, log, async (taskId) => {
      await Promise.all([this.open(taskId), vscode.commands.executeCommand("thermos.showChat")]);
    });
    sidecar.on("thermos/taskChanged", (task) => {
      if (task.taskId === this.state?.taskId) this.set(task);
      else if (this.background.tasks.has(task.taskId) && task.taskId !== this.opening) {
        this.background.update(task);
        this.changed.fire();
      }
    });
  }

  get others(): TaskState[] {
    return [...this.background.tasks.values()];
  }

  /** The choices for the next task. Without a Profile among them, the sidecar decides. */
  get next(): Omit<Choice, "effort"> {
    const { mode, profile } = this.chosen;
    const exists = this.profiles.catalog?.profiles.some(({ name }) => name === profile);
    const next = { mode, profile: exists ? profile : undefined };
    const chosen = this.memory.get<Choice>(NEXT_MODEL);
    const applies = chosen?.profile === nextProfile(next, this.profiles.catalog);
    return { ...next, model: applies ? chosen?.model : undefined };
  }

  get effort(): Effort | undefined {
    return this.effortOf(this.state?.taskId);
  }

  /** The task's folder, or the one in which the next task will start. */
  get workspace(): string | undefined {
    const chosen = folders().find(({ uri }) => uri === this.root);
    return this.state?.workspace ?? chosen?.uri ?? activeWorkspace();
  }

  /** Whose draft a mention joins, and the folder that it is relative to, which then stays chosen. */
  holdForMention(): { taskId?: string; workspace?: string } {
    if (this.opening && this.opening !== this.state?.taskId) return { taskId: this.opening };
    const { workspace } = this;
    if (!this.state) this.root = workspace;
    return { taskId: this.state?.taskId, workspace };
  }

  /** A new sidecar has no task open. */
  async restore(): Promise<void> {
    this.background.abandon();
    const taskId = this.memory.get<string>(TASK_ID);
    if (!taskId) return;
    this.opening = taskId;
    try {
      this.set(await this.sidecar.request("thermos/openTask", { taskId }));
      this.openError = undefined;
    } catch (error) {
      this.openError = openErrorOf(taskId, error);
      this.set(undefined);
    } finally {
      this.opening = undefined;
      this.changed.fire();
    }
  }

  async open(taskId: string, takeOver?: boolean): Promise<void> {
    if (taskId === this.state?.taskId || this.opening) return;
    this.opening = taskId;
    this.openError = undefined;
    this.changed.fire();
    try {
      await this.adopt(await this.sidecar.request("thermos/openTask", { taskId, takeOver }));
    } catch (error) {
      this.openError = openErrorOf(taskId, error);
    } finally {
      this.opening = undefined;
      this.changed.fire();
    }
  }

  dismissOpenError(): Promise<void> {
    return this.show(this.state);
  }

  /** Moves the panel to another task, or to an empty chat. */
  async show(task: TaskState | undefined): Promise<void> {
    const previous = this.state;
    if (task) this.background.tasks.delete(task.taskId);
    if (previous && previous.taskId !== task?.taskId) this.background.update(previous);
    this.root = this.openError = undefined;
    this.set(task);
    await this.memory.update(TASK_ID, task?.taskId);
  }

  async forget(taskId: string): Promise<void> {
    this.background.tasks.delete(taskId);
    await this.memory.update(effortKey(taskId), undefined);
    if (this.openError?.taskId === taskId) this.openError = undefined;
    if (this.memory.get(TASK_ID) !== taskId) return this.changed.fire();
    this.state = undefined;
    await this.show(undefined);
  }

  async start(approvals?: ApprovalMode): Promise<string> {
    const { workspace } = this;
    if (!workspace) throw new Error("Open a folder first: Thermos works inside one.");
    const choices = { workspace, approvals, ...this.next };
    const task = await this.sidecar.request("thermos/startTask", choices);
    await this.memory.update(effortKey(task.taskId), this.memory.get(effortKey()));
    await this.memory.update(effortKey(), undefined);
    await this.memory.update(NEXT_MODEL, undefined);
    await this.adopt(task);
    return task.taskId;
  }

  async startDemo(): Promise<void> {
    await this.adopt(await this.sidecar.request("thermos/startDemo", {}));
  }

  /** Settles once the message is in the chat or the queue. The task's state tells the rest. */
  async send({ taskId, text, images, steer }: Outgoing): Promise<void> {
    const files = images.map((uri) => uri.slice(uri.indexOf(",") + 1));
    const effort = this.effortOf(taskId);
    const message = { taskId, text, images: files, steer, effort, editor: editorContext() };
    await this.sidecar.request("thermos/submit", message);
  }

  chooseRoot(uri: string): void {
    this.root = uri;
    this.changed.fire();
  }

  async choose({ effort, model, ...choice }: Choice): Promise<void> {
    const { mode, profile } = choice;
    const taskId = this.state?.taskId;
    if (taskId) {
      if (!(await this.acceptsPrice(taskId, { effort, model, ...choice }))) return;
      if (mode) await this.sidecar.request("thermos/setMode", { taskId, mode });
      if (profile) await this.sidecar.request("thermos/setProfile", { taskId, profile });
      if (model) await this.sidecar.request("thermos/setModel", { taskId, model });
    } else if (model || profile) {
      const chosen = { profile: nextProfile(this.next, this.profiles.catalog), model };
      await this.memory.update(NEXT_MODEL, model ? chosen : undefined);
    }
    // As within a task, modes that are bound to different Profiles each keep their own.
    const { planProfile, actProfile } = this.profiles.catalog ?? {};
    const kept = mode && planProfile !== actProfile ? {} : this.chosen;
    if (!this.state?.simulated) this.chosen = { ...kept, ...choice };
    if (effort !== undefined) await this.memory.update(effortKey(taskId), effort);
    this.changed.fire();
  }

  private async acceptsPrice(taskId: string, choice: Choice): Promise<boolean> {
    // Every quote names the effort, or it would price a return to the Profile's own.
    const quote = async ({ effort = this.effortOf(taskId), ...rest }: Choice) => {
      const wanted = { taskId, ...rest, effort: effort ?? undefined };
      return (await this.sidecar.request("thermos/quoteSwitch", wanted)).warning;
    };
    const detail = await quote(choice);
    // An earlier choice that is not sent yet may have brought the same price.
    if (!detail || detail === (await quote({}))) return true;
    return confirmInPanel("Switch now?", detail, "Switch");
  }

  /** A choice that no message has carried yet, or else the last message's effort. */
  private effortOf(taskId?: string): Effort | undefined {
    const chosen = this.memory.get<Effort | null>(effortKey(taskId));
    if (chosen !== undefined) return chosen ?? undefined;
    return [this.state, ...this.others].find((task) => task?.taskId === taskId)?.effort;
  }

  /** While messages are queued, they may still change the task's effort. */
  private forgetSentEffort({ taskId, effort, queued }: TaskState): void {
    const isSent = this.memory.get(effortKey(taskId)) === (effort ?? null) && queued.length === 0;
    if (isSent) void this.memory.update(effortKey(taskId), undefined);
  }

  /** Changes pushed before the task was on display went unheard, so its state is read again. */
  private async adopt(task: TaskState): Promise<void> {
    await this.show(task);
    const latest = await this.sidecar.request("thermos/getTask", { taskId: task.taskId });
    if (this.state === task) this.set(latest);
  }

  private set(task: TaskState | undefined): void {
    this.state = task?.takenOver ? undefined : task;
    if (task) this.forgetSentEffort(task);
    if (task?.takenOver) {
      const message = `Another window or terminal has taken over “${task.title}”.`;
      this.openError = { taskId: task.taskId, message, openElsewhere: true };
    }
    this.changed.fire();
  }
}
