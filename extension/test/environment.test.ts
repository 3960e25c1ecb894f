import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import * as path from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { outsideProject, prepareEnvironment } from "../src/host/sidecar/environment";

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

/** Shell scripts stand in for Pythons, each answering the probe and then the set-up. */
function withPythons(pythons: Record<string, { probe: string; setUp?: object }>) {
  const folder = mkdtempSync(path.join(tmpdir(), "pythons-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, { probe, setUp }] of Object.entries(pythons)) {
    const script = `if [ "$2" = -c ]; then ${probe}; else echo '${JSON.stringify(setUp)}'; fi`;
    writeFileSync(path.join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  vi.stubEnv("PATH", folder);
  const quiet = () => {};
  const places = { extension: folder, storage: folder, workspaces: [] };
  return prepareEnvironment({ ...places, log: quiet, progress: quiet });
}

const tooOld = { probe: "echo 'older than 3.11' >&2; exit 1" };
const runs = String.raw`echo "[\"$0\", \"$0\"]"`;
const onPosix = test.skipIf(process.platform === "win32");

onPosix("a Python that is too old, or too new for a dependency, is passed over", async () => {
  const environment = withPythons({
    python3: tooOld,
    python: { probe: runs, setUp: { error: "No wheel fits." } },
    "python3.12": { probe: runs, setUp: { python: "made by 3.12" } },
  });
  await expect(environment).resolves.toBe("made by 3.12");
});

onPosix("with no usable Python, one message says what to do", async () => {
  await expect(withPythons({ python3: tooOld })).rejects.toThrow("Install Python or uv");
});
