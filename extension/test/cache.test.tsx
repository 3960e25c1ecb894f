import { render, screen } from "@testing-library/react";
import { expect, test } from "vitest";
import { dollars } from "../src/shared/format";
import { CacheView } from "../src/webview/cache/CacheView";
import { ColdCacheNotice } from "../src/webview/cache/ColdCacheNotice";
import { PromptCacheHealthBanner } from "../src/webview/cache/PromptCacheHealthBanner";
import { host, task } from "./host";

test.each(["waiting", "disabled", "warming", "healthy"] as const)("%s has no banner", (status) => {
  render(<PromptCacheHealthBanner health={{ status }} />);
  expect(screen.queryByRole("alert")).toBeNull();
});

test.each([
  ["cache_not_improving", /not being read.*Do this\./],
  ["near_context_low_hit_rate", /nearly full.*Do this\./],
] as const)("%s is explained, with the advice", (reason, expected) => {
  render(<PromptCacheHealthBanner health={{ status: "warning", reason, advice: "Do this." }} />);
  expect(screen.getByRole("alert").textContent).toMatch(expected);
});

test.each([
  [{ expiresAt: 1, coldUsd: 0.3, warmUsd: 0.012 }, /12k tokens.*\$0\.30 \(\$0\.012 when warm\)/],
  [{ expiresAt: 1 }, /unknown price/],
  [{ expiresAt: Date.now() / 1000 + 3600, coldUsd: 0.3 }, /^$/],
  [{ coldUsd: 0.3 }, /^$/],
])("only a cold cache says what sending will cost: %o", (cache, expected) => {
  expect(render(<ColdCacheNotice task={task({ cache })} />).container.textContent).toMatch(
    expected,
  );
});

test.each([
  [undefined, "unknown"],
  [0, "$0.00"],
  [0.00001, "<$0.0001"],
  [-0.012, "−$0.012"],
  [12.3, "$12.30"],
])("%s dollars read as %s", (usd, expected) => expect(dollars(usd)).toBe(expected));

test("the Cache view charts each request to scale and explains each miss", async () => {
  const row = { at: 0, purpose: "turn", model: "m", expectedRead: 0 };
  const miss = { cause: "expired", tokens: 500, explanation: "The cache had expired.", usd: 0.25 };
  host.answers["thermos/getReport"] = {
    totals: { requests: 3, pings: 0, misses: 1, unpricedRequests: 1 },
    rows: [{ ...row, written: 500, miss }, { ...row, read: 750, uncached: 250 }, row],
  };
  render(<CacheView task={task()} />);
  expect((await screen.findByRole("listitem")).textContent).toMatch(/\$0\.25The cache had expired/);
  const bars = [...document.querySelectorAll("rect:not(.miss)")];
  expect(bars.map((bar) => `${bar.classList} ${bar.getAttribute("height")}`)).toEqual([
    "written 50",
    "read 75",
    "uncached 25",
    "unknown 100",
  ]);
  expect(screen.getByText("Hit rate").nextSibling?.textContent).toBe("unknown");
});

test("a long task's Cache view draws only the latest requests and misses, by number", async () => {
  const miss = { cause: "expired", tokens: 500, explanation: "The cache had expired." };
  host.answers["thermos/getReport"] = {
    totals: { requests: 5000, pings: 0, misses: 5000, unpricedRequests: 0 },
    rows: Array(5000).fill({ purpose: "turn", written: 500, miss }),
  };
  render(<CacheView task={task()} />);
  await screen.findByText("The latest 200 of 5000 requests");
  const bars = document.querySelectorAll("g");
  expect(bars).toHaveLength(200);
  expect(bars[0]?.textContent).toContain("Request 4801 ");
  const misses = screen.getByLabelText("Misses").children;
  expect(misses[0]?.textContent).toMatch(/^Request 5000/);
  expect(misses[100]?.textContent).toBe("and 4900 more");
});
