import { render, screen } from "@testing-library/react";
import user from "@testing-library/user-event";
import { expect, test } from "vitest";
import { HistoryView } from "../src/webview/history/HistoryView";
import { ProfilesView } from "../src/webview/profiles/ProfilesView";
import { host, state } from "./host";

const main = { name: "main", api: "openai-chat", model: "old", needsKey: false } as const;

function profiles() {
  const presets = [{ ...main, label: "A provider", needsKey: true }];
  const catalog = { path: "/p", profiles: [main], presets, problems: [] };
  render(<ProfilesView catalog={catalog} storedKeys={["main"]} />);
}

test("a task is deleted only once that is confirmed", async () => {
  const tasks = [{ taskId: "t", title: "Tea", workspace: "file:///shop", updatedAt: 0 }];
  host.answers["thermos/listTasks"] = { tasks, hasMore: false };
  render(<HistoryView state={state()} />);
  await user.click(await screen.findByLabelText("Delete"));
  await user.click(screen.getByText("Cancel"));
  expect(host.paramsOf("deleteTask")).toEqual([]);
  await user.click(screen.getByLabelText("Delete"));
  await user.click(screen.getByText("Delete for good"));
  expect(host.paramsOf("deleteTask")).toEqual(["t"]);
  expect(host.paramsOf("thermos/listTasks")[0]).toMatchObject({ workspaces: ["file:///shop"] });
});

test("a new Profile cannot take another's name", async () => {
  profiles();
  await user.click(screen.getByText("Add a Profile"));
  await user.click(screen.getByText("Enter API key"));
  await user.type(screen.getByLabelText("Name"), "{Backspace}{Backspace}{Enter}");
  expect(screen.getByRole("alert").textContent).toContain("has this name");
  expect(host.paramsOf("saveProfile")).toEqual([{ ...main, name: "main-2", needsKey: true }]);
});

test("editing a Profile leaves its key, which the host alone sets and removes", async () => {
  profiles();
  await user.click(screen.getByText("Remove key"));
  await user.click(screen.getByText("Edit"));
  await user.type(screen.getByLabelText("Model"), "er{Enter}");
  expect(host.paramsOf("removeKey")).toEqual(["main"]);
  expect(host.paramsOf("saveProfile")).toEqual([{ ...main, model: "older" }]);
});
