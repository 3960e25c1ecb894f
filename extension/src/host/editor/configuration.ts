// Reads the editor's `thermos.*` settings.
import { homedir } from "node:os";
import * as vscode from "vscode";
import type { ConfigureParams } from "../../protocol.generated";
import launchSettings from "../settings.json";

const PREFIX = "thermos.";
const KEEP_ALIVE = "thermos.cache.keepAlive";

/** Only what is explicitly set, so that defaults never hide the sidecar's own settings file. */
export function explicitSettings(extension: vscode.Extension<unknown>): ConfigureParams {
  const configuration = vscode.workspace.getConfiguration();
  const settings: ConfigureParams = { user: {}, workspace: {}, inspects: true, keepsSecrets: true };
  for (const name of Object.keys(extension.packageJSON.contributes.configuration.properties)) {
    if (name in launchSettings) continue;
    const key = name.slice(PREFIX.length);
    const values = configuration.inspect(name);
    if (values?.globalValue !== undefined) settings.user[key] = values.globalValue;
    if (values?.workspaceValue !== undefined) settings.workspace[key] = values.workspaceValue;
  }
  return settings;
}

/** These name executables, so a workspace's value is never read. */
export function launchSetting(name: keyof typeof launchSettings): string | undefined {
  const typed = vscode.workspace.getConfiguration().inspect<string>(name)?.globalValue ?? "";
  // No shell reads it, so nothing else would expand ~ or drop the quotes of Windows's Copy as Path.
  const bare = typed.trim().replace(/^"(.*)"$/, "$1");
  return bare.replace(/^~(?=[\\/])/, homedir) || undefined;
}

export function affectsLaunch(event: vscode.ConfigurationChangeEvent): boolean {
  return Object.keys(launchSettings).some((name) => event.affectsConfiguration(name));
}

export function keepAlive(): boolean {
  return vscode.workspace.getConfiguration().get(KEEP_ALIVE, true);
}

export async function setKeepAlive(enabled: boolean): Promise<void> {
  await vscode.workspace
    .getConfiguration()
    .update(KEEP_ALIVE, enabled, vscode.ConfigurationTarget.Global);
}
