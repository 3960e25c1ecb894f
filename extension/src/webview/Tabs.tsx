// Switches between the views.
import type { PanelState, View } from "../shared/messages";

const LABELS: Record<View, string> = {
  chat: "Chat",
  history: "History",
  inputs: "Inputs",
  cache: "Cache",
  profiles: "Profiles",
};

interface Props {
  view: View;
  state: PanelState;
  onChange(view: View): void;
}

export function Tabs({ view, state: { task, others }, onChange }: Props) {
  const waiting: Partial<Record<View, boolean>> = {
    chat: view !== "chat" && task?.status === "waiting",
    history: others.some(({ status }) => status === "waiting"),
  };
  return (
    <nav className="tabs" aria-label="Views">
      {(Object.keys(LABELS) as View[]).map((name) => (
        <button
          key={name}
          type="button"
          className={waiting[name] ? "needs-you" : undefined}
          title={waiting[name] ? "A task is waiting for you" : undefined}
          aria-current={view === name ? "page" : undefined}
          onClick={() => onChange(name)}
        >
          {LABELS[name]}
        </button>
      ))}
    </nav>
  );
}
