// Preformatted text that the keyboard can scroll.
import type { ComponentProps } from "react";

export function Scroller(props: ComponentProps<"pre">) {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must take the focus
  return <pre tabIndex={0} {...props} />;
}
