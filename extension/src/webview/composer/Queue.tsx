// Messages that wait for the turn, or that Stop left over.
import type { QueuedMessage, TaskState } from "../../protocol.generated";
import { isBusy, plural } from "../../shared/format";
import { request } from "../bridge";
import { Icon, IconButton } from "../ui/Icon";
import { focusMessageBox } from "./focus";
import { imagesOf } from "./images";
import type { Draft } from "./useDraft";

export function Queue({ task, draft }: { task: TaskState; draft: Draft }) {
  const { taskId, queued } = task;
  if (queued.length === 0) return null;
  const remove = ({ id }: QueuedMessage) =>
    request("thermos/dequeue", { taskId, itemId: id }).then(focusMessageBox);
  const takeBack = async (message: QueuedMessage) => {
    const images = await imagesOf(taskId, message);
    await remove(message);
    return { text: message.text, images };
  };
  return (
    <ul className="list queue" aria-label="Queued messages">
      {queued.map((message) => (
        <li key={message.id} className="row">
          <Icon name={message.steer ? "debug-step-into" : "watch"} />
          <span className="grow one-line" title={message.text}>
            {message.steer && <span className="muted">Steering: </span>}
            {message.text}
          </span>
          {message.images > 0 && <small className="muted">{plural(message.images, "image")}</small>}
          {!isBusy(task) && (
            <IconButton
              icon="send"
              label="Send now"
              onClick={() => takeBack(message).then(draft.resend)}
            />
          )}
          <IconButton icon="edit" label="Edit" onClick={() => takeBack(message).then(draft.add)} />
          <IconButton icon="close" label="Remove" onClick={() => remove(message)} />
        </li>
      ))}
    </ul>
  );
}
