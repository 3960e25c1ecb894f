// The task that this window shows. Its id outlives the window.
import * as vscode from "vscode";
import type { TaskState } from "../protocol.generated";
import { isBusy } from "../shared/format";
import { type Choice, messageOf } from "../shared/messages";
import { activeWorkspace, editorContext } from "./editor";
import type { Sidecar } from "./sidecar/sidecar";

const TASK_ID = "taskId";

export class CurrentTask {
  state?: TaskState;
  openError?: string;
  next: Choice = {};
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  /** Tasks that the panel left while they ran, with their last status. */
  private readonly background = new Map<string, TaskState["status"]>();

  constructor(
    private readonly sidecar: Sidecar,
    private readonly memory: vscode.Memento,
    private readonly log: vscode.LogOutputChannel,
  ) {
    sidecar.on("thermos/taskChanged", (task) => {
      if (task.taskId === this.state?.taskId) this.set(task);
      else if (this.background.has(task.taskId)) this.leave(task);
    });
  }

  async reopen(): Promise<void> {
    const taskId = this.memory.get<string>(TASK_ID);
    if (!taskId) return;
    try {
      this.set(await this.sidecar.request("thermos/openTask", { taskId }));
    } catch (error) {
      this.set(undefined, messageOf(error));
    }
  }

  /** Moves the panel to another task, or to an empty chat. */
  async show(task: TaskState | undefined): Promise<void> {
    const previous = this.state;
    this.set(task);
    if (previous && previous.taskId !== task?.taskId) this.leave(previous);
    await this.memory.update(TASK_ID, task?.taskId);
  }

  async startDemo(): Promise<void> {
    await this.adopt(await this.sidecar.request("thermos/startDemo", {}));
  }

  /** Settles once the message is in the chat. How its turn goes shows in the task's state. */
  async send(text: string): Promise<void> {
    const { taskId } = this.state ?? (await this.start());
    let listener: vscode.Disposable | undefined;
    await new Promise((resolve, reject) => {
      listener = this.sidecar.on("thermos/chatChanged", ({ taskId: changed, change }) => {
        if (changed === taskId && change.kind === "put" && change.item.kind === "user") resolve(0);
      });
      this.sidecar
        .request("thermos/send", { taskId, text, editor: editorContext() })
        .then(resolve, reject);
    }).finally(() => listener?.dispose());
  }

  async choose(choice: Choice): Promise<void> {
    const { mode, profile } = choice;
    if (this.state) {
      const { taskId } = this.state;
      const { warning } = await this.sidecar.request("thermos/quoteSwitch", { taskId, ...choice });
      const options = { modal: true, detail: warning };
      if (warning && !(await vscode.window.showWarningMessage("Switch now?", options, "Switch"))) {
        return;
      }
      if (mode) await this.sidecar.request("thermos/setMode", { taskId, mode });
      if (profile) await this.sidecar.request("thermos/setProfile", { taskId, profile });
    }
    if (!this.state?.simulated) this.next = { ...this.next, ...choice };
    this.changed.fire();
  }

  private async start(): Promise<TaskState> {
    const workspace = activeWorkspace();
    if (!workspace) throw new Error("Open a folder first: Thermos works inside one.");
    const task = await this.sidecar.request("thermos/startTask", { workspace, ...this.next });
    await this.adopt(task);
    return task;
  }

  /** Changes pushed before the task was on display went unheard, so its state is read again. */
  private async adopt(task: TaskState): Promise<void> {
    await this.show(task);
    const latest = await this.sidecar.request("thermos/getTask", { taskId: task.taskId });
    if (this.state === task) this.set(latest);
  }

  /** A task off display is closed, so that nothing pays to keep it warm, once its turn is over. */
  private leave(task: TaskState): void {
    const { taskId, status } = task;
    if (!isBusy(task)) {
      this.background.delete(taskId);
      this.sidecar
        .request("thermos/closeTask", { taskId })
        .catch((error) => this.log.warn(`Could not close task ${taskId}: ${messageOf(error)}`));
      return;
    }
    const before = this.background.get(taskId);
    this.background.set(taskId, status);
    if (status === "waiting" && before !== "waiting") void this.offerReturn(task);
  }

  private async offerReturn(task: TaskState): Promise<void> {
    const message = "A Thermos task that you left is waiting for your approval.";
    const answer = await vscode.window.showInformationMessage(message, "Show", "Stop it");
    if (!answer) return;
    this.background.delete(task.taskId);
    const method = answer === "Show" ? "thermos/openTask" : "thermos/closeTask";
    try {
      const latest = await this.sidecar.request(method, { taskId: task.taskId });
      if (answer !== "Show") return;
      await this.show(latest);
      await vscode.commands.executeCommand("thermos.showChat");
    } catch (error) {
      void vscode.window.showErrorMessage(messageOf(error));
    }
  }

  private set(task: TaskState | undefined, openError?: string): void {
    this.state = task;
    this.openError = openError;
    this.changed.fire();
  }
}
