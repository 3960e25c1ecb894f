// Edits one line in place: Enter or leaving keeps it, Escape does not.
import { useRef } from "react";

interface Props {
  label: string;
  initial: string;
  /** Gets the initial text if the user backed out. */
  onDone(text: string): void;
}

const select = (input: HTMLInputElement | null) => {
  input?.focus();
  input?.select();
};

export function InlineInput({ label, initial, onDone }: Props) {
  const done = useRef(false);
  const finish = (text: string) => {
    if (!done.current) onDone(text);
    done.current = true;
  };
  return (
    <input
      ref={select}
      className="grow"
      aria-label={label}
      defaultValue={initial}
      onBlur={({ target }) => finish(target.value.trim())}
      onKeyDown={(event) => {
        if (!["Enter", "Escape"].includes(event.key) || event.nativeEvent.isComposing) return;
        event.preventDefault();
        finish(event.key === "Enter" ? event.currentTarget.value.trim() : initial);
      }}
    />
  );
}
