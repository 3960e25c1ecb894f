// Shows an edit in the editor's own diff view.
import * as path from "node:path";
import { applyPatch, parsePatch, reversePatch } from "diff";
import * as vscode from "vscode";
import type { FileEdit } from "../protocol.generated";

const SCHEME = "thermos-diff";

async function currentText(file: vscode.Uri): Promise<string> {
  try {
    return (await vscode.workspace.openTextDocument(file)).getText().replaceAll("\r\n", "\n");
  } catch {
    return ""; // The edit creates the file.
  }
}

/** The file on the other side of the edit, or false if the diff no longer fits. */
function otherSide(text: string, diff: string, applied: boolean): string | false {
  try {
    const [patch] = parsePatch(diff.replaceAll("\r\n", "\n"));
    if (!patch?.hunks.length) return false;
    return applyPatch(text, applied ? reversePatch(patch) : patch);
  } catch {
    return false; // A long diff may have been cut short.
  }
}

export class Diffs implements vscode.Disposable {
  private readonly texts = new Map<string, string>();
  private opened = 0;
  private readonly subscriptions = vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => this.texts.get(uri.toString()),
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => this.texts.delete(uri.toString())),
  );

  async open(workspace: string, edit: FileEdit, applied: boolean): Promise<void> {
    const file = path.resolve(vscode.Uri.parse(workspace).fsPath, edit.path);
    const name = path.basename(file);
    const text = await currentText(vscode.Uri.file(file));
    const other = otherSide(text, edit.diff, applied);
    if (other === false) {
      await vscode.window.showTextDocument(this.document(`${name}.diff`, edit.diff));
      return;
    }
    const sides = (applied ? [other, text] : [text, other]).map((each) =>
      this.document(name, each),
    );
    const title = `${name} (${applied ? "edited" : "proposed"} by Thermos)`;
    await vscode.commands.executeCommand("vscode.diff", ...sides, title);
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private document(name: string, text: string): vscode.Uri {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query: `${++this.opened}` });
    this.texts.set(uri.toString(), text);
    return uri;
  }
}
