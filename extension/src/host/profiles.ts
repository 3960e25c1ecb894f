// The Profile catalog, and the API keys that go from SecretStorage to the sidecar.
import * as vscode from "vscode";
import type { ProfileCatalog, ProfileInfo } from "../protocol.generated";
import type { Sidecar } from "./sidecar/sidecar";

const SECRET = "apiKeys.v1";

/** One secret storage serves every remote machine, and each has Profiles of its own. */
interface Owner {
  name: string;
  address: string;
}

type StoredKey = Owner & { key: string };

function ownerOf({ name, api, baseUrl }: ProfileInfo): Owner {
  return { name, address: baseUrl ?? api };
}

function same(one: Owner, other: Owner): boolean {
  return one.name === other.name && one.address === other.address;
}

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

  /** A key goes only to a Profile that still has the address for which it was entered. */
  async sendKeys(): Promise<void> {
    const owners = (await this.list()).profiles.map(ownerOf);
    const fitting = (await this.keys()).filter((key) => owners.some((each) => same(each, key)));
    const keys = Object.fromEntries(fitting.map(({ name, key }) => [name, key]));
    await this.sidecar.request("thermos/setKeys", { keys });
    this.storedKeys = Object.keys(keys);
    this.catalog = await this.list();
    this.changed.fire();
  }

  /** False if the user backed out, in which case nothing is saved. */
  async save({ name, api, model, baseUrl, needsKey }: ProfileInfo): Promise<boolean> {
    const key = needsKey ? await askForKey({ name, baseUrl }) : undefined;
    if (needsKey && !key) return false;
    await this.sidecar.request("thermos/saveProfile", { name, api, model, baseUrl });
    await (key ? this.store(ownerOf(await this.named(name)), key) : this.sendKeys());
    return true;
  }

  async setKey(name: string): Promise<void> {
    const profile = await this.named(name);
    const key = await askForKey(profile);
    if (key) await this.store(ownerOf(profile), key);
  }

  async removeKey(name: string): Promise<void> {
    await this.store(ownerOf(await this.named(name)), undefined);
  }

  async pickKeyToChange(): Promise<void> {
    const choices = [
      ...(this.catalog?.profiles ?? []).map(({ name, model }) => ({
        label: `Set the key for ${name}`,
        description: model,
        run: () => this.setKey(name),
      })),
      ...(await this.keys()).map(({ name, address }) => ({
        label: `Remove the key for ${name}`,
        description: address,
        run: () => this.store({ name, address }, undefined),
      })),
    ];
    if (choices.length === 0) await vscode.commands.executeCommand("thermos.showProfiles");
    else await (await vscode.window.showQuickPick(choices, { title: "API keys" }))?.run();
  }

  private list(): Promise<ProfileCatalog> {
    return this.sidecar.request("thermos/listProfiles", {});
  }

  private async named(name: string): Promise<ProfileInfo> {
    const profile = (await this.list()).profiles.find((each) => each.name === name);
    if (!profile) throw new Error(`There is no Profile named ${name}.`);
    return profile;
  }

  private async keys(): Promise<StoredKey[]> {
    return JSON.parse((await this.secrets.get(SECRET)) ?? "[]");
  }

  private async store(owner: Owner, key: string | undefined): Promise<void> {
    const keys = (await this.keys()).filter((each) => !same(each, owner));
    if (key) keys.push({ ...owner, key: key.trim() });
    await this.secrets.store(SECRET, JSON.stringify(keys));
    await this.sendKeys();
  }
}
