// What the user has open in the editor.
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import * as vscode from "vscode";
import type { EditorContext } from "../../protocol.generated";
import type { FilePlace, Folder } from "../../shared/messages";
import { holds } from "../sidecar/environment";
import { confirmInPanel, showError } from "./notifications";

export function allTabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

/** In a diff, the file is the side that can be edited. */
function fileOf(tab: vscode.Tab | undefined): vscode.Uri[] {
  const input = tab?.input as { uri?: vscode.Uri; modified?: vscode.Uri } | undefined;
  const uri = input?.modified ?? input?.uri;
  return uri?.scheme === "file" ? [uri] : [];
}

/** A multi-root workspace can also hold virtual folders, which the sidecar cannot reach. */
export function localFolders(): vscode.WorkspaceFolder[] {
  return (vscode.workspace.workspaceFolders ?? []).filter(({ uri }) => uri.scheme === "file");
}

function activeFile(): vscode.Uri | undefined {
  return fileOf(vscode.window.tabGroups.activeTabGroup.activeTab)[0];
}

export function editorContext(): EditorContext {
  const open = allTabs().flatMap(fileOf);
  const roots = localFolders();
  return {
    activeFile: activeFile()?.fsPath,
    openFiles: [...new Set(open.map((uri) => uri.fsPath))],
    folders: roots.length > 1 ? roots.map(({ uri }) => uri.fsPath) : undefined,
  };
}

export function folders(): Folder[] {
  return localFolders().map(({ name, uri }) => ({ name, uri: uri.toString() }));
}

/** The sidecar names a folder by its real path, and the editor by the one that was opened. */
export function pathIfNotOpen(workspace: string): string | undefined {
  const { fsPath } = vscode.Uri.parse(workspace);
  const isSame = ({ uri }: vscode.WorkspaceFolder) => {
    try {
      return (
        uri.fsPath === fsPath || realpathSync.native(uri.fsPath) === realpathSync.native(fsPath)
      );
    } catch {
      return false; // One of them is gone.
    }
  };
  return localFolders().some(isSame) ? undefined : fsPath;
}

/** The URI of the folder that holds the active file, or else of the first folder. */
export function activeWorkspace(): string | undefined {
  const file = activeFile();
  const folder = file && vscode.workspace.getWorkspaceFolder(file);
  return (folder ?? localFolders()[0])?.uri.toString();
}

export async function openFile({ path, line }: FilePlace): Promise<void> {
  const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(path), { selection });
}

/** Models often leave out a file's folders, so what is not there is searched for. */
export async function openPlace({ path, line }: FilePlace, workspace = ""): Promise<void> {
  const root = vscode.Uri.parse(workspace).fsPath;
  const file = resolve(root, path);
  // A link's label can hide its path, and merely looking for /net/host/a.py contacts that host.
  const isAllowed =
    [root, ...localFolders().map(({ uri }) => uri.fsPath)].some((each) => holds(each, file)) ||
    (await confirmInPanel("Open a file outside the workspace?", file, "Open"));
  if (!isAllowed) return;
  if (existsSync(file)) return openFile({ path: file, line });
  // With one of these in front, Quick Open would list commands or symbols.
  const name = path.replace(/^[>@#:%?]+/, "");
  await vscode.commands.executeCommand(
    "workbench.action.quickOpen",
    line ? `${name}:${line}` : name,
  );
}

/** A custom editor, such as a diagram's, has a tab but no document. A document may have no tab. */
export function unsavedFiles(): string[] {
  const { textDocuments, notebookDocuments } = vscode.workspace;
  const documents = [...textDocuments, ...notebookDocuments].filter(({ isDirty }) => isDirty);
  const tabs = allTabs().filter(({ isDirty }) => isDirty);
  const all = [...documents.map(({ uri }) => uri), ...tabs.flatMap(fileOf)];
  return [...new Set(all.filter(({ scheme }) => scheme === "file").map(({ fsPath }) => fsPath))];
}

/** Lists a folder outside the workspace, which the Explorer cannot show, to open or delete from. */
export async function pickFileIn(folder: string): Promise<void> {
  const buttons = [{ iconPath: new vscode.ThemeIcon("trash"), tooltip: "Delete" }];
  const root = vscode.Uri.file(folder);
  const entries = await vscode.workspace.fs.readDirectory(root);
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { uri: vscode.Uri }>();
  picker.title = folder;
  picker.items = entries.map(([label]) => ({
    label,
    buttons,
    uri: vscode.Uri.joinPath(root, label),
  }));
  picker.onDidAccept(() => {
    for (const { uri } of picker.selectedItems)
      vscode.window.showTextDocument(uri).then(undefined, showError);
  });
  picker.onDidTriggerItemButton(async ({ item: { label, uri } }) => {
    const sure = await vscode.window.showWarningMessage(
      `Delete ${label}?`,
      { modal: true },
      "Delete",
    );
    picker.hide();
    if (sure) await vscode.workspace.fs.delete(uri).then(undefined, showError);
  });
  picker.onDidHide(() => picker.dispose());
  picker.show();
}
