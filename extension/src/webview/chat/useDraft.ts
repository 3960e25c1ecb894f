// The unsent message. The host stores it, so that it outlives the window.
import { useEffect, useRef, useState } from "react";
import { messageOf } from "../../shared/messages";
import { act, on } from "../bridge";

export interface Draft {
  text: string;
  sending: boolean;
  /** Why the last send was rejected. */
  error?: string;
  edit(text: string): void;
  send(): Promise<void>;
}

export function useDraft(): Draft {
  const [text, setText] = useState("");
  const [sending, setSending] = useState(false);
  const [error, setError] = useState<string>();
  const latest = useRef(text);
  latest.current = text;
  useEffect(() => on("draft", setText), []);

  function edit(edited: string) {
    setText(edited);
    void act("saveDraft", edited);
  }

  async function send() {
    setSending(true);
    setError(undefined);
    try {
      await act("send", text);
      // Whatever was typed meanwhile stays.
      if (latest.current.startsWith(text)) edit(latest.current.slice(text.length));
    } catch (rejection) {
      setError(messageOf(rejection));
    } finally {
      setSending(false);
    }
  }

  return { text, sending, error, edit, send };
}
