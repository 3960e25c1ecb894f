// Asks for the user's yes or no.
import { useState } from "react";
import type { AnswerParams, Approval } from "../../protocol.generated";
import { request } from "../bridge";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Diff } from "./Diff";

interface Props {
  taskId: string;
  approval: Approval;
  /** How many more approvals wait behind this one. */
  queued: number;
}

export function ApprovalCard({ taskId, approval, queued }: Props) {
  const { id: approvalId, title, reason, command, edit, alwaysAllow } = approval;
  const [feedback, setFeedback] = useState("");
  const [answering, setAnswering] = useState(false);
  const answer = (decision: AnswerParams["decision"]) => {
    setAnswering(true);
    const params = { taskId, approvalId, decision, feedback: feedback.trim() || undefined };
    return request("thermos/answer", params).finally(() => setAnswering(false));
  };
  return (
    <fieldset className="approval" aria-label="Approval" disabled={answering}>
      <div className="row" role="alert">
        <Icon name="shield" />
        <strong className="grow tool-title">{title}</strong>
        {queued > 0 && <span className="muted">{queued} more</span>}
      </div>
      <div className="muted">{reason}</div>
      {command && <pre className="output">{command}</pre>}
      {edit && <Diff edit={edit} applied={false} />}
      <input
        aria-label="Feedback for the model"
        placeholder="Feedback for the model (optional)"
        value={feedback}
        onChange={(event) => setFeedback(event.target.value)}
      />
      <div className="actions">
        <Button look="primary" onClick={() => answer("allow")}>
          Allow
        </Button>
        {alwaysAllow && <Button onClick={() => answer("always")}>Always allow</Button>}
        <Button onClick={() => answer("deny")}>Deny</Button>
      </div>
      {alwaysAllow && <small className="muted">Always allow: {alwaysAllow}</small>}
    </fieldset>
  );
}
