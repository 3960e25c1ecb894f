import { beforeEach, expect, test, vi } from "vitest";
import { showError, warn } from "../src/host/editor/notifications";
import { CurrentTask } from "../src/host/tasks/currentTask";
import { task } from "./host";
import { EventEmitter, uri, window, workspace } from "./vscode";

const LINK = "[Details](command:thermos.restart)";
const INERT = "[Details] (command:thermos.restart)";

function open(stored?: string) {
  const memory = new Map([["taskId", stored]]);
  const events = {
    "thermos/taskChanged": new EventEmitter(),
    "thermos/chatChanged": new EventEmitter(),
  };
  const sidecar = {
    push: (method: keyof typeof events, params: unknown) => events[method].fire(params),
    on: (method: keyof typeof events, listener: () => void) => events[method].event(listener),
    request: vi.fn(async (_: string, { taskId }: { taskId: string }) => task({ taskId })),
  };
  const memento = { get: memory.get.bind(memory), update: memory.set.bind(memory) };
  const catalog = { profiles: [{ name: "a" }, { name: "b" }], planProfile: "a", actProfile: "a" };
  const current = new CurrentTask(
    sidecar as never,
    { catalog } as never,
    memento as never,
    {} as never,
  );
  return { sidecar, catalog, current, memory };
}

beforeEach(() => {
  vi.clearAllMocks();
});

test("while the window's task is on its way back, a mention goes to it", async () => {
  const { current } = open("t");
  expect(current.holdForMention()).toEqual({ taskId: "t" });
  await current.restore();
  expect(current.opening).toBeUndefined();
  expect(current.holdForMention()).toEqual({ taskId: "t", workspace: "file:///shop" });
});

test("a task that cannot be reopened leaves the panel free", async () => {
  const { sidecar, current } = open("t");
  sidecar.request.mockRejectedValueOnce(new Error("It is open elsewhere."));
  await current.restore();
  expect(current.openError?.message).toContain("It is open elsewhere.");
  await current.open("u");
  expect([current.state?.taskId, current.openError]).toEqual(["u", undefined]);
});

test("a mention keeps the next task in the folder that it is relative to", () => {
  workspace.workspaceFolders = ["shop", "site"].map((name) => ({
    name,
    uri: uri(`file:///${name}`),
  }));
  const { current } = open();
  current.holdForMention();
  workspace.workspaceFolders.reverse();
  expect(current.workspace).toBe("file:///shop");
});

test("a background task that finishes as the user returns to it is not closed", async () => {
  const { sidecar, current } = open();
  await current.show(task({ status: "running" }));
  await current.show(undefined);
  const opened = current.open("t");
  sidecar.push("thermos/taskChanged", task());
  await opened;
  expect(sidecar.request.mock.calls.map(([method]) => method)).not.toContain("thermos/closeTask");
  expect([current.state?.status, current.others]).toEqual(["idle", []]);
});

test("a message is accepted only when the sidecar says so", async () => {
  const { sidecar, current } = open();
  await current.show(task({ queued: [{ id: "q", text: "First", steer: false, images: 0 }] }));
  sidecar.request.mockImplementationOnce(async () => {
    const item = { kind: "user", id: "q", text: "First" };
    sidecar.push("thermos/chatChanged", { taskId: "t", change: { kind: "put", item } });
    throw new Error("The image is damaged.");
  });
  const sent = current.send({ taskId: "t", text: "Second", images: [] });
  await expect(sent).rejects.toThrow("damaged");
});

test("a restart says which background tasks it interrupted", async () => {
  const { current } = open();
  await current.show(task({ status: "running", title: LINK }));
  await current.show(undefined);
  await current.restore();
  expect(window.showInformationMessage.mock.calls).toEqual([
    [`The Thermos task “${INERT}” was interrupted.`, "Show"],
  ]);
  expect(current.others).toEqual([]);
});

test("a link in an error or a warning stays text", () => {
  showError(new Error(LINK));
  warn(LINK);
  expect(window.showErrorMessage).toHaveBeenCalledWith(INERT);
  expect(window.showWarningMessage).toHaveBeenCalledWith(INERT);
});

test("a removed Profile is no longer chosen for new tasks", async () => {
  const { catalog, current } = open();
  await current.choose({ profile: "b" });
  expect(current.next.profile).toBe("b");
  catalog.profiles.pop();
  expect(current.next.profile).toBeUndefined();
});

