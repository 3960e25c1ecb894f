// Warns when the cache is not doing its job, with the likely cause and what to do.
import type { Health } from "../../protocol.generated";
import { Banner } from "../ui/Banner";

const HEADLINES = {
  cache_not_improving: "The prompt cache is not being read",
  near_context_low_hit_rate: "The context is nearly full, and the hit rate is low",
};

export function PromptCacheHealthBanner({ health }: { health: Health }) {
  if (health.status !== "warning") return null;
  return (
    <Banner level="warning">
      <strong>{HEADLINES[health.reason ?? "cache_not_improving"]}</strong>
      <div>{health.advice}</div>
    </Banner>
  );
}
