// Each task's unsent message. The host stores them, so that they outlive the window.
import { useEffect, useRef, useState } from "react";
import { type Message, messageOf } from "../../shared/messages";
import { act, on } from "../bridge";
import { useRevision } from "../hooks";

const EMPTY: Message = { text: "", images: [] };

export interface Draft extends Message {
  sending: boolean;
  /** Why the last send was rejected. */
  error?: string;
  edit(text: string): void;
  /** Puts more after what is there. */
  add(more: Partial<Message>): void;
  removeImage(index: number): void;
  send(steer?: boolean): Promise<void>;
  /** Sends another message. If that is rejected, it joins the draft. */
  resend(message: Message): Promise<void>;
}

function joined(first: Message, { text = "", images = [] }: Partial<Message>): Message {
  const gap = text && /\S$/.test(first.text) ? "\n" : "";
  return { text: first.text + gap + text, images: [...first.images, ...images] };
}

/** Whatever was typed or attached while it was being sent stays. */
function without(now: Message, sent: Message): Message {
  return {
    text: now.text.startsWith(sent.text) ? now.text.slice(sent.text.length) : now.text,
    images: now.images.filter((image) => !sent.images.includes(image)),
  };
}

export function useDraft(taskId: string | undefined): Draft {
  const drafts = useRef(new Map<string | undefined, Message>()).current;
  const loads = useRef(new Map<string | undefined, Promise<void>>()).current;
  const [, rerender] = useRevision();
  const [sending, setSending] = useState(false);
  const [failure, setFailure] = useState<{ owner?: string; message: string }>();
  const draftOf = (owner: string | undefined) => drafts.get(owner) ?? EMPTY;

  function set(owner: string | undefined, draft: Message) {
    const images = draft.images === draftOf(owner).images ? undefined : draft.images;
    drafts.set(owner, draft);
    rerender();
    void act("saveDraft", { taskId: owner, text: draft.text, images });
  }

  function load(owner: string | undefined): Promise<void> {
    const loading =
      loads.get(owner) ??
      act("loadDraft", { taskId: owner }).then((stored) => {
        if (stored.text || stored.images.length > 0) set(owner, joined(stored, draftOf(owner)));
      });
    loads.set(owner, loading);
    return loading;
  }

  const add = (more: Partial<Message>) => set(taskId, joined(draftOf(taskId), more));
  // biome-ignore lint/correctness/useExhaustiveDependencies: both functions vary only with the task
  useEffect(() => {
    void load(taskId);
    return on("insert", ({ taskId: owner, text }) =>
      load(owner).then(() => set(owner, joined(draftOf(owner), { text }))),
    );
  }, [taskId]);

  async function send(steer?: boolean) {
    const message = draftOf(taskId);
    let owner = taskId;
    setSending(true);
    setFailure(undefined);
    try {
      if (owner === undefined) {
        owner = await act("startTask");
        await load(owner);
        set(owner, joined(draftOf(undefined), draftOf(owner)));
        set(undefined, EMPTY);
      }
      await act("send", { taskId: owner, ...message, steer });
      set(owner, without(draftOf(owner), message));
    } catch (rejection) {
      setFailure({ owner, message: messageOf(rejection) });
    } finally {
      setSending(false);
    }
  }

  async function resend(message: Message) {
    try {
      if (taskId) await act("send", { taskId, ...message });
    } catch (rejection) {
      add(message);
      setFailure({ owner: taskId, message: messageOf(rejection) });
    }
  }

  const draft = draftOf(taskId);
  return {
    ...draft,
    sending,
    error: failure?.owner === taskId ? failure?.message : undefined,
    edit: (text) => set(taskId, { ...draftOf(taskId), text }),
    add,
    removeImage: (index) => set(taskId, { ...draft, images: draft.images.toSpliced(index, 1) }),
    send,
    resend,
  };
}
