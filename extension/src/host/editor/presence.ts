// Tells the sidecar whether the user is there, which guides its keep-alive pings.
import * as vscode from "vscode";
import { messageOf } from "../../shared/messages";
import type { Sidecar } from "../sidecar/sidecar";
import type { CurrentTask } from "../tasks/currentTask";

const TYPING_EVERY_MS = 30_000;

/** Reports on the task on display. It is only a hint, so nothing waits for it or shows its failure. */
export class Presence {
  private told?: { taskId: string; focused: boolean };
  private typedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly task: Pick<CurrentTask, "state">,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  /** Call it on any change of the focus, the task or the sidecar. It passes on only what is new. */
  update(): void {
    const taskId = this.sidecar.status.kind === "ready" ? this.task.state?.taskId : undefined;
    const { focused } = vscode.window.state;
    if (taskId === this.told?.taskId && focused === this.told?.focused) return;
    if (taskId !== this.told?.taskId) this.typedAt = Number.NEGATIVE_INFINITY;
    this.told = taskId ? { taskId, focused } : undefined;
    this.tell();
  }

  noteTyping(): void {
    if (Date.now() - this.typedAt < TYPING_EVERY_MS) return;
    this.typedAt = Date.now();
    this.tell(true);
  }

  private tell(typing?: boolean): void {
    if (!this.told) return;
    this.sidecar
      .request("thermos/setPresence", { ...this.told, typing })
      .catch((error) => this.log.debug(`Could not report presence: ${messageOf(error)}`));
  }
}
