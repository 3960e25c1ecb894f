// Puts the editor's selection into words for the composer.
import * as path from "node:path";
import * as vscode from "vscode";

function nameIn(workspace: string | undefined, file: vscode.Uri): string {
  const relative = workspace && path.relative(vscode.Uri.parse(workspace).fsPath, file.fsPath);
  const inside = relative && !relative.startsWith("..");
  return (inside ? relative : file.fsPath).replaceAll(path.sep, "/");
}

export function selectionText(workspace: string | undefined): string {
  const editor = vscode.window.activeTextEditor;
  if (!editor) throw new Error("Open a file first, and select what to add.");
  const { document, selection } = editor;
  const { start, end, isEmpty } = selection;
  const last = end.character === 0 && end.line > start.line ? end.line : end.line + 1;
  const lines = isEmpty ? "" : `:${start.line + 1}-${last}`;
  if (document.uri.scheme === "file" && !document.isDirty) {
    const name = nameIn(workspace, document.uri);
    return `@${/[\s:,;]/.test(name) ? `"${name}"` : name}${lines} `;
  }
  // A mention is read from disk, where this text is not.
  const text = document.getText(isEmpty ? undefined : selection);
  const fence = `\`\`\`${text.match(/`{3,}/g)?.sort().at(-1) ?? ""}`;
  const name = path.basename(document.fileName);
  return `From ${name}${lines}, as in my editor:\n${fence}${document.languageId}\n${text}\n${fence}\n`;
}
