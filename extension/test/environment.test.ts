import { homedir } from "node:os";
import * as path from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { outsideProject } from "../src/host/sidecar/environment";

const shop = path.join(homedir(), "shop");
const shims = path.join(homedir(), ".pyenv", "shims");
const system = path.resolve("/usr/bin");

function searched(entries: string[], workspaces: string[]) {
  vi.stubEnv("PATH", entries.join(path.delimiter));
  const env = Object.entries(outsideProject(workspaces));
  return env.find(([name]) => name.toUpperCase() === "PATH")?.[1]?.split(path.delimiter);
}

afterEach(() => {
  vi.unstubAllEnvs();
});

test("a project cannot supply the Python", () => {
  const own = [path.join(shop, ".venv", "bin"), path.join(shop, "..bin"), shop, ".", ""];
  expect(searched([...own, shims, system], [shop])).toEqual([shims, system]);
});

test("with the home folder or the root open, the user's own Pythons are still found", () => {
  expect(searched([shims, system], [homedir()])).toEqual([system, shims]);
  expect(searched([shims, system], [path.parse(shims).root])).toContain(shims);
});
