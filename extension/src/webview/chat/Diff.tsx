// A unified diff, coloured, with a way into the editor's diff view.
import type { FileEdit } from "../../protocol.generated";
import { IconButton } from "../ui/Icon";
import { Scroller } from "../ui/Scroller";

const LINES_SHOWN = 400;
const CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

function body({ diff }: FileEdit): string[] {
  const lines = diff.replace(/\r?\n$/, "").split(/\r?\n/);
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  return lines.slice(Math.max(firstHunk, 0));
}

export function DiffStat({ edit }: { edit: FileEdit }) {
  const lines = body(edit);
  const count = (sign: string) => lines.filter((line) => line.startsWith(sign)).length;
  return (
    <span className="diff-stat">
      <span className="added">+{count("+")}</span> <span className="removed">−{count("-")}</span>
    </span>
  );
}

/** In a small card, the unchanged lines before it would be all that is in sight. */
function scrollToFirstChange(lines: HTMLPreElement | null): void {
  const first = lines?.querySelector<HTMLElement>(".added, .removed");
  if (lines && first) lines.scrollTop = first.offsetTop;
}

export function Diff({ edit, onOpen }: { edit: FileEdit; onOpen?(): void }) {
  const lines = body(edit);
  return (
    <div className="diff">
      <div className="row">
        <span className="grow">{edit.path}</span>
        <DiffStat edit={edit} />
        {onOpen && <IconButton icon="diff" label="Open in the diff editor" onClick={onOpen} />}
      </div>
      <Scroller ref={scrollToFirstChange}>
        {lines.slice(0, LINES_SHOWN).map((line, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a diff's lines never move
          <span key={index} className={CLASSES[line.charAt(0)]}>
            {line}
          </span>
        ))}
      </Scroller>
      {lines.length > LINES_SHOWN && (
        <div className="row">{lines.length - LINES_SHOWN} more lines are in the diff editor.</div>
      )}
    </div>
  );
}
