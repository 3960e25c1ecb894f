// The model's checklist, which the user can tick, reword and add to.
import { useState } from "react";
import type { ChecklistItem, TaskState } from "../../protocol.generated";
import { request } from "../bridge";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { Icon, IconButton } from "../ui/Icon";
import { InlineInput } from "../ui/InlineInput";

export function FocusChain({ task: { taskId, checklist } }: { task: TaskState }) {
  const [editing, setEditing] = useState<number>();
  if (checklist.length === 0) return null;
  const replace = (index: number, ...items: ChecklistItem[]) =>
    request("thermos/setChecklist", { taskId, items: checklist.toSpliced(index, 1, ...items) });
  const editor = (index: number, step: ChecklistItem) => (
    <InlineInput
      label="Step"
      initial={step.text}
      onDone={(text) => {
        setEditing(undefined);
        if (text && text !== step.text) void replace(index, { ...step, text });
      }}
    />
  );
  const summary = (
    <>
      <Icon name="checklist" />
      <strong>
        {checklist.filter(({ done }) => done).length}/{checklist.length}
      </strong>
      <span className="grow one-line">
        {checklist.find(({ done }) => !done)?.text ?? "All done"}
      </span>
    </>
  );
  return (
    <section className="focus-chain" aria-label="Focus Chain">
      <Fold summary={summary}>
        <ul className="list">
          {checklist.map((step, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a step is known only by its place
            <li key={index} className="row">
              {editing === index ? (
                editor(index, step)
              ) : (
                <label className={`row grow ${step.done ? "muted" : ""}`}>
                  <input
                    type="checkbox"
                    checked={step.done}
                    onChange={() => replace(index, { ...step, done: !step.done })}
                  />
                  {step.text}
                </label>
              )}
              <IconButton
                icon="edit"
                label={`Reword step ${index + 1}`}
                onClick={() => setEditing(index)}
              />
              <IconButton
                icon="close"
                label={`Remove step ${index + 1}`}
                onClick={() => replace(index)}
              />
            </li>
          ))}
          <li className="row">
            {editing === checklist.length ? (
              editor(editing, { text: "", done: false })
            ) : (
              <Button look="link" onClick={() => setEditing(checklist.length)}>
                Add a step
              </Button>
            )}
          </li>
        </ul>
      </Fold>
    </section>
  );
}
