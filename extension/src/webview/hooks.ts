// Hooks that several views share.
import { useEffect, useState } from "react";
import { messageOf } from "../shared/messages";

/** Seconds since the epoch, once a second. */
export function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now / 1000;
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
