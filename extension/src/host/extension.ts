// The extension's entry point.
import type * as vscode from "vscode";
import { registerCommands } from "./commands";
import { Host } from "./host";

let host: Host | undefined;

export function activate(context: vscode.ExtensionContext): void {
  host = new Host(context);
  context.subscriptions.push(...registerCommands(host));
  void host.sidecar.restart("the extension was activated");
}

export async function deactivate(): Promise<void> {
  await host?.sidecar.close();
}
