import { render, screen } from "@testing-library/react";
import user from "@testing-library/user-event";
import { VirtuosoMockContext } from "react-virtuoso";
import { expect, test } from "vitest";
import { App } from "../src/webview/App";
import { Transcript } from "../src/webview/chat/Transcript";
import { host, state, task } from "./host";

test("of a thousand items only a window is rendered, with its output folded", async () => {
  const items = Array.from({ length: 1000 }, (_, id) => ({
    id: String(id),
    kind: "tool",
    name: "read_file",
    title: `Read ${id}`,
    status: "done",
    text: "A long result.",
  }));
  host.answers["thermos/getChat"] = { seq: 0, items, hasEarlier: false };
  const { container } = render(
    <VirtuosoMockContext.Provider value={{ viewportHeight: 600, itemHeight: 40 }}>
      <Transcript taskId="t" task={task()} connected />
    </VirtuosoMockContext.Provider>,
  );
  const last = await screen.findByText("Read 999");
  const rows = screen.getAllByText(/^Read \d+$/);
  expect(rows.length).toBeLessThan(100);
  expect(container.textContent).not.toContain("A long result.");
  await user.click(last);
  expect(screen.getAllByText("A long result.")).toHaveLength(1);
});

test("the draft survives a switch of mode, both ways", async () => {
  render(<App />);
  host.emit("state", state({ task: task() }));
  const box = () => screen.getByLabelText<HTMLTextAreaElement>("Message");
  await user.type(box(), "Half a thought");
  for (const mode of ["plan", "act"] as const) {
    await user.click(screen.getByRole("button", { name: mode === "plan" ? "Plan" : "Act" }));
    host.emit("state", state({ task: task({ mode }) }));
    expect(box().value).toBe("Half a thought");
  }
});
