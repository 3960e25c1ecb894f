// The frame of anything that waits for the user, and the way to answer it.
import { type ReactNode, useState } from "react";
import type { AnswerParams, Approval } from "../../protocol.generated";
import { request } from "../bridge";
import { focusMessageBox } from "../composer/focus";
import type { Draft } from "../composer/useDraft";
import { Icon } from "../ui/Icon";

export interface CardProps {
  taskId: string;
  approval: Approval;
  draft: Draft;
}

type Answer = (decision: AnswerParams["decision"], feedback?: string) => Promise<unknown>;

interface Props extends CardProps {
  kind: string;
  icon: string;
  children(answer: Answer): ReactNode;
}

export function Card({ taskId, approval, draft, kind, icon, children }: Props) {
  const { id, title, reason } = approval;
  const [answering, setAnswering] = useState(false);
  const answer: Answer = (decision, feedback) => {
    setAnswering(true);
    focusMessageBox();
    const params = { taskId, approvalId: id, decision, feedback: feedback?.trim() || undefined };
    const accepted = request("thermos/answer", params);
    return draft.settleAnswer(id, accepted).finally(() => setAnswering(false));
  };
  return (
    <fieldset className="approval" aria-label={kind} disabled={answering}>
      <div className="row" role="alert">
        <Icon name={icon} />
        <strong className="grow">{title}</strong>
      </div>
      {reason && <div className="muted">{reason}</div>}
      {children(answer)}
    </fieldset>
  );
}
