// Hooks that several views share.
import { useEffect, useReducer, useState } from "react";
import { messageOf } from "../shared/messages";

const TYPING_PAUSE_MS = 200;

/** Seconds since the epoch, once a second. */
export function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now / 1000;
}

/** A number to put in a version, and the function that raises it. */
export function useRevision() {
  return useReducer((count: number) => count + 1, 0);
}

/** The text as it was when the user last paused. */
export function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

/** Loads again whenever `version` changes, showing the last answer meanwhile. */
export function useLoaded<T>(load: () => Promise<T>, version: string) {
  const [outcome, setOutcome] = useState<{ value?: T; error?: string }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: `version` stands for all that `load` reads
  useEffect(() => {
    let latest = true;
    load().then(
      (value) => latest && setOutcome({ value }),
      (error) => latest && setOutcome({ error: messageOf(error) }),
    );
    return () => {
      latest = false;
    };
  }, [version]);
  return outcome;
}
