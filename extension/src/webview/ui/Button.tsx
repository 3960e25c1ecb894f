// A text button.
import type { ComponentProps } from "react";

type Props = ComponentProps<"button"> & { look?: "primary" | "secondary" | "link" };

export function Button({ look = "secondary", ...rest }: Props) {
  return <button type="button" className={look} {...rest} />;
}
