import { afterEach, expect, test, vi } from "vitest";
import { Presence } from "../src/host/editor/presence";
import { task } from "./host";
import { window } from "./vscode";

function watch() {
  window.state.focused = true;
  const sidecar = { status: { kind: "ready" }, request: vi.fn(async (..._: unknown[]) => {}) };
  const [current, log] = [{ state: task() }, { debug: vi.fn() }];
  const presence = new Presence(sidecar as never, current, log as never);
  const told = () => sidecar.request.mock.calls.map(([, params]) => params);
  presence.update();
  return { sidecar, current, log, presence, told };
}

afterEach(() => {
  vi.useRealTimers();
});

test("a change of focus, another task and a new sidecar are each reported once", () => {
  const { sidecar, current, presence, told } = watch();
  const changes = [
    () => Object.assign(window.state, { focused: false }),
    () => Object.assign(current, { state: task({ taskId: "u" }) }),
    () => Object.assign(sidecar.status, { kind: "starting" }),
    () => Object.assign(sidecar.status, { kind: "ready" }),
  ];
  for (const change of changes) {
    change();
    presence.update();
    presence.update();
  }
  expect(told()).toEqual([
    { taskId: "t", focused: true },
    { taskId: "t", focused: false },
    { taskId: "u", focused: false },
    { taskId: "u", focused: false },
  ]);
});

test("typing is reported once in 30 seconds, and at once in another task", () => {
  vi.useFakeTimers();
  const { current, presence, told } = watch();
  for (let second = 0; second < 45; second++) {
    presence.noteTyping();
    vi.advanceTimersByTime(1000);
  }
  current.state = task({ taskId: "u" });
  presence.update();
  presence.noteTyping();
  expect(told()).toMatchObject([
    { taskId: "t", typing: undefined },
    { taskId: "t", typing: true },
    { taskId: "t", typing: true },
    { taskId: "u", typing: undefined },
    { taskId: "u", typing: true },
  ]);
});

test("a failure goes only to the log", async () => {
  const { sidecar, log, presence } = watch();
  sidecar.request.mockRejectedValueOnce(new Error("No such task."));
  presence.noteTyping();
  await vi.waitFor(() => expect(log.debug.mock.lastCall?.[0]).toContain("No such task."));
});
