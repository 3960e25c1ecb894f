// What the user has open in the editor.
import * as vscode from "vscode";
import type { EditorContext } from "../protocol.generated";

function fileOf(tab: vscode.Tab | undefined): vscode.Uri[] {
  const input = tab?.input;
  return input instanceof vscode.TabInputText && input.uri.scheme === "file" ? [input.uri] : [];
}

function activeFile(): vscode.Uri | undefined {
  return fileOf(vscode.window.tabGroups.activeTabGroup.activeTab)[0];
}

export function editorContext(): EditorContext {
  const open = vscode.window.tabGroups.all.flatMap((group) => group.tabs).flatMap(fileOf);
  return {
    activeFile: activeFile()?.fsPath,
    openFiles: [...new Set(open.map((uri) => uri.fsPath))],
  };
}

/** The URI of the folder that holds the active file, or else of the first folder. */
export function activeWorkspace(): string | undefined {
  const file = activeFile();
  const folder = file && vscode.workspace.getWorkspaceFolder(file);
  return (folder ?? vscode.workspace.workspaceFolders?.[0])?.uri.toString();
}

export async function openFile({ path, line }: { path: string; line?: number }): Promise<void> {
  const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  await vscode.window.showTextDocument(vscode.Uri.file(path), { selection });
}
