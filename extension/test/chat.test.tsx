import { render, screen } from "@testing-library/react";
import user from "@testing-library/user-event";
import { expect, test } from "vitest";
import { App } from "../src/webview/App";
import { FocusChain } from "../src/webview/chat/FocusChain";
import { Item } from "../src/webview/chat/Item";
import { blocksOf } from "../src/webview/markdown/blocks";
import { Markdown } from "../src/webview/markdown/Markdown";
import { host, state, task } from "./host";
import { open } from "./panel";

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

test("a turn's changed files are listed eight at first, then a hundred at a time", async () => {
  const files = Array.from({ length: 150 }, (_, n) => ({
    path: `${n}.py`,
    status: "added" as const,
  }));
  render(<Item item={{ id: "1", kind: "turn", requests: 1, files }} />);
  await user.click(screen.getByText("and 142 more"));
  expect(screen.getAllByText("added")).toHaveLength(108);
  await user.click(screen.getByText("and 42 more"));
  expect(screen.getAllByText("added")).toHaveLength(150);
  expect(screen.queryByText(/more$/)).toBeNull();
});

test("a turn's unreported counts are unknown, not zero", () => {
  const { container } = render(<Item item={{ id: "1", kind: "turn", requests: 1 }} />);
  expect(container.textContent).toBe("unknown inunknown outhit rate unknowncost unknown");
});

test("a denial carries the feedback, and Always allow shows only when on offer", async () => {
  const approval = { id: "a", title: "Run", reason: "Commands ask.", command: "rm -r build" };
  open({ status: "waiting", pending: [approval] });
  expect(screen.queryByText("Always allow")).toBeNull();
  await user.type(screen.getByLabelText("Feedback for the model"), "Use make clean");
  await user.click(screen.getByText("Reject"));
  expect(host.paramsOf("thermos/answer")).toEqual([
    { taskId: "t", approvalId: "a", decision: "deny", feedback: "Use make clean" },
  ]);
});

test("a retry counts down", () => {
  const retry = { reason: "Rate limited.", at: Date.now() / 1000 + 150 };
  open({ status: "running", retry });
  expect(screen.getByRole("alert").textContent).toBe("Rate limited.Retrying in 2 min.");
});

test("a question takes an option or other words, beside a limit", async () => {
  const question = { id: "q", title: "Round?", reason: "", options: ["Down"] };
  const limit = { id: "l", title: "Spent $10", reason: "", isLimit: true };
  open({ status: "waiting", pending: [question, limit] });
  await user.click(screen.getByText("Down"));
  await user.type(screen.getByLabelText("Your answer"), "To even{Enter}");
  await user.click(screen.getByText("End the turn"));
  expect(host.paramsOf("thermos/answer")).toMatchObject([
    { approvalId: "q", decision: "allow", feedback: "Down" },
    { approvalId: "q", decision: "allow", feedback: "To even" },
    { approvalId: "l", decision: "deny" },
  ]);
});

test("a running subagent shows its progress and stops alone", async () => {
  const item = { id: "s", name: "run_subagent", title: "Survey", text: "Read a.py\n" };
  render(<Item item={{ ...item, kind: "tool", status: "running" }} />);
  expect(screen.getByText("Read a.py")).toBeDefined();
  await user.click(screen.getByLabelText("Stop Survey"));
  expect(host.paramsOf("thermos/cancelCall")).toMatchObject([{ itemId: "s" }]);
});

test("the Focus Chain is reworded and added to, and Escape changes nothing", async () => {
  const step = { text: "Fix", done: false };
  render(<FocusChain task={task({ checklist: [step] })} />);
  await user.click(screen.getByText("0/1"));
  for (const keys of ["No{Escape}", "Mend{Enter}"]) {
    await user.click(screen.getByLabelText("Reword step 1"));
    await user.keyboard(keys);
  }
  await user.click(screen.getByText("Add a step"));
  await user.keyboard("Test{Enter}");
  expect(host.paramsOf("thermos/setChecklist")).toMatchObject([
    { items: [{ text: "Mend" }] },
    { items: [step, { text: "Test" }] },
  ]);
});

