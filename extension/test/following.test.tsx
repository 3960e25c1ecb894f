import { renderHook } from "@testing-library/react";
import { afterEach, expect, test, vi } from "vitest";
import { useFollowing } from "../src/webview/chat/useFollowing";

type Props = ReturnType<typeof useFollowing>;

afterEach(() => {
  vi.useRealTimers();
});

test.each<[string, (props: Props) => unknown, boolean, boolean]>([
  ["by itself, while it grows", () => {}, false, true],
  ["by the wheel, while it grows", (props) => props.onWheel({ deltaY: -5 } as never), false, false],
  ["by its scroll bar, while it grows", () => {}, true, false],
  ["by any means, at rest", () => vi.advanceTimersByTime(1000), false, false],
])("whether a list follows after it moves up %s", (_, before, held, follows) => {
  vi.useFakeTimers();
  const props = renderHook(() => useFollowing("message", () => {})).result.current;
  const scrollTo = vi.fn();
  props.ref.current = { scrollTo } as never;
  const moveTo = (scrollTop: number, scrollHeight: number) => {
    const box = { scrollTop, scrollHeight, clientHeight: 538, matches: () => held };
    props.onScroll({ currentTarget: box } as never);
  };
  moveTo(4026, 4564);
  before(props);
  moveTo(4000, 4590);
  scrollTo.mockClear();
  props.totalListHeightChanged();
  vi.advanceTimersToNextFrame();
  expect(scrollTo.mock.calls.length > 0).toBe(follows);
});
