import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { expect, test, vi } from "vitest";
import { launchSetting } from "../src/host/editor/configuration";
import {
  activeWorkspace,
  editorContext,
  folders,
  openPlace,
  unsavedFiles,
} from "../src/host/editor/editor";
import { commands, uri, userSettings, window, workspace } from "./vscode";

vi.mock("node:fs", () => {
  const fs = { existsSync: vi.fn(), realpathSync: (path: string) => path };
  return { ...fs, default: fs };
});

test("a virtual folder is never offered to the sidecar", () => {
  const roots = ["memfs:///notes", "file:///shop"];
  workspace.workspaceFolders = roots.map((root) => ({ name: "root", uri: uri(root) }));
  expect(folders()).toEqual([{ name: "root", uri: "file:///shop" }]);
  expect([activeWorkspace(), editorContext().folders]).toEqual(["file:///shop", undefined]);
});

test("a file in a diff or a notebook counts as open, and a proposed edit does not", () => {
  const activeTab = { input: { original: uri("git:///a.py"), modified: uri("file:///a.py") } };
  const others = [{ uri: uri("file:///b.ipynb") }, { modified: uri("thermos-proposed:///c") }, {}];
  const tabs = [activeTab, ...others.map((input) => ({ input }))];
  window.tabGroups = { activeTabGroup: { activeTab }, all: [{ tabs }] };
  expect(editorContext()).toEqual({ activeFile: "/a.py", openFiles: ["/a.py", "/b.ipynb"] });
});

test("a custom editor's changes are unsaved too", () => {
  const tabOf = (file: string, isDirty: boolean) => ({ input: { uri: uri(file) }, isDirty });
  window.tabGroups.all = [
    { tabs: [tabOf("file:///a.drawio", true), tabOf("file:///b.py", false)] },
  ];
  workspace.textDocuments = ["file:///c.py", "untitled:1"].map((x) => ({
    uri: uri(x),
    isDirty: true,
  }));
  expect(unsavedFiles()).toEqual(["/c.py", "/a.drawio"]);
});

test.each(["/net/host/a.py", "//host/share/a.py", "../shop2/a.py"])(
  "%s, which is outside the task's folder, is not touched until the user agrees",
  async (path) => {
    const exists = vi.mocked(existsSync).mockReset().mockReturnValue(true);
    await openPlace({ path }, "file:///shop");
    expect(exists).not.toHaveBeenCalled();
    expect(commands.executeCommand).toHaveBeenLastCalledWith("thermos.panel.focus");
    window.showWarningMessage.mockResolvedValueOnce("Open");
    await openPlace({ path }, "file:///shop");
    expect(commands.executeCommand.mock.lastCall?.[0]).toBe("vscode.open");
  },
);

test.each([
  ["@types/a.ts", "types/a.ts:3"],
  [">Delete", "Delete:3"],
])("the missing %s is searched for among files, not symbols or commands", async (path, typed) => {
  vi.mocked(existsSync).mockReturnValue(false);
  await openPlace({ path, line: 3 }, "file:///shop");
  expect(commands.executeCommand).toHaveBeenLastCalledWith("workbench.action.quickOpen", typed);
});

test.each([
  ["~/bin/thermos ", `${homedir()}/bin/thermos`],
  ['"C:\\Program Files\\thermos.exe"', "C:\\Program Files\\thermos.exe"],
  [" ", undefined],
])("the path %j is read as a shell would", (typed, meant) => {
  userSettings["thermos.sidecarPath"] = typed;
  expect(launchSetting("thermos.sidecarPath")).toBe(meant);
});
