// A unified diff, coloured, with a way into the editor's diff view.
import type { FileEdit } from "../../protocol.generated";
import { act } from "../bridge";
import { IconButton } from "../ui/Icon";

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

export function Diff({ edit, applied }: { edit: FileEdit; applied: boolean }) {
  const lines = body(edit);
  const open = () => act("openDiff", { edit, applied });
  return (
    <div className="diff">
      <div className="row">
        <span className="grow">{edit.path}</span>
        <DiffStat edit={edit} />
        <IconButton icon="diff" label="Open in the diff editor" onClick={open} />
      </div>
      <pre>
        {lines.slice(0, LINES_SHOWN).map((line, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a diff's lines never move
          <span key={index} className={CLASSES[line.charAt(0)]}>
            {line}
          </span>
        ))}
      </pre>
      {lines.length > LINES_SHOWN && (
        <div className="row">{lines.length - LINES_SHOWN} more lines are in the diff editor.</div>
      )}
    </div>
  );
}
