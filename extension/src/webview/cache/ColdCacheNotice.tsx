// Says what sending into a cold cache will cost.
import type { TaskState } from "../../protocol.generated";
import { dollars, isBusy, isCold, tokens } from "../../shared/format";
import { useNow } from "../hooks";
import { Banner } from "../ui/Banner";

export function ColdCacheNotice({ task }: { task: TaskState }) {
  const now = useNow();
  if (isBusy(task) || !isCold(task.cache, now)) return null;
  const { coldUsd, warmUsd } = task.cache;
  const price = coldUsd === undefined ? "at an unknown price" : `for about ${dollars(coldUsd)}`;
  return (
    <Banner level="info" icon="history">
      The cache is cold. Sending writes {tokens(task.context.tokens)} tokens again, {price}
      {warmUsd !== undefined && ` (${dollars(warmUsd)} when warm)`}.
    </Banner>
  );
}
