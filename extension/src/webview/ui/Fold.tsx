// A disclosure whose content is rendered only while it is open.
import { type ReactNode, useState } from "react";
import { Icon } from "./Icon";

interface Props {
  summary: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Fold({ summary, className = "", children }: Props) {
  const [open, setOpen] = useState(false);
  return (
    <div className={`fold ${className}`}>
      <button
        type="button"
        className="fold-summary"
        aria-expanded={open}
        disabled={!children}
        onClick={() => setOpen(!open)}
      >
        {summary}
        {children && <Icon name={open ? "chevron-down" : "chevron-right"} />}
      </button>
      {open && <div className="fold-body">{children}</div>}
    </div>
  );
}
