// Tasks that the panel left while they ran.
import * as vscode from "vscode";
import type { TaskState } from "../protocol.generated";
import { isBusy } from "../shared/format";
import { messageOf } from "../shared/messages";
import type { Sidecar } from "./sidecar/sidecar";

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
    if (isBusy(task)) this.tasks.set(taskId, task);
    else this.close(taskId);
    if (status === before) return;
    if (status === "waiting") void this.offerReturn(task, "is waiting for you");
    if (status === "failed" && before) void this.offerReturn(task, "has failed");
  }

  private close(taskId: string): void {
    this.tasks.delete(taskId);
    this.sidecar
      .request("thermos/closeTask", { taskId })
      .catch((error) => this.log.warn(`Could not close task ${taskId}: ${messageOf(error)}`));
  }

  private async offerReturn({ taskId, title }: TaskState, news: string): Promise<void> {
    // A notification would turn Markdown links in the title into live ones, commands included.
    const message = `The Thermos task “${title.replaceAll("](", "] (")}” ${news}.`;
    if (!(await vscode.window.showInformationMessage(message, "Show"))) return;
    await this.open(taskId).catch((error) => vscode.window.showErrorMessage(messageOf(error)));
  }
}
