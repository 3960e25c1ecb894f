// Recognises the places in files that a reply names.
import type { FilePlace } from "../../shared/messages";

/** No scheme and no `//`, which would name another machine. Then `:12`, `:12-20` or `#L12`. */
const PLACE = /^(\/?(?:[\w.@+-]+\/)*[\w.@+-]*\.[a-z]\w*)(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/i;
const LONGEST = 300;

/** `options.limit` looks like a file too, so a bare name counts only as the `label` of its link. */
export function placeIn(text: string, label?: string): FilePlace | undefined {
  const [, path, line] = (text.length <= LONGEST && PLACE.exec(text)) || [];
  if (!path || !(line || path.includes("/") || label === path)) return undefined;
  return { path, line: Number(line) || undefined };
}
