// The chat's items, windowed, following the newest unless the user has scrolled up.
import { type UIEvent, useEffect, useMemo, useRef, useSyncExternalStore } from "react";
import { Virtuoso, type VirtuosoHandle } from "react-virtuoso";
import type { ChatItem, TaskState } from "../../protocol.generated";
import { on, request } from "../bridge";
import { ChatStore } from "./chatStore";
import { Item } from "./Item";

// Virtuoso keeps its place on a prepend by counting down from a positive index.
const FIRST_INDEX = 1_000_000;
const NEAR_END_PX = 24;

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

  const list = useRef<VirtuosoHandle>(null);
  const scroll = useRef({ following: true, top: 0 });
  const follow = () => {
    if (scroll.current.following) list.current?.scrollTo({ top: Number.MAX_SAFE_INTEGER });
  };
  const track = ({ currentTarget: box }: UIEvent<HTMLElement>) => {
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX;
    const following = atEnd || (scroll.current.following && box.scrollTop >= scroll.current.top);
    scroll.current = { following, top: box.scrollTop };
  };
  const lastUserId = items.findLast((item) => item.kind === "user")?.id;
  useEffect(() => {
    if (!lastUserId) return;
    scroll.current.following = true;
    list.current?.scrollTo({ top: Number.MAX_SAFE_INTEGER });
  }, [lastUserId]);

  if (items.length === 0) return <div className="transcript" />;
  return (
    <Virtuoso
      key={generation}
      ref={list}
      className="transcript"
      role="log"
      aria-label="Chat"
      aria-live="off"
      data={withoutLatestError(items, task?.error)}
      firstItemIndex={FIRST_INDEX - prepended}
      initialTopMostItemIndex={{ index: "LAST", align: "end" }}
      increaseViewportBy={600}
      computeItemKey={(_, item) => item.id}
      itemContent={(_, item) => <Item item={item} />}
      startReached={() => store.loadEarlier()}
      totalListHeightChanged={() => requestAnimationFrame(follow)}
      atBottomStateChange={follow}
      onScroll={track}
    />
  );
}
