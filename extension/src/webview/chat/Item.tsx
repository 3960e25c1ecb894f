// One entry of the chat.
import { memo } from "react";
import type { ChatItem, NoticeItem, ToolItem, TurnItem } from "../../protocol.generated";
import { dollars, percent, plural, tokens } from "../../shared/format";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { Diff, DiffStat } from "./Diff";
import { Markdown } from "./Markdown";

const TOOL_ICONS = {
  running: "loading",
  waiting: "shield",
  done: "check",
  failed: "error",
  denied: "circle-slash",
  cancelled: "debug-stop",
};

function Tool({ item: { title, status, text, edit } }: { item: ToolItem }) {
  const summary = (
    <>
      <Icon name={TOOL_ICONS[status]} />
      <span className="grow tool-title" title={title}>
        {title}
      </span>
      {status !== "done" && <span className="muted">{status}</span>}
      {edit && status === "done" && <DiffStat edit={edit} />}
    </>
  );
  return (
    <Fold className={`tool ${status}`} summary={summary}>
      {(edit || text) && (
        <>
          {edit && <Diff edit={edit} applied={status === "done"} />}
          {text && <pre className="output">{text}</pre>}
        </>
      )}
    </Fold>
  );
}

function Notice({ item: { level, text, detail } }: { item: NoticeItem }) {
  const summary = (
    <>
      <Icon name={level} />
      <span className="grow">{text}</span>
    </>
  );
  if (!detail) return <div className={`notice fold-summary ${level}`}>{summary}</div>;
  return (
    <Fold className={`notice ${level}`} summary={summary}>
      <Markdown text={detail} />
    </Fold>
  );
}

function Turn({ item }: { item: TurnItem }) {
  return (
    <div className="turn" title={plural(item.requests, "request")}>
      <span>{tokens(item.promptTokens)} in</span>
      <span>{tokens(item.outputTokens)} out</span>
      <span>
        {item.hitRate === undefined ? "hit rate unknown" : `${percent(item.hitRate)} cached`}
      </span>
      <span>{item.usd === undefined ? "cost unknown" : dollars(item.usd)}</span>
    </div>
  );
}

function content(item: ChatItem) {
  switch (item.kind) {
    case "user":
      return <div className="user">{item.text}</div>;
    case "assistant":
      return <Markdown text={item.text} />;
    case "thinking":
      return (
        <Fold className="thinking" summary={<span>Thinking</span>}>
          <Markdown text={item.text} />
        </Fold>
      );
    case "tool":
      return <Tool item={item} />;
    case "notice":
      return <Notice item={item} />;
    case "turn":
      return <Turn item={item} />;
  }
}

export const Item = memo(({ item }: { item: ChatItem }) => (
  <div className={`item item-${item.kind}`}>{content(item)}</div>
));
