// One entry of the chat.
import { memo } from "react";
import type { AssistantItem, ChatItem, NoticeItem } from "../../protocol.generated";
import { Markdown } from "../markdown/Markdown";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { Tool } from "./Tool";
import { Turn } from "./Turn";
import { UserMessage } from "./UserMessage";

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

function Reply({ item: { text, cut } }: { item: AssistantItem }) {
  return (
    <>
      <Markdown text={text} />
      {cut && (
        <small className="row muted">
          <Icon name="debug-disconnect" /> This reply was cut off.
        </small>
      )}
    </>
  );
}

function content(item: ChatItem) {
  switch (item.kind) {
    case "user":
      return <UserMessage item={item} />;
    case "assistant":
      return <Reply item={item} />;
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
