// The rows of a list that may be too long to lay out at once.
import { type ReactNode, useState } from "react";
import { Button } from "./Button";

const STEP = 100;

interface Props<T> {
  items: T[];
  /** How many show until the user asks for more. */
  first?: number;
  children(item: T): ReactNode;
}

export function Rows<T>({ items, first = STEP, children }: Props<T>) {
  const [limit, setLimit] = useState(first);
  return (
    <>
      {items.slice(0, limit).map(children)}
      {items.length > limit && (
        <li>
          <Button look="link" onClick={() => setLimit(limit + STEP)}>
            and {items.length - limit} more
          </Button>
        </li>
      )}
    </>
  );
}
