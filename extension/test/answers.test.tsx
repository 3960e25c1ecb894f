import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { fireEvent, screen, waitFor } from "@testing-library/react";
import user from "@testing-library/user-event";
import { expect, onTestFinished, test } from "vitest";
import { Drafts } from "../src/host/tasks/drafts";
import { host, state, task } from "./host";
import { open } from "./panel";

const approval = { id: "a", title: "Run", reason: "", command: "make" };
const question = { id: "q", title: "Round?", reason: "", options: ["Down"] };
const waiting = { status: "waiting" as const, pending: [approval, question] };
const FEEDBACK = "Feedback for the model";
const field = (label: string) => screen.getByLabelText<HTMLInputElement>(label);
const typed = () => [FEEDBACK, "Your answer", "Message"].map((label) => field(label).value);

test("text in a card survives another tab, another task and a lost connection", async () => {
  open(waiting);
  await user.type(field(FEEDBACK), "Not make");
  await user.type(field("Your answer"), "To even");
  host.emit("show", "cache");
  host.emit("show", "chat");
  host.emit("state", state({ task: task({ taskId: "u" }) }));
  host.emit("state", state({ opening: "t" }));
  host.emit("state", state({ task: task(waiting), sidecar: { kind: "starting", message: "" } }));
  host.emit("state", state({ task: task(waiting) }));
  expect(typed()).toEqual(["Not make", "To even", ""]);
  const answers = { a: "Not make", q: "To even" };
  expect(host.paramsOf("saveDraft").at(-1)).toEqual({ taskId: "t", answers });
});

test("stored text returns to its card, or joins the message if the card has gone", async () => {
  host.answers.loadDraft = { text: "Also", images: [], answers: { a: "No", gone: "Use ninja" } };
  open(waiting);
  await waitFor(() => expect(typed()).toEqual(["No", "", "Also\nUse ninja"]));
  const saved = host.paramsOf("saveDraft").at(-1);
  expect(saved).toEqual({ taskId: "t", text: "Also\nUse ninja", images: [], answers: { a: "No" } });
});

test.each([
  ["accepted", undefined, ""],
  ["refused", new Error("That approval is no longer pending."), "Not make"],
])("a card goes before its answer is %s", async (_, outcome, message) => {
  host.answers["thermos/answer"] = outcome;
  // The panel shows this rejection, but only a browser tells it of one.
  const listeners = process.listeners("unhandledRejection");
  process.removeAllListeners("unhandledRejection").on("unhandledRejection", () => {});
  onTestFinished(() => {
    process.removeAllListeners("unhandledRejection");
    for (const listener of listeners) process.on("unhandledRejection", listener);
  });
  open(waiting);
  await user.type(field(FEEDBACK), "Not make");
  fireEvent.click(screen.getByText("Reject"));
  host.emit("state", state({ task: task({ status: "running" }) }));
  await waitFor(() => expect(host.paramsOf("saveDraft").at(-1)).toHaveProperty("answers", {}));
  await waitFor(() => expect(field("Message").value).toBe(message));
});

test("the host keeps answers beside the message, and no file once they are gone", async () => {
  const folder = mkdtempSync(path.join(tmpdir(), "drafts-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await new Drafts(folder).save("t", { answers: { a: "No" } });
  const drafts = new Drafts(folder);
  expect(await drafts.load("t")).toEqual({ text: "", images: [], answers: { a: "No" } });
  await drafts.save("t", { answers: {} });
  expect(readdirSync(folder)).toEqual([]);
});
