// The images of a message or a tool's result, fetched only while it is on screen.
import { useContext } from "react";
import type { ToolItem, UserItem } from "../../protocol.generated";
import { imagesOf } from "../composer/images";
import { useLoaded } from "../hooks";
import { Thumbnails } from "../ui/Thumbnails";
import { ChatContext } from "./context";

export function ItemImages({ item }: { item: UserItem | ToolItem }) {
  const { taskId, isOpen } = useContext(ChatContext);
  const { value = [], error } = useLoaded(
    async () => (isOpen ? imagesOf(taskId, item) : []),
    `${item.id} ${isOpen}`,
  );
  return error ? <div className="muted">{error}</div> : <Thumbnails uris={value} />;
}
