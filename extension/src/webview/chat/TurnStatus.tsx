// What the turn is doing, or why it stopped.
import type { Retry, TaskState } from "../../protocol.generated";
import { duration } from "../../shared/format";
import { Pending } from "../approvals/Pending";
import { request } from "../bridge";
import type { Draft } from "../composer/useDraft";
import { useNow } from "../hooks";
import { Banner } from "../ui/Banner";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";

function RetryCountdown({ retry }: { retry: Retry }) {
  const wait = retry.at - useNow();
  return (
    <Banner level="warning" icon="history">
      {retry.reason}
      <div aria-live="off">{wait > 0 ? `Retrying in ${duration(wait)}.` : "Retrying."}</div>
    </Banner>
  );
}

export function TurnStatus({ task, draft }: { task: TaskState; draft: Draft }) {
  const { taskId, status, retry, error } = task;
  if (task.pending.length > 0) return <Pending task={task} draft={draft} />;
  if (retry) return <RetryCountdown retry={retry} />;
  if (status === "running") {
    return (
      <div className="working row muted" role="status">
        <Icon name="loading" /> Working
      </div>
    );
  }
  if (!error) return null;
  const resume = () => request("thermos/resume", { taskId });
  return (
    <Banner
      level={status === "failed" ? "error" : "warning"}
      actions={<Button onClick={resume}>Retry</Button>}
    >
      {error}
    </Banner>
  );
}
