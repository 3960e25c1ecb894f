// Confirms a rewind, an edit and resend, or the undoing of a rewind, naming each file it restores.
import { useState } from "react";
import type { RewindPreview, UserItem } from "../../protocol.generated";
import { plural } from "../../shared/format";
import { request } from "../bridge";
import { imagesOf } from "../composer/images";
import type { Draft } from "../composer/useDraft";
import { useLoaded } from "../hooks";
import { Banner } from "../ui/Banner";
import { Dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { Radios } from "../ui/Radios";
import { Rows } from "../ui/Rows";

export type Rewind = { kind: "rewind" | "edit"; item: UserItem } | { kind: "undo"; item?: never };

const WORDS = {
  rewind: { title: "Rewind to before this message", action: "Rewind" },
  edit: { title: "Edit and resend", action: "Resend" },
  undo: { title: "Undo the rewind", action: "Undo" },
};
const WITH_CHAT = { both: "Chat and files", chat: "Chat only" };
const SCOPES = { ...WITH_CHAT, files: "Files only" };
const CONFLICTS = { keep: "Keep them", overwrite: "Overwrite them" };

function Files({ preview: { files, conflicts, problem } }: { preview: RewindPreview }) {
  const changed = new Set(conflicts);
  // The user must decide about these, so they come first.
  const ordered = files.toSorted((a, b) => Number(changed.has(b)) - Number(changed.has(a)));
  return (
    <>
      {problem && <Banner level="warning">{problem}</Banner>}
      <p>{files.length > 0 ? `Restores ${plural(files.length, "file")}:` : "No file changes."}</p>
      {files.length > 0 && (
        <ul aria-label="Files to restore">
          <Rows items={ordered}>
            {(file) => (
              <li key={file}>
                {file}
                {changed.has(file) && <strong> (changed since, not by this task)</strong>}
              </li>
            )}
          </Rows>
        </ul>
      )}
    </>
  );
}

interface Props {
  taskId: string;
  rewind: Rewind;
  draft: Draft;
  onClose(): void;
}

export function RewindDialog({ taskId, rewind: { kind, item }, draft, onClose }: Props) {
  const [scope, setScope] = useState<keyof typeof SCOPES>("both");
  const [resolution, setResolution] = useState<keyof typeof CONFLICTS>("keep");
  const [text, setText] = useState(item?.text ?? "");
  const target = { taskId, itemId: item?.id };
  const { value: preview, error } = useLoaded(
    () => request("thermos/previewRewind", target),
    JSON.stringify(target),
  );
  const [chat, files] = [scope !== "files", scope !== "chat"];
  const asks = files && Boolean(preview?.conflicts.length);

  async function confirm() {
    // The message's images go with it, so they are fetched first.
    const images = item && chat ? await imagesOf(taskId, item) : [];
    await request("thermos/rewind", {
      ...target,
      chat,
      files,
      conflicts: asks ? resolution : undefined,
    });
    if (kind === "edit") await draft.resend({ text, images });
    else if (item && chat) draft.add({ text, images });
  }

  const ready = (preview || !files) && (kind !== "edit" || text.trim() || item.images);
  return (
    <Dialog
      {...WORDS[kind]}
      error={error}
      onConfirm={ready ? confirm : undefined}
      onClose={onClose}
    >
      {kind === "edit" && (
        <textarea
          aria-label="Edited message"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      )}
      {kind === "rewind" && <p className="muted one-line">{text}</p>}
      {kind === "undo" ? (
        <p className="muted">
          The chat and the files go back to how they were just before it. Any later turn leaves the
          chat.
        </p>
      ) : (
        <Radios
          legend="Go back in"
          labels={kind === "edit" ? WITH_CHAT : SCOPES}
          value={scope}
          onChange={setScope}
        />
      )}
      {files && !preview && !error && (
        <p className="row muted" role="status">
          <Icon name="loading" /> Looking for changed files
        </p>
      )}
      {files && preview && <Files preview={preview} />}
      {asks && (
        <Radios
          legend="Later changes"
          labels={CONFLICTS}
          value={resolution}
          onChange={setResolution}
        />
      )}
    </Dialog>
  );
}
