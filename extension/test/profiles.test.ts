import { expect, test } from "vitest";
import { Profiles } from "../src/host/profiles";
import { window } from "./vscode";

/** A window on some machine, whose one Profile is called main. */
function machine(baseUrl: string, secrets: Map<string, string>) {
  const profile = { name: "main", api: "openai-chat", model: "model", needsKey: true, baseUrl };
  const sidecar = {
    keys: {},
    async request(method: string, { keys }: { keys: object }) {
      if (method === "thermos/setKeys") sidecar.keys = keys;
      return { profiles: [profile] };
    },
  };
  const storage = { get: secrets.get.bind(secrets), store: secrets.set.bind(secrets) };
  return { sidecar, profiles: new Profiles(sidecar as never, storage as never) };
}

test("a key goes only to the address for which it was entered", async () => {
  const secrets = new Map();
  const local = machine("https://one.example", secrets);
  const remote = machine("https://two.example", secrets);
  window.showInputBox.mockResolvedValueOnce("first").mockResolvedValueOnce("second");
  await local.profiles.setKey("main");
  await remote.profiles.sendKeys();
  expect([remote.sidecar.keys, remote.profiles.storedKeys]).toEqual([{}, []]);

  await remote.profiles.setKey("main");
  expect(remote.sidecar.keys).toEqual({ main: "second" });
  await remote.profiles.removeKey("main");
  await local.profiles.sendKeys();
  expect([local.sidecar.keys, remote.sidecar.keys]).toEqual([{ main: "first" }, {}]);
});
