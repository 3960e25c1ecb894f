// A tool call: its outcome on request, and its progress while it runs.
import { useContext } from "react";
import type { ToolItem } from "../../protocol.generated";
import { request } from "../bridge";
import { MarkdownLabel } from "../markdown/Markdown";
import { Fold } from "../ui/Fold";
import { Icon, IconButton } from "../ui/Icon";
import { Scroller } from "../ui/Scroller";
import { ChatContext } from "./context";
import { Diff, DiffStat } from "./Diff";
import { ItemImages } from "./ItemImages";

const ICONS = {
  running: "loading",
  waiting: "shield",
  done: "check",
  failed: "error",
  denied: "circle-slash",
  cancelled: "debug-stop",
  interrupted: "warning",
};
const LONG_RUNNING = ["run_command", "run_subagent"];
const PROGRESS_LINES = 5;

function outcomeOf({ name, status, refused }: ToolItem): { icon: string; word: string } {
  const unanswered = status === "running" || status === "waiting";
  if (name === "ask_user" && unanswered) return { icon: "question", word: "waiting" };
  if (refused) return { icon: ICONS.denied, word: "refused" };
  return { icon: ICONS[status], word: status === "denied" ? "rejected" : status };
}

export function Tool({ item }: { item: ToolItem }) {
  const { taskId } = useContext(ChatContext);
  const { id: itemId, name, title, status, text, edit, images } = item;
  const live = status === "running" && LONG_RUNNING.includes(name);
  const { icon, word } = outcomeOf(item);
  const summary = (
    <>
      <Icon name={icon} />
      <span className="grow one-line" title={title}>
        {name === "ask_user" ? <MarkdownLabel text={title} /> : title}
      </span>
      {status !== "done" && <span className="outcome muted">{word}</span>}
      {edit && status === "done" && <DiffStat edit={edit} />}
    </>
  );
  return (
    <div className={`tool ${status}`}>
      <Fold summary={summary}>
        {(edit || text) && (
          <>
            {edit && <Diff edit={edit} />}
            {text && <Scroller className="output">{text}</Scroller>}
          </>
        )}
      </Fold>
      {live && (
        <IconButton
          icon="stop-circle"
          label={`Stop ${title}`}
          onClick={() => request("thermos/cancelCall", { taskId, itemId })}
        />
      )}
      {live && text && (
        <pre className="progress">
          {text.trimEnd().split("\n").slice(-PROGRESS_LINES).join("\n")}
        </pre>
      )}
      {Boolean(images) && <ItemImages item={item} />}
    </div>
  );
}
