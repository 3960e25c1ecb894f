// Tells the sidecar what only the editor knows: unsaved buffers and diagnostics.
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Diagnostic, Inspection, InspectParams } from "../../protocol.generated";
import { allTabs, unsavedFiles } from "./editor";

const PATIENCE_MS = 1500;
const SILENT_LANGUAGE_MS = 250;
/** Servers often report in bursts: syntax first, then types. */
const BURST_MS = 100;

function diagnostics(only: vscode.Uri | undefined): Diagnostic[] {
  const { getDiagnostics } = vscode.languages;
  const found = only ? [[only, getDiagnostics(only)] as const] : getDiagnostics();
  return found.flatMap(([uri, all]) =>
    all
      .filter(
        ({ severity }) => uri.scheme === "file" && severity <= vscode.DiagnosticSeverity.Warning,
      )
      .map(({ range, message, severity }) => ({
        path: uri.fsPath,
        line: range.start.line + 1,
        message,
        isError: severity === vscode.DiagnosticSeverity.Error,
      })),
  );
}

function tabOf(file: vscode.Uri): vscode.Tab | undefined {
  return allTabs().find(
    ({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === file.toString(),
  );
}

async function nextReport(file: vscode.Uri, patience: number): Promise<void> {
  let listener: vscode.Disposable | undefined;
  const reported = new Promise((resolve) => {
    listener = vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      if (uris.some((uri) => uri.toString() === file.toString())) resolve(sleep(BURST_MS));
    });
  });
  await Promise.race([reported, sleep(patience)]);
  listener?.dispose();
}

/** Answers the sidecar's questions about a file that it is going to edit, or just has. */
export class Inspector implements vscode.Disposable {
  private readonly reportingLanguages = new Set<string>();
  private borrowed?: vscode.Uri;
  private readonly subscription = vscode.languages.onDidChangeDiagnostics(({ uris }) => {
    const changed = new Set(uris.map(String));
    for (const { uri, languageId } of vscode.workspace.textDocuments) {
      if (changed.has(uri.toString())) this.reportingLanguages.add(languageId);
    }
  });

  async inspect({ path, settle }: InspectParams): Promise<Inspection> {
    const file = path ? vscode.Uri.file(path) : undefined;
    if (file) await this.haveChecked(file, settle);
    return { unsaved: unsavedFiles(), diagnostics: diagnostics(file) };
  }

  dispose(): void {
    this.subscription.dispose();
  }

  private async haveChecked(file: vscode.Uri, settle: boolean | undefined): Promise<void> {
    const isNew = !tabOf(file);
    let document: vscode.TextDocument;
    try {
      document = await vscode.workspace.openTextDocument(file);
    } catch {
      return; // It does not exist yet, or is not text.
    }
    if (!isNew && !settle) return;
    const reports = this.reportingLanguages.has(document.languageId);
    const reported = nextReport(file, reports ? PATIENCE_MS : SILENT_LANGUAGE_MS);
    if (isNew) await this.borrowTab(file);
    await reported;
  }

  /** Many servers, JSON's and TypeScript's among them, check only files that have a tab. */
  private async borrowTab(file: vscode.Uri): Promise<void> {
    const last = this.borrowed && tabOf(this.borrowed);
    this.borrowed = file;
    const inUse = last?.isActive || last?.isDirty || last?.isPinned;
    if (last && !inUse) await vscode.window.tabGroups.close(last, true);
    const behind = { background: true, preserveFocus: true, preview: false };
    await vscode.commands.executeCommand("vscode.open", file, behind);
  }
}
