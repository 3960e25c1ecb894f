// Asks for the user's yes or no to an edit, a command or another tool.
import { act } from "../bridge";
import { Diff } from "../chat/Diff";
import { Button } from "../ui/Button";
import { Scroller } from "../ui/Scroller";
import { Card, type CardProps } from "./Card";

export function ApprovalCard(props: CardProps) {
  const { taskId, approval, draft } = props;
  const { id: itemId, command, edit, alwaysAllow } = approval;
  const feedback = draft.answers[itemId] ?? "";
  return (
    <Card {...props} kind="Approval" icon="shield">
      {(answer) => (
        <>
          {command && <Scroller className="output">{command}</Scroller>}
          {edit && (
            <Diff
              edit={edit}
              onOpen={() => act("openDiff", { taskId, itemId, path: edit.path, proposed: true })}
            />
          )}
          <input
            aria-label="Feedback for the model"
            placeholder="Say why, or what to do instead"
            value={feedback}
            onChange={(event) => draft.editAnswer(itemId, event.target.value)}
          />
          <div className="actions">
            <Button look="primary" onClick={() => answer("allow", feedback)}>
              Allow
            </Button>
            {alwaysAllow && (
              <Button onClick={() => answer("always", feedback)}>Always allow</Button>
            )}
            <Button onClick={() => answer("deny", feedback)}>Reject</Button>
          </div>
          {alwaysAllow && <small className="muted">Always allow: {alwaysAllow}</small>}
        </>
      )}
    </Card>
  );
}
