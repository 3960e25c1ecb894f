// The extension's entry point.
import * as vscode from "vscode";
import { actionsOf } from "./actions";
import { Calls } from "./calls";
import { registerCommands } from "./commands";
import { display } from "./display";
import { provideVersions } from "./editor/diffs";
import { Host } from "./host";
import { PANEL_ID } from "./panel";
import { sync } from "./sync";
import { followWalkthrough } from "./walkthrough";

let host: Host | undefined;

export function activate(context: vscode.ExtensionContext): void {
  host = new Host(context);
  const { sidecar, panel, task } = host;
  const calls = new Calls(sidecar, actionsOf(host));
  const resolveWebviewView = (view: vscode.WebviewView) => {
    sidecar.startIfNeeded("the panel was opened");
    panel.attach(view, ({ method, params }) => calls.handle(method, params));
  };
  context.subscriptions.push(
    ...sync(host, context),
    ...display(host),
    ...followWalkthrough(host),
    ...provideVersions(sidecar),
    ...registerCommands(host, calls),
    vscode.window.registerWebviewViewProvider(
      PANEL_ID,
      { resolveWebviewView },
      { webviewOptions: { retainContextWhenHidden: true } },
    ),
  );
  // Every window activates the extension, for the status bar. Most of them need no sidecar.
  if (task.opening) sidecar.startIfNeeded("this window has a task");
}

export async function deactivate(): Promise<void> {
  await host?.sidecar.close();
}
