// What the user said, and the checkpoint before it.
import { useContext } from "react";
import type { UserItem } from "../../protocol.generated";
import { IconButton } from "../ui/Icon";
import { ChatContext } from "./context";
import { ItemImages } from "./ItemImages";

export function UserMessage({ item }: { item: UserItem }) {
  const { startRewind } = useContext(ChatContext);
  return (
    <div className="user">
      {Boolean(item.images) && <ItemImages item={item} />}
      {item.text}
      {startRewind && (
        <div className="hover-actions">
          <IconButton
            icon="edit"
            label="Edit and resend"
            onClick={() => startRewind({ kind: "edit", item })}
          />
          <IconButton
            icon="discard"
            label="Rewind to here"
            onClick={() => startRewind({ kind: "rewind", item })}
          />
        </div>
      )}
    </div>
  );
}
