// The end of a turn: the files that it changed, and what it cost.
import { useContext } from "react";
import type { ChangedFile, TurnItem } from "../../protocol.generated";
import { dollars, percent, plural, tokens } from "../../shared/format";
import { act } from "../bridge";
import { Icon } from "../ui/Icon";
import { Rows } from "../ui/Rows";
import { ChatContext } from "./context";

const ICONS = { added: "new-file", changed: "file", removed: "trash" };
const FILES_SHOWN = 8;

function ChangedFiles({ itemId, files }: { itemId: string; files: ChangedFile[] }) {
  const { taskId } = useContext(ChatContext);
  return (
    <ul className="list changed-files" aria-label="Changed files">
      <Rows items={files} first={FILES_SHOWN}>
        {({ path, status, unsure }) => (
          <li key={path}>
            <button
              type="button"
              className="row"
              title={
                unsure
                  ? `Show how ${path} changed in this turn, maybe not only by Thermos`
                  : `Show what this turn did to ${path}`
              }
              onClick={() => act("openDiff", { taskId, itemId, path, proposed: false })}
            >
              <Icon name={ICONS[status]} />
              <span className="grow one-line">
                <bdi>{path}</bdi>
              </span>
              <small className="muted">{unsure ? `${status} meanwhile` : status}</small>
            </button>
          </li>
        )}
      </Rows>
    </ul>
  );
}

export function Turn({ item }: { item: TurnItem }) {
  const counted = (count: number | undefined) =>
    (item.partial && count !== undefined ? "at least " : "") + tokens(count);
  return (
    <>
      {item.files?.[0] && <ChangedFiles itemId={item.id} files={item.files} />}
      <div className="turn" title={plural(item.requests, "request")}>
        <span>{counted(item.promptTokens)} in</span>
        <span>{counted(item.outputTokens)} out</span>
        <span>
          {item.hitRate === undefined ? "hit rate unknown" : `${percent(item.hitRate)} cached`}
        </span>
        <span>{item.usd === undefined ? "cost unknown" : dollars(item.usd, item.partial)}</span>
      </div>
    </>
  );
}
