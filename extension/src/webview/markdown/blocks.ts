// Cuts Markdown where its parts render alike apart, so that a stream renders only the last again.
const FENCE = /^\s*(`{3,}|~{3,})(.*)/;
const CONTINUATION = /^(\s|[-*+]\s|\d+[.)]\s|$)/;
const DEFINITION = /^ {0,3}\[[^\]\n]+\]:/m;

export function blocksOf(text: string): string[] {
  if (DEFINITION.test(text)) return [text];
  const blocks = [""];
  let fence = "";
  let afterBlank = false;
  for (const line of text.split(/(?<=\n)/)) {
    if (!fence && afterBlank && !CONTINUATION.test(line)) blocks.push("");
    blocks[blocks.length - 1] += line;
    afterBlank = line.trim() === "";
    const [, marks = "", rest = ""] = FENCE.exec(line) ?? [];
    if (!fence) fence = marks;
    else if (marks.startsWith(fence) && !rest.trim()) fence = "";
  }
  return blocks;
}
