// Tasks that the panel left while they ran.
import type * as vscode from "vscode";
import type { TaskState } from "../../protocol.generated";
import { isBusy } from "../../shared/format";
import { messageOf } from "../../shared/messages";
import { inform, showError } from "../editor/notifications";
import type { Sidecar } from "../sidecar/sidecar";

/** Watches tasks that are off display, and tells the user when one needs them. */
export class BackgroundTasks {
  readonly tasks = new Map<string, TaskState>();

  constructor(
    private readonly sidecar: Sidecar,
    private readonly log: vscode.LogOutputChannel,
    private readonly open: (taskId: string) => Promise<void>,
  ) {}

  /** A task off display is closed, so that nothing pays to keep it warm, once its work is over. */
  update(task: TaskState): void {
    const { taskId, status } = task;
    const before = this.tasks.get(taskId)?.status;
    if (task.takenOver) {
      this.tasks.delete(taskId);
      void this.offerReturn(task, "was taken over by another window or terminal");
      return;
    }
    if (isBusy(task)) this.tasks.set(taskId, task);
    else this.close(taskId);
    if (status === before) return;
    if (status === "waiting") void this.offerReturn(task, "is waiting for you");
    if (status === "failed" && before) void this.offerReturn(task, "has failed");
  }

  /** The sidecar that ran them has gone. */
  abandon(): void {
    for (const task of this.tasks.values()) void this.offerReturn(task, "was interrupted");
    this.tasks.clear();
  }

  private close(taskId: string): void {
    this.tasks.delete(taskId);
    this.sidecar
      .request("thermos/closeTask", { taskId })
      .catch((error) => this.log.warn(`Could not close task ${taskId}: ${messageOf(error)}`));
  }

  private async offerReturn({ taskId, title }: TaskState, news: string): Promise<void> {
    if (!(await inform(`The Thermos task “${title}” ${news}.`, "Show"))) return;
    await this.open(taskId).catch(showError);
  }
}
