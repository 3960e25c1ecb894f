// Says that the prompt's inputs have changed, and opens the confirmation.
import type { Freshness } from "../../protocol.generated";
import { summaries } from "../../shared/format";
import { Icon } from "../ui/Icon";

interface Props {
  freshness: Freshness;
  onClick(): void;
}

export function RefreshPromptButton({ freshness: { status, changes }, onClick }: Props) {
  if (status === "fresh") return null;
  const stale = status === "stale";
  const lines = stale ? summaries(changes) : ["Whether the inputs have changed is unknown."];
  return (
    <button
      type="button"
      className={`banner refresh ${stale ? "warning" : "info"}`}
      onClick={onClick}
    >
      <Icon name={stale ? "warning" : "question"} />
      <span className="grow">
        <strong>Refresh Prompt Cache</strong>
        {lines.map((line) => (
          <span key={line} className="summary">
            {line}
          </span>
        ))}
      </span>
      <Icon name="chevron-right" />
    </button>
  );
}
