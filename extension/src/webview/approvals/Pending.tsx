// Everything that waits for the user, each in the card that fits it.
import type { TaskState } from "../../protocol.generated";
import type { Draft } from "../composer/useDraft";
import { Button } from "../ui/Button";
import { ApprovalCard } from "./ApprovalCard";
import { Card, type CardProps } from "./Card";
import { QuestionCard } from "./QuestionCard";

function LimitCard(props: CardProps) {
  return (
    <Card {...props} kind="Limit" icon="debug-pause">
      {(answer) => (
        <div className="actions">
          <Button look="primary" onClick={() => answer("allow")}>
            Continue
          </Button>
          <Button onClick={() => answer("deny")}>End the turn</Button>
        </div>
      )}
    </Card>
  );
}

export function Pending({ task: { taskId, pending }, draft }: { task: TaskState; draft: Draft }) {
  return pending.map((approval) => {
    const Fitting = approval.isLimit ? LimitCard : approval.options ? QuestionCard : ApprovalCard;
    return <Fitting key={approval.id} taskId={taskId} approval={approval} draft={draft} />;
  });
}
