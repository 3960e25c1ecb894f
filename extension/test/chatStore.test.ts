import { beforeEach, expect, test, vi } from "vitest";
import type { ChatChange, ChatPage } from "../src/protocol.generated";
import { ChatStore } from "../src/webview/chat/chatStore";

const item = (id: string, text = id) => ({ id, text, kind: "assistant" }) as const;
const page = (seq: number, ids: string[], hasEarlier = false): ChatPage => ({
  seq,
  items: ids.map((id) => item(id)),
  hasEarlier,
});
const append = (id: string, text: string): ChatChange => ({ kind: "append", id, text });
const frame = () => vi.advanceTimersByTimeAsync(20);

function storeWith(...pages: ChatPage[]) {
  const fetchPage = vi.fn(async (_before?: string) => pages.shift() as ChatPage);
  const store = new ChatStore(fetchPage);
  const receive = (seq: number, change: ChatChange) => store.receive({ taskId: "t", seq, change });
  return { store, fetchPage, receive };
}

beforeEach(() => void vi.useFakeTimers());

test("the deltas of one frame cause one render", async () => {
  const { store, receive } = storeWith(page(1, ["a", "b"]));
  await store.load();
  const rendered = vi.fn();
  store.subscribe(rendered);
  receive(2, append("b", "!"));
  receive(3, { kind: "put", item: item("c") });
  receive(4, { kind: "remove", id: "a" });
  receive(5, { kind: "put", item: item("c", "new") });
  await frame();
  expect(store.snapshot().items).toEqual([item("b", "b!"), item("c", "new")]);
  expect(rendered).toHaveBeenCalledOnce();
});

test("deltas that arrive during a fetch apply once", async () => {
  const { store, receive } = storeWith(page(2, ["a"]));
  const loading = store.load();
  receive(2, append("a", " already in the page"));
  receive(3, append("a", "!"));
  await loading;
  expect(store.snapshot().items).toEqual([item("a", "a!")]);
});

test.each<[string, number, ChatChange]>([
  ["a gap", 3, append("a", "?")],
  ["a reset", 2, { kind: "reset" }],
])("%s fetches the chat again", async (_, seq, change) => {
  const { store, receive } = storeWith(page(1, ["a"]), page(3, ["z"]));
  await store.load();
  receive(seq, change);
  await frame();
  expect(store.snapshot().items).toEqual([item("z")]);
});

test("a restarted sidecar may number its deltas anew", async () => {
  const { store, receive } = storeWith(page(40, ["a"]), page(0, ["a"]));
  await store.load();
  await store.load();
  receive(1, append("a", "!"));
  await frame();
  expect(store.snapshot().items).toEqual([item("a", "a!")]);
});

test("earlier items are paged in once, above the rest", async () => {
  const { store, fetchPage } = storeWith(page(1, ["c"], true), page(1, ["a", "b"]));
  await store.load();
  await Promise.all([store.loadEarlier(), store.loadEarlier()]);
  await store.loadEarlier();
  expect(fetchPage.mock.calls).toEqual([[], ["c"]]);
  expect(store.snapshot()).toMatchObject({ items: page(1, ["a", "b", "c"]).items, prepended: 2 });
});
