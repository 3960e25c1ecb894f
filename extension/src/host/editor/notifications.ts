// The editor's notifications, which would turn Markdown links into live ones, commands included.
import * as vscode from "vscode";
import { messageOf } from "../../shared/messages";
import { PANEL_ID } from "../panel";

const inert = (text: string) => text.replaceAll("](", "] (");

export function inform(text: string, action: string): Thenable<string | undefined> {
  return vscode.window.showInformationMessage(inert(text), action);
}

/** A dialog gives the focus back to the webview's outer frame, where keys reach nothing. */
export async function confirmInPanel(question: string, detail: string, action: string) {
  const answer = await vscode.window.showWarningMessage(question, { modal: true, detail }, action);
  await vscode.commands.executeCommand(`${PANEL_ID}.focus`);
  return Boolean(answer);
}

export function warn(text: string): void {
  void vscode.window.showWarningMessage(inert(text));
}

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(inert(messageOf(error)));
}
