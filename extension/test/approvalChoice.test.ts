import { beforeEach, expect, test, vi } from "vitest";
import { ApprovalChoice } from "../src/host/tasks/approvalChoice";
import { task } from "./host";
import { window } from "./vscode";

function open(works = true) {
  const memory = new Map();
  const request = vi.fn(async () => ({ works }));
  const memento = { get: memory.get.bind(memory), update: memory.set.bind(memory) };
  return { request, choice: new ApprovalChoice({ request } as never, memento as never) };
}

beforeEach(() => {
  vi.clearAllMocks();
});

test("auto binds, and is remembered, only once the user has confirmed it", async () => {
  const { request, choice } = open();
  await choice.choose("auto", task());
  expect(window.showWarningMessage.mock.lastCall?.[1].detail).toContain("no sandbox");
  expect([request.mock.calls, choice.last]).toEqual([[], undefined]);
  window.showWarningMessage.mockResolvedValueOnce("Use auto");
  await choice.choose("auto", task());
  expect(request).toHaveBeenCalledWith("thermos/setApprovals", { taskId: "t", approvals: "auto" });
  expect(choice.last).toBe("auto");
});

test("a choice in the demo, or one that failed, is not remembered", async () => {
  const { request, choice } = open();
  await choice.choose("sandboxed", task({ simulated: true }));
  request.mockRejectedValueOnce(new Error("It is not open."));
  await expect(choice.choose("sandboxed", task())).rejects.toThrow("not open");
  expect(choice.last).toBeUndefined();
});

test.each([
  [true, "sandboxed"],
  [false, undefined],
])("where the self-test gives %s, the first run preselects %s", async (works, mode) => {
  const { choice } = open(works);
  await choice.preselect();
  expect(choice.last).toBe(mode);
});

test("a choice made during the self-test stands", async () => {
  const { choice } = open();
  await Promise.all([choice.preselect(), choice.choose("ask")]);
  expect(choice.last).toBe("ask");
});
