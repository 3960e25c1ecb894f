import { render, screen, waitFor } from "@testing-library/react";
import user from "@testing-library/user-event";
import { expect, test } from "vitest";
import { App } from "../src/webview/App";
import { Item } from "../src/webview/chat/Item";
import { Markdown } from "../src/webview/chat/Markdown";
import { TurnStatus } from "../src/webview/chat/TurnStatus";
import { host, state, task } from "./host";

test("model output cannot run script, load an image or fire a command", () => {
  const text = [
    "<script>alert(1)</script><img src=x onerror=alert(1)>",
    "![pixel](https://example.com/pixel.png)",
    "[a](command:workbench.action.quit) [b](javascript:alert(1)) [c](vscode://x) [d](//example.com)",
    "[docs](https://example.com/docs)",
  ].join("\n\n");
  const { container } = render(<Markdown text={text} />);
  expect(container.querySelector("script, img, [onerror]")).toBeNull();
  const links = [...container.querySelectorAll("a")].map((link) => link.href);
  expect(links).toEqual(["https://example.com/docs"]);
});

test("code is highlighted and can be copied", async () => {
  const { container } = render(<Markdown text={"```python\nreturn 1\n```\n```nonesuch\nx\n```"} />);
  expect(container.querySelector(".hljs-keyword")?.textContent).toBe("return");
  await user.click(screen.getAllByLabelText("Copy code")[0] as HTMLElement);
  expect(host.paramsOf("copy")).toEqual(["return 1"]);
});

test("a turn's unreported counts are unknown, not zero", () => {
  const { container } = render(<Item item={{ id: "1", kind: "turn", requests: 1 }} />);
  expect(container.textContent).toBe("unknown inunknown outhit rate unknowncost unknown");
});

test("a denial carries the feedback, and Always allow shows only when on offer", async () => {
  const approval = { id: "a", title: "Run", reason: "Commands ask.", command: "rm -r build" };
  render(<TurnStatus task={task({ status: "waiting", pending: [approval] })} />);
  expect(screen.queryByText("Always allow")).toBeNull();
  await user.type(screen.getByRole("textbox"), "Use make clean");
  await user.click(screen.getByText("Deny"));
  expect(host.paramsOf("thermos/answer")).toEqual([
    { taskId: "t", approvalId: "a", decision: "deny", feedback: "Use make clean" },
  ]);
});

test("a retry counts down", () => {
  const retry = { reason: "Rate limited.", at: Date.now() / 1000 + 150 };
  render(<TurnStatus task={task({ status: "running", retry })} />);
  expect(screen.getByRole("alert").textContent).toBe("Rate limited.Retrying in 2 min.");
});

test("a rejected send leaves the draft, and an accepted one clears it", async () => {
  render(<App />);
  host.emit("draft", "Fix it");
  host.emit("state", state());
  const box = screen.getByLabelText<HTMLTextAreaElement>("Message");
  host.answers.send = new Error("Open a folder first.");
  await user.type(box, "{Enter}");
  await screen.findByText("Open a folder first.");
  expect(box.value).toBe("Fix it");

  host.answers.send = undefined;
  await user.type(box, "{Shift>}{Enter}{/Shift}!{Enter}");
  await waitFor(() => expect(box.value).toBe(""));
  expect(host.paramsOf("send")).toEqual(["Fix it", "Fix it\n!"]);
  expect(host.paramsOf("saveDraft").at(-1)).toBe("");
});

test("the first run shows problems by file and line, and the keep-alive switch", async () => {
  const problems = [{ file: "profiles.json", line: 3, path: "/p", message: "Expected a comma." }];
  render(<App />);
  host.emit("state", state({ catalog: { path: "/p", profiles: [], presets: [], problems } }));
  await user.click(screen.getByText("profiles.json:3"));
  await user.click(screen.getByRole("checkbox"));
  expect(host.paramsOf("openFile")).toEqual([{ path: "/p", line: 3 }]);
  expect(host.paramsOf("setKeepAlive")).toEqual([false]);
});
