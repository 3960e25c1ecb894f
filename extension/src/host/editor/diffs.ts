// Shows a proposed edit, or what a turn did to a file, in the editor's own diff view.
import * as path from "node:path";
import * as vscode from "vscode";
import type { DiffTarget } from "../../shared/messages";
import type { Sidecar } from "../sidecar/sidecar";
import { allTabs } from "./editor";

// The manifest puts Allow and Reject on editors of the first scheme.
const PROPOSED = "thermos-proposed";
const CHANGED = "thermos-changed";

type Side = "before" | "after";

/** The address says everything about its text, so nothing is kept here. */
function addressOf(target: DiffTarget, side: Side): vscode.Uri {
  const { taskId, itemId, path: file, proposed } = target;
  return vscode.Uri.from({
    scheme: proposed ? PROPOSED : CHANGED,
    path: `/${path.basename(file)}`,
    query: JSON.stringify({ taskId, itemId, path: file, proposed, side }),
  });
}

export function targetOf(address: vscode.Uri): DiffTarget & { side: Side } {
  return JSON.parse(address.query);
}

export function proposalIn(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  const input = tab?.input;
  const isProposal = input instanceof vscode.TabInputTextDiff && input.modified.scheme === PROPOSED;
  return isProposal ? input.modified : undefined;
}

export function provideVersions(sidecar: Sidecar): vscode.Disposable[] {
  const provideTextDocumentContent = async (address: vscode.Uri) => {
    const { taskId, itemId, path, side } = targetOf(address);
    await sidecar.ready();
    return (await sidecar.request("thermos/getVersions", { taskId, itemId, path }))[side] ?? "";
  };
  return [PROPOSED, CHANGED].map((scheme) =>
    vscode.workspace.registerTextDocumentContentProvider(scheme, { provideTextDocumentContent }),
  );
}

export async function openDiff(target: DiffTarget, preserveFocus = false): Promise<void> {
  const { path: file, proposed } = target;
  await vscode.commands.executeCommand(
    "vscode.diff",
    addressOf(target, "before"),
    addressOf(target, "after"),
    `${path.basename(file)} (${proposed ? "proposed by Thermos" : "changed in this turn"})`,
    { preserveFocus, preview: !proposed },
  );
}

export async function closeProposalsExcept(approvalIds: string[]): Promise<void> {
  const answered = allTabs().filter((tab) => {
    const address = proposalIn(tab);
    return address && !approvalIds.includes(targetOf(address).itemId);
  });
  if (answered.length > 0) await vscode.window.tabGroups.close(answered, true);
}
