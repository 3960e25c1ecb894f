import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import * as path from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { outsideProject, prepareEnvironment, type Setup } from "../src/host/sidecar/environment";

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
function withPythons(
  pythons: Record<string, { probe: string; setUp?: object }>,
  { install, ...setup }: Partial<Setup> & { install?: string } = {},
) {
  const folder = mkdtempSync(path.join(tmpdir(), "pythons-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, { probe, setUp }] of Object.entries(pythons)) {
    const script = `if [ "$2" = -c ]; then ${probe}; else echo '${JSON.stringify(setUp)}'; fi`;
    writeFileSync(path.join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  if (install) {
    // The bundled uv finds the stand-in named "downloaded" once `install` has succeeded.
    const find = `[ -e done ] && echo "${folder}/downloaded"`;
    const script = `if [ "$2" = find ]; then ${find}; else ${install} && : > done; fi`;
    const bundle = path.join(folder, "dist", "sidecar", "uv");
    mkdirSync(bundle, { recursive: true });
    writeFileSync(path.join(bundle, "uv"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  vi.stubEnv("PATH", folder);
  const quiet = () => {};
  const places = { extension: folder, storage: folder, workspaces: [] };
  return prepareEnvironment({ ...places, log: quiet, progress: quiet, ...setup });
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
  await expect(withPythons({ python3: tooOld })).rejects.toThrow("install Python or uv");
});

const downloaded = { probe: runs, setUp: { python: "made by the download" } };
const unfit = { probe: runs, setUp: { error: "No wheel fits." } };

onPosix("Python is downloaded only when no other will do", async () => {
  const install = "true";
  const own = { probe: `echo A wrapper speaks; ${runs}`, setUp: { python: "made by mine" } };
  expect(await withPythons({ python: own, downloaded }, { install })).toBe("made by mine");
  expect(await withPythons({ python: unfit, downloaded }, { install })).toMatch("the download");
  await expect(
    withPythons({ python: unfit, downloaded }, { install, wheelFolder: "wheels" }),
  ).rejects.toThrow("No wheel fits.");
});

onPosix("a failed download gives its root cause, unless a Python failed before it", async () => {
  const install = String.raw`printf 'error: No\n  cause: dns error\n\nhint: Hm\n' >&2; false`;
  await expect(withPythons({}, { install })).rejects.toThrow("downloaded: dns error. Check your");
  await expect(withPythons({ python: unfit }, { install })).rejects.toThrow("No wheel fits.");
});

onPosix("the editor's proxy is used unless the environment names one", async () => {
  const setup = { install: 'echo "error: via $HTTPS_PROXY" >&2; false', proxy: "http://editor" };
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, "");
  await expect(withPythons({}, setup)).rejects.toThrow("via http://editor.");
  vi.stubEnv("HTTPS_PROXY", "http://shell");
  await expect(withPythons({}, setup)).rejects.toThrow("via http://shell.");
});

onPosix("a download that is no longer wanted is ended", async () => {
  const wanted = new AbortController();
  const progress = () => void setTimeout(() => wanted.abort(), 50);
  const setup = { install: "exec /bin/sleep 600", signal: wanted.signal, progress };
  await expect(withPythons({}, setup)).rejects.toThrow("aborted");
});