test.each([
  [["One\n\n", "# Two\nthree"]],
  [["````\na\n\n```\n\nb\n````\n\n", "After"]],
  [["1. a\n\n   more\n\n2. b\n\n", "After"]],
  [["See [it].\n\n[it]: https://example.com"]],
])("Markdown is cut only between whole blocks: %j", (blocks) => {
  expect(blocksOf(blocks.join(""))).toEqual(blocks);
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

test.each([
  "It returns Promise<void>, so run git checkout <branch>.",
  "<summary>\nAll done.\n</summary>",
  "<!-- a note --> <?php echo 1 ?> <T extends U>",
  "Vec<std::string> and <xsl:template>",
  "Call handlers[0](event) in __init__.py",
  "Call handlers[0](event.target) or [it](//host/share/a.py)",
  "[ERROR]: timeout",
  "It takes ~5 or 6~ seconds",
])("nothing vanishes from a reply: %j", (text) => {
  expect(render(<Markdown text={text} />).container.textContent).toBe(text);
});

test("an address is a link, unless it would take in the end of a tag", () => {
  render(<Markdown text={'<img src="https://a.b/c"> <https://d.e> https://f.g'} />);
  const links = screen.getAllByRole("link").map((link) => link.textContent);
  expect(links).toEqual(["https://d.e", "https://f.g"]);
});

test("a place in a file opens on a click, and other code does not", async () => {
  const text = [
    "`src/a.py:12-20` [`b.ts:3`](lib/b.ts#L3) [c.md](c.md) `options.limit` `//host/d.py` `1/2.5`",
    "[`e/f.py`](https://example.com)\n\n```\ng/h.py",
  ].join(" ");
  const { container } = render(<Markdown text={text} />);
  for (const link of container.querySelectorAll("button.link")) await user.click(link);
  expect(host.paramsOf("openPlace")).toEqual([
    { path: "src/a.py", line: 12 },
    { path: "lib/b.ts", line: 3 },
    { path: "c.md" },
  ]);
});

test("Markdown between unknown tags is still rendered", () => {
  const { container } = render(<Markdown text={"<plan>\n- Use **cents**\n</plan>"} />);
  expect(container.querySelector("li strong")?.textContent).toBe("cents");
});

test("a question and its options are Markdown, and a card says who asks", async () => {
  const options = ["`floor`", "1. Up", "> 5"];
  const question = { id: "q", title: "Use **cents**?", reason: "", options, asker: "Survey" };
  open({ status: "waiting", pending: [question] });
  expect(screen.getByText("cents").tagName).toBe("STRONG");
  expect(screen.getByRole("alert").textContent).toBe("Asked by SurveyUse cents?");
  for (const name of ["floor", "1. Up", "> 5"]) await user.click(screen.getByText(name));
  expect(host.paramsOf("thermos/answer")).toMatchObject(options.map((feedback) => ({ feedback })));
});

test.each([
  [{ status: "denied" }, "rejected"],
  [{ status: "denied", refused: true }, "refused"],
  [{ status: "interrupted" }, "interrupted"],
  [{ status: "running", name: "ask_user" }, "waiting"],
] as const)("a call that is %j reads %s, with no spinner", (more, word) => {
  const item = { id: "c", kind: "tool", name: "run_command", title: "", text: "" } as const;
  const { container } = render(<Item item={{ ...item, ...more }} />);
  expect(container.textContent).toBe(word);
  expect(container.querySelector(".codicon-loading, .codicon-undefined")).toBeNull();
});

test("a cut reply is marked, and a partly known turn is at least its figures", () => {
  render(<Item item={{ id: "a", kind: "assistant", text: "So", cut: true }} />);
  const figures = { promptTokens: 900, usd: 0.5, partial: true };
  const { container } = render(<Item item={{ id: "t", kind: "turn", requests: 2, ...figures }} />);
  expect(screen.getByText("This reply was cut off.")).toBeDefined();
  expect(container.textContent).toBe("at least 900 inunknown outhit rate unknownat least $0.50");
});

test("Retry is offered exactly when the turn can go on, with or without an error", async () => {
  open({ status: "failed", error: "Nothing to compact." });
  expect(screen.queryByText("Retry")).toBeNull();
  host.emit("state", state({ task: task({ canResume: true }) }));
  await user.click(screen.getByText("Retry"));
  expect(host.paramsOf("thermos/resume")).toEqual([{ taskId: "t" }]);
});
