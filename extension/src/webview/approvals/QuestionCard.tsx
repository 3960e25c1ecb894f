// A question from the model: pick one of its options, answer in other words, or both.
import { Markdown, MarkdownLabel } from "../markdown/Markdown";
import { Button } from "../ui/Button";
import { Card, type CardProps } from "./Card";

const FIELD = { label: "Your answer", placeholder: "Your answer", onEnter: "allow" } as const;

export function QuestionCard(props: CardProps) {
  const { title, options } = props.approval;
  return (
    <Card
      {...props}
      kind="Question"
      icon="question"
      heading={<Markdown text={title} />}
      field={FIELD}
      subject={(answer) =>
        [...new Set(options)].map((option) => (
          <Button key={option} onClick={() => answer("allow", option)}>
            <MarkdownLabel text={option} />
          </Button>
        ))
      }
    >
      {(answer, typed) => (
        <div className="actions">
          <Button look="primary" disabled={!typed} onClick={() => answer("allow")}>
            Answer
          </Button>
          <Button onClick={() => answer("deny")}>Skip</Button>
        </div>
      )}
    </Card>
  );
}
