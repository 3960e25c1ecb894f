// The chat's items, windowed, following the newest unless the user has scrolled up.
import { useEffect, useMemo, useSyncExternalStore } from "react";
import { Virtuoso } from "react-virtuoso";
import type { ChatItem, TaskState } from "../../protocol.generated";
import { on, request } from "../bridge";
import { ChatStore } from "./chatStore";
import { Item } from "./Item";
import { useFollowing } from "./useFollowing";

// Virtuoso keeps its place on a prepend by counting down from a positive index.
const FIRST_INDEX = 1_000_000;

/** The last turn's error is shown beside its Retry button, so not in the chat as well. */
function withoutLatestError(items: ChatItem[], error: string | undefined): ChatItem[] {
  const index = items.findLastIndex((item) => item.kind !== "turn");
  const last = items[index];
  return last?.kind === "notice" && last.text === error ? items.toSpliced(index, 1) : items;
}

interface Props {
  taskId: string;
  task?: TaskState;
  connected: boolean;
}

export function Transcript({ taskId, task, connected }: Props) {
  const isOpen = task !== undefined;
  const store = useMemo(
    () => new ChatStore((before) => request("thermos/getChat", { taskId, before })),
    [taskId],
  );
  useEffect(() => {
    if (!connected) return;
    void store.load();
    if (isOpen)
      return on("chatChanged", (delta) => delta.taskId === taskId && store.receive(delta));
  }, [store, taskId, connected, isOpen]);
  const { items, prepended, generation } = useSyncExternalStore(store.subscribe, store.snapshot);

  const lastUserId = items.findLast((item) => item.kind === "user")?.id;
  const following = useFollowing(`${generation} ${lastUserId}`, () => store.loadEarlier());

  if (items.length === 0) return <div className="transcript" />;
  return (
    <Virtuoso
      key={generation}
      className="transcript"
      role="log"
      aria-label="Chat"
      aria-live="off"
      data={withoutLatestError(items, task?.error)}
      firstItemIndex={FIRST_INDEX - prepended}
      increaseViewportBy={600}
      computeItemKey={(_, item) => item.id}
      itemContent={(_, item) => <Item item={item} />}
      {...following}
    />
  );
}
