// The editor's notifications, which would turn Markdown links into live ones, commands included.
import * as vscode from "vscode";
import { messageOf } from "../shared/messages";

const inert = (text: string) => text.replaceAll("](", "] (");

export function inform(text: string, action: string): Thenable<string | undefined> {
  return vscode.window.showInformationMessage(inert(text), action);
}

export function warn(text: string): void {
  void vscode.window.showWarningMessage(inert(text));
}

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(inert(messageOf(error)));
}
