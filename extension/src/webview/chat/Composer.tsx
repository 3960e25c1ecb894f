// The message box, with the mode, the Profile, and Send or Stop.
import { type KeyboardEvent, useEffect, useRef } from "react";
import type { ProfileCatalog } from "../../protocol.generated";
import { isBusy } from "../../shared/format";
import type { PanelState } from "../../shared/messages";
import { act, on, request } from "../bridge";
import { IconButton } from "../ui/Icon";
import type { Draft } from "./useDraft";

const MODES = [
  { mode: "plan", label: "Plan", hint: "Read and plan; change nothing" },
  { mode: "act", label: "Act", hint: "Edit files and run commands" },
] as const;

interface Props {
  state: PanelState;
  catalog: ProfileCatalog;
  profile?: string;
  draft: Draft;
}

export function Composer({ state: { task, next, sidecar }, catalog, profile, draft }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) box.current?.focus();
    return on("show", () => box.current?.focus());
  }, []);

  const busy = isBusy(task);
  const mode = task?.mode ?? next.mode ?? "act";
  const canSend = sidecar.kind === "ready" && !busy && !draft.sending && draft.text.trim() !== "";
  const names = new Set([...catalog.profiles.map(({ name }) => name), profile ?? ""]);
  const sendOnEnter = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (canSend) void draft.send();
  };

  return (
    <div className="composer">
      <textarea
        ref={box}
        aria-label="Message"
        placeholder={mode === "plan" ? "Ask for a plan" : "Ask for a change"}
        rows={2}
        value={draft.text}
        onChange={(event) => draft.edit(event.target.value)}
        onKeyDown={sendOnEnter}
      />
      <div className="row">
        <fieldset className="segmented" aria-label="Mode">
          {MODES.map((each) => (
            <button
              key={each.mode}
              type="button"
              title={each.hint}
              aria-pressed={each.mode === mode}
              onClick={() => each.mode !== mode && act("choose", { mode: each.mode })}
            >
              {each.label}
            </button>
          ))}
        </fieldset>
        <select
          aria-label="Profile"
          title={task?.model}
          value={profile}
          disabled={task?.simulated}
          onChange={(event) => act("choose", { profile: event.target.value })}
        >
          {[...names].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <span className="grow" />
        {task && busy ? (
          <IconButton
            icon="stop-circle"
            label="Stop"
            onClick={() => request("thermos/cancel", { taskId: task.taskId })}
          />
        ) : (
          <IconButton icon="send" label="Send" disabled={!canSend} onClick={draft.send} />
        )}
      </div>
    </div>
  );
}
