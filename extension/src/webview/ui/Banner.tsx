// A message that stands out, with optional buttons.
import type { ReactNode } from "react";
import { Icon } from "./Icon";

interface Props {
  level: "info" | "warning" | "error";
  icon?: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Banner({ level, icon, actions, children }: Props) {
  return (
    <div className={`banner ${level}`} role={level === "info" ? "status" : "alert"}>
      <Icon name={icon ?? level} />
      <div className="grow">
        {children}
        {actions && <div className="actions">{actions}</div>}
      </div>
    </div>
  );
}
