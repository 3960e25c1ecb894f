// A question from the model: pick one of its options, or answer in other words.
import { Button } from "../ui/Button";
import { Card, type CardProps } from "./Card";

export function QuestionCard(props: CardProps) {
  const { approval, draft } = props;
  const text = draft.answers[approval.id] ?? "";
  return (
    <Card {...props} kind="Question" icon="question">
      {(answer) => (
        <form
          className="question"
          onSubmit={(event) => {
            event.preventDefault();
            void answer("allow", text);
          }}
        >
          {[...new Set(approval.options)].map((option) => (
            <Button key={option} onClick={() => answer("allow", option)}>
              {option}
            </Button>
          ))}
          <input
            aria-label="Your answer"
            placeholder="Your answer"
            value={text}
            onChange={(event) => draft.editAnswer(approval.id, event.target.value)}
          />
          <div className="actions">
            <Button look="primary" type="submit" disabled={!text.trim()}>
              Answer
            </Button>
            <Button onClick={() => answer("deny")}>Skip</Button>
          </div>
        </form>
      )}
    </Card>
  );
}