test("a choice of Profile crosses to the other mode unless that has its own", async () => {
  const { catalog, current } = open();
  await current.choose({ profile: "b" });
  await current.choose({ mode: "plan" });
  expect(current.next).toEqual({ mode: "plan", profile: "b" });
  catalog.planProfile = "b";
  await current.choose({ mode: "act" });
  expect(current.next).toEqual({ mode: "act" });
});

test("a task that is taken over leaves the panel, in front or in the background", async () => {
  const { sidecar, current } = open();
  await current.show(task({ taskId: "u", status: "running" }));
  await current.show(task());
  for (const taskId of ["t", "u"]) {
    sidecar.push("thermos/taskChanged", task({ taskId, takenOver: true }));
  }
  expect([current.state, current.others]).toEqual([undefined, []]);
  expect(current.openError).toMatchObject({ taskId: "t", openElsewhere: true });
  expect(window.showInformationMessage.mock.lastCall?.[0]).toContain("was taken over");
});

const HELLO = { taskId: "t", text: "Hello", images: [] };

function paramsOf({ request }: ReturnType<typeof open>["sidecar"], method: string) {
  return request.mock.calls.filter(([each]) => each === method).map(([, params]) => params);
}

function priceAllBut({ request }: ReturnType<typeof open>["sidecar"], cached: string) {
  const quote = async (_: string, { effort }: { effort?: string }) =>
    effort === cached ? {} : { warning: "It costs $1." };
  request.mockImplementation(quote as never);
}

test("an effort goes with the first message and the later ones, of its own task only", async () => {
  workspace.workspaceFolders = [{ name: "shop", uri: uri("file:///shop") }];
  const { sidecar, current } = open();
  await current.choose({ effort: "max" });
  sidecar.request.mockResolvedValueOnce(task());
  await current.start();
  await current.send(HELLO);
  await current.show(undefined);
  expect(current.effort).toBeUndefined();
  await current.open("u");
  await current.send({ ...HELLO, taskId: "u" });
  await current.open("t");
  await current.send(HELLO);
  expect(paramsOf(sidecar, "thermos/startTask")).toEqual([{ workspace: "file:///shop" }]);
  expect(paramsOf(sidecar, "thermos/submit")).toMatchObject([
    { taskId: "t", effort: "max" },
    { taskId: "u", effort: undefined },
    { taskId: "t", effort: "max" },
  ]);
});

test("every switch is priced at the effort that would follow it, and can be declined", async () => {
  const { sidecar, current } = open();
  await current.show(task());
  await current.choose({ effort: "low" });
  await current.choose({ mode: "plan" });
  priceAllBut(sidecar, "low");
  await current.choose({ effort: null });
  expect(window.showWarningMessage.mock.lastCall?.[1].detail).toBe("It costs $1.");
  expect(current.effort).toBe("low");
  window.showWarningMessage.mockResolvedValueOnce("Switch");
  await current.choose({ effort: null });
  expect(current.effort).toBeUndefined();
  expect(paramsOf(sidecar, "thermos/quoteSwitch")).toEqual([
    { taskId: "t", effort: "low" },
    { taskId: "t", effort: "low", mode: "plan" },
    { taskId: "t" },
    { taskId: "t", effort: "low" },
    { taskId: "t" },
    { taskId: "t", effort: "low" },
  ]);
});

test("a price that was accepted is not shown again for Plan or Act", async () => {
  const { sidecar, current } = open();
  await current.show(task({ effort: "low" }));
  priceAllBut(sidecar, "low");
  window.showWarningMessage.mockResolvedValueOnce("Switch");
  await current.choose({ effort: "high" });
  await current.choose({ mode: "plan" });
  expect(window.showWarningMessage).toHaveBeenCalledOnce();
  expect(paramsOf(sidecar, "thermos/setMode")).toEqual([{ taskId: "t", mode: "plan" }]);
});

test("a task goes on at its last message's effort, and a choice is kept only until sent", async () => {
  const { sidecar, current, memory } = open();
  await current.show(task({ effort: "low" }));
  await current.send(HELLO);
  expect(paramsOf(sidecar, "thermos/submit")).toMatchObject([{ effort: "low" }]);
  await current.choose({ effort: null });
  const queued = [{ id: "q", text: "Next", steer: false, images: 0 }];
  sidecar.push("thermos/taskChanged", task({ queued }));
  sidecar.push("thermos/taskChanged", task({ effort: "max" }));
  expect(current.effort).toBeUndefined();
  sidecar.push("thermos/taskChanged", task());
  expect(memory.get("effort.t")).toBeUndefined();
  sidecar.push("thermos/taskChanged", task({ effort: "high" }));
  expect(current.effort).toBe("high");
});
