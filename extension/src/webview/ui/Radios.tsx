// One choice among a few.
import { useId } from "react";

interface Props<T extends string> {
  legend: string;
  labels: Partial<Record<T, string>>;
  value: T;
  onChange: NoInfer<(value: T) => void>;
}

export function Radios<T extends string>({ legend, labels, value, onChange }: Props<T>) {
  const name = useId();
  return (
    <fieldset className="radios">
      <legend className="muted">{legend}</legend>
      {(Object.keys(labels) as T[]).map((each) => (
        <label key={each} className="row">
          <input
            type="radio"
            name={name}
            checked={each === value}
            onChange={() => onChange(each)}
          />
          {labels[each]}
        </label>
      ))}
    </fieldset>
  );
}
