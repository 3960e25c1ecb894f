// Keeps a list at its end while it grows, until the user scrolls up.
// Virtuoso's own initial index would keep pulling the user back for as long as a reply streams.
import { type UIEvent, useEffect, useRef, type WheelEvent } from "react";
import type { VirtuosoHandle } from "react-virtuoso";

const NEAR_END_PX = 24;
const NEAR_START_PX = 600;
const RECENT_MS = 500;

const recent = (time: number) => Date.now() - time < RECENT_MS;

/** It follows again whenever `resetKey` changes. Gives the props for a Virtuoso. */
export function useFollowing(resetKey: string, onNearStart: () => void) {
  const ref = useRef<VirtuosoHandle>(null);
  const seen = useRef({
    following: true,
    top: 0,
    changedAt: 0,
    inputAt: 0,
    wheeledUpAt: 0,
  }).current;
  const follow = () => {
    if (seen.following) ref.current?.scrollTo({ top: Number.MAX_SAFE_INTEGER });
  };
  const noteChange = () => {
    seen.changedAt = Date.now();
    requestAnimationFrame(follow);
  };
  const noteInput = () => {
    seen.inputAt = Date.now();
  };
  useEffect(noteChange);
  useEffect(() => {
    if (resetKey) seen.following = true;
  }, [resetKey, seen]);

  function onScroll({ currentTarget: box }: UIEvent<HTMLElement>) {
    // The list also moves up by itself, as it measures items that have just changed.
    const byUser = !recent(seen.changedAt) || recent(seen.inputAt) || box.matches(":active");
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX;
    if (atEnd && !recent(seen.wheeledUpAt)) seen.following = true;
    else if (byUser && box.scrollTop < seen.top) seen.following = false;
    seen.top = box.scrollTop;
    if (!seen.following && seen.top < NEAR_START_PX) onNearStart();
  }

  /** At once, since following could undo the scroll before it is reported. */
  function onWheel({ deltaY }: WheelEvent) {
    const up = deltaY < 0 && seen.top > 0;
    seen.wheeledUpAt = up ? Date.now() : 0;
    if (up) seen.following = false;
  }

  return {
    ref,
    onScroll,
    totalListHeightChanged: noteChange,
    atBottomStateChange: follow,
    onWheel,
    onTouchMove: noteInput,
    onPointerDown: noteInput,
    onKeyDown: noteInput,
  };
}
