// The approval mode that the user last chose. It is not a setting, so no workspace can set it.
import * as vscode from "vscode";
import type { ApprovalMode, TaskState } from "../../protocol.generated";
import { APPROVAL_NOTES } from "../../shared/approvals";
import { confirmInPanel } from "../editor/notifications";
import type { Sidecar } from "../sidecar/sidecar";

const KEY = "approvals";

function confirmsAuto(): Promise<boolean> {
  const rest = "Deny rules, ask rules and hooks still apply. New tasks start in this mode too.";
  const detail = `${APPROVAL_NOTES.auto}\n\n${rest}`;
  return confirmInPanel("Approve everything automatically?", detail, "Use auto");
}

export class ApprovalChoice {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly memory: vscode.Memento,
  ) {}

  /** Absent until the user has chosen, which leaves new tasks to the sidecar's default. */
  get last(): ApprovalMode | undefined {
    return this.memory.get(KEY);
  }

  async choose(approvals: ApprovalMode, task?: TaskState): Promise<void> {
    if (approvals === "auto" && !(await confirmsAuto())) return;
    if (task) {
      await this.sidecar.request("thermos/setApprovals", { taskId: task.taskId, approvals });
    }
    // What is safe in the demo's scratch project says nothing about real work.
    if (!task?.simulated) await this.remember(approvals);
  }

  /** The first-run screen's default, which never replaces a choice. */
  async preselect(): Promise<void> {
    const { works } = await this.sidecar.request("thermos/checkSandbox", {});
    if (works && !this.last) await this.remember("sandboxed");
  }

  private async remember(approvals: ApprovalMode): Promise<void> {
    await this.memory.update(KEY, approvals);
    this.changed.fire();
  }
}
