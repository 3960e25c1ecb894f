// The one confirmation for Refresh Prompt Cache: Append or Rebuild, each with its price.
import { useEffect, useRef, useState } from "react";
import type { RefreshMethod, RefreshQuote, TaskState } from "../../protocol.generated";
import { dollars } from "../../shared/format";
import { messageOf } from "../../shared/messages";
import { request } from "../bridge";
import { useLoaded } from "../hooks";
import { Banner } from "../ui/Banner";
import { Button } from "../ui/Button";

function methods(quote: RefreshQuote) {
  return [
    { method: "append", label: "Append", note: quote.appendNote, usd: quote.appendUsd },
    { method: "rebuild", label: "Rebuild", note: quote.rebuildNote, usd: quote.rebuildUsd },
  ] as const;
}

function Changes({ quote: { changes } }: { quote: RefreshQuote }) {
  if (changes.length === 0) return <p className="muted">No changes were found.</p>;
  return (
    <ul>
      {changes.map(({ summary, appendable }) => (
        <li key={summary}>
          {summary}
          {!appendable && <span className="muted"> (needs a rebuild)</span>}
        </li>
      ))}
    </ul>
  );
}

export function RefreshDialog({ task, onClose }: { task: TaskState; onClose(): void }) {
  const { taskId, freshness } = task;
  const dialog = useRef<HTMLDialogElement>(null);
  const [picked, setPicked] = useState<RefreshMethod>();
  const [sending, setSending] = useState(false);
  const [failure, setFailure] = useState<string>();
  const { value: quote, error } = useLoaded(
    () => request("thermos/quoteRefresh", { taskId }),
    JSON.stringify([taskId, freshness]),
  );
  const loaded = Boolean(quote ?? error);
  useEffect(() => {
    if (!loaded) return;
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input:checked")?.focus();
  }, [loaded]);

  const method = (quote?.canAppend && picked) || quote?.preselected;
  const confirm = (event: { preventDefault(): void }) => {
    event.preventDefault();
    if (!method) return;
    setSending(true);
    request("thermos/refreshPrompt", { taskId, method })
      .then(onClose, (rejection) => setFailure(messageOf(rejection)))
      .finally(() => setSending(false));
  };

  return (
    <dialog ref={dialog} aria-labelledby="refresh-title" onClose={onClose}>
      <form onSubmit={confirm}>
        <h2 id="refresh-title">Refresh Prompt Cache</h2>
        {quote && <Changes quote={quote} />}
        {quote &&
          methods(quote).map((each) => (
            <label key={each.method} className="choice">
              <input
                type="radio"
                name="method"
                checked={each.method === method}
                disabled={each.method === "append" && !quote.canAppend}
                onChange={() => setPicked(each.method)}
              />
              <strong>{each.label}</strong>
              <span>{each.usd === undefined ? "price unknown" : dollars(each.usd)}</span>
              <span className="muted note">{each.note}</span>
            </label>
          ))}
        {(error ?? failure) && <Banner level="error">{error ?? failure}</Banner>}
        <div className="actions">
          <Button look="primary" type="submit" disabled={!method || sending}>
            Refresh
          </Button>
          <Button onClick={() => dialog.current?.close()}>Cancel</Button>
        </div>
      </form>
    </dialog>
  );
}
