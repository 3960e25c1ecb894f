// The list of completions. The keyboard stays in the message box.
import type { Completion } from "../../protocol.generated";

export const COMPLETIONS = "completions";

interface Props {
  choices: Completion[];
  active: number;
  accept(choice: Completion): void;
}

const reveal = (option: HTMLElement | null) => void option?.scrollIntoView({ block: "nearest" });

export function Completions({ choices, active, accept }: Props) {
  if (choices.length === 0) return null;
  return (
    <div
      id={COMPLETIONS}
      className="completions"
      role="listbox"
      aria-label="Completions"
      tabIndex={0}
    >
      {choices.map((choice, index) => (
        <div
          key={choice.text}
          id={`${COMPLETIONS}-${index}`}
          ref={index === active ? reveal : undefined}
          role="option"
          tabIndex={-1}
          aria-selected={index === active}
          title={choice.detail}
          onMouseDown={(event) => {
            event.preventDefault();
            accept(choice);
          }}
        >
          {choice.label} <small>{choice.detail}</small>
        </div>
      ))}
    </div>
  );
}
