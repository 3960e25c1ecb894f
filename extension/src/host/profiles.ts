// The Profile catalog, and the API keys that go from SecretStorage to the sidecar.
import * as vscode from "vscode";
import type { ProfileCatalog, ProfileInfo } from "../protocol.generated";
import type { Sidecar } from "./sidecar/sidecar";

const SECRET = "apiKeys";

function askForKey(profile: { name: string; baseUrl?: string }): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title: `API key for ${profile.name}`,
    prompt: `Kept in the editor's secret storage and sent only to ${profile.baseUrl ?? "the provider"}.`,
    password: true,
    ignoreFocusOut: true,
    validateInput: (key) =>
      /^[!-~]+$/.test(key.trim()) ? undefined : "A key is one run of ASCII characters.",
  });
}

export class Profiles {
  catalog?: ProfileCatalog;
  /** The Profiles that have a key in secret storage. */
  storedKeys: string[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly secrets: vscode.SecretStorage,
  ) {}

  async list(): Promise<void> {
    this.catalog = await this.sidecar.request("thermos/listProfiles", {});
    this.changed.fire();
  }

  async sendKeys(): Promise<void> {
    const keys = await this.keys();
    this.storedKeys = Object.keys(keys);
    await this.sidecar.request("thermos/setKeys", { keys });
    await this.list();
  }

  /** False if the user backed out, in which case nothing is saved. */
  async save({ name, api, model, baseUrl, needsKey }: ProfileInfo): Promise<boolean> {
    const key = needsKey ? await askForKey({ name, baseUrl }) : undefined;
    if (needsKey && !key) return false;
    await this.sidecar.request("thermos/saveProfile", { name, api, model, baseUrl });
    await (key ? this.store(name, key) : this.list());
    return true;
  }

  async setKey(name: string): Promise<void> {
    const profile = this.catalog?.profiles.find((each) => each.name === name);
    const key = await askForKey(profile ?? { name });
    if (key) await this.store(name, key);
  }

  removeKey(name: string): Promise<void> {
    return this.store(name, undefined);
  }

  async pickKeyToChange(): Promise<void> {
    const choices = [
      ...(this.catalog?.profiles ?? []).map(({ name, model }) => ({
        label: `Set the key for ${name}`,
        description: model,
        run: () => this.setKey(name),
      })),
      ...Object.keys(await this.keys()).map((name) => ({
        label: `Remove the key for ${name}`,
        run: () => this.removeKey(name),
      })),
    ];
    if (choices.length === 0) await vscode.commands.executeCommand("thermos.showProfiles");
    else await (await vscode.window.showQuickPick(choices, { title: "API keys" }))?.run();
  }

  private async keys(): Promise<Record<string, string>> {
    return JSON.parse((await this.secrets.get(SECRET)) ?? "{}");
  }

  private async store(name: string, key: string | undefined): Promise<void> {
    await this.secrets.store(
      SECRET,
      JSON.stringify({ ...(await this.keys()), [name]: key?.trim() }),
    );
    await this.sendKeys();
  }
}
