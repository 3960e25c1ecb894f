// Keeps the edit that awaits approval open in the diff editor, and answers it from there.
import * as vscode from "vscode";
import type { TaskState } from "../../protocol.generated";
import { DOUBLE_CLICK_MS, messageOf } from "../../shared/messages";
import type { Sidecar } from "../sidecar/sidecar";
import { closeProposalsExcept, openDiff, proposalIn, targetOf } from "./diffs";

/** Opens and closes proposed edits as approvals come and go. */
export class Reviews {
  private task?: TaskState;
  /** Each is opened once, so that a diff which the user closes stays closed. */
  private openedId?: string;
  private allowedAt = 0;
  private latest: Promise<void> = Promise.resolve();

  constructor(
    private readonly sidecar: Sidecar,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  follow(task: TaskState | undefined): void {
    this.task = task;
    this.latest = this.latest
      .then(() => this.arrange())
      .catch((error) => this.log.warn(`Could not show an edit: ${messageOf(error)}`));
  }

  /** The editor's title gives the address; the palette means the active editor. */
  async answer(decision: "allow" | "deny", given?: vscode.Uri): Promise<void> {
    const address = given ?? proposalIn(vscode.window.tabGroups.activeTabGroup.activeTab);
    if (!address) return;
    const { taskId, itemId: approvalId, path } = targetOf(address);
    if (decision === "allow") {
      // The next edit opens in the same place, where the rest of a double-click would land on it.
      const pause = Date.now() - this.allowedAt;
      this.allowedAt = Date.now();
      if (pause < DOUBLE_CLICK_MS) return;
    }
    let feedback: string | undefined;
    if (decision === "deny") {
      feedback = await vscode.window.showInputBox({
        title: `Reject the edit to ${path}`,
        prompt: "Tell the model why, or leave this empty.",
        ignoreFocusOut: true,
      });
      if (feedback === undefined) return;
    }
    const answer = { taskId, approvalId, decision, feedback: feedback?.trim() || undefined };
    await this.sidecar.request("thermos/answer", answer);
  }

  private async arrange(): Promise<void> {
    await closeProposalsExcept(this.task?.pending.map(({ id }) => id) ?? []);
    const taskId = this.task?.taskId;
    const first = this.task?.pending.find(({ edit }) => edit);
    if (first?.id === this.openedId) return;
    this.openedId = first?.id;
    if (taskId && first?.edit) {
      await openDiff({ taskId, itemId: first.id, path: first.edit.path, proposed: true }, true);
    }
  }
}
