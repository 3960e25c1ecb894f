// The chat, and everything that sits above the composer.
import type { ProfileCatalog } from "../../protocol.generated";
import type { PanelState } from "../../shared/messages";
import { act } from "../bridge";
import { ColdCacheNotice } from "../cache/ColdCacheNotice";
import { Meters } from "../cache/Meters";
import { PromptCacheHealthBanner } from "../cache/PromptCacheHealthBanner";
import { MissingKey } from "../setup/MissingKey";
import { Banner } from "../ui/Banner";
import { Button } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Problems } from "../ui/Problems";
import { Composer } from "./Composer";
import { Transcript } from "./Transcript";
import { TurnStatus } from "./TurnStatus";
import type { Draft } from "./useDraft";

function Welcome({ workspace }: { workspace?: string }) {
  return (
    <div className="empty">
      <Icon name="flame" />
      <h2>{workspace ? "What shall we change?" : "Open a folder to begin"}</h2>
      <p>Thermos reads your code, proposes edits and runs commands with your approval.</p>
    </div>
  );
}

function OpenError({ message }: { message: string }) {
  const actions = (
    <>
      <Button onClick={() => act("reopenTask")}>Try again</Button>
      <Button onClick={() => act("newTask")}>New task</Button>
    </>
  );
  return (
    <Banner level="error" actions={actions}>
      Your last task could not be opened. {message}
    </Banner>
  );
}

interface Props {
  state: PanelState;
  catalog: ProfileCatalog;
  draft: Draft;
}

export function ChatView({ state, catalog, draft }: Props) {
  const { task, next, openError, workspace } = state;
  const connected = state.sidecar.kind === "ready";
  const profile = task?.profile ?? next.profile ?? catalog.default ?? catalog.profiles[0]?.name;
  const lacksKey = catalog.profiles.find(({ name, needsKey }) => name === profile && needsKey);
  return (
    <>
      {task ? (
        <Transcript key={task.taskId} task={task} connected={connected} />
      ) : (
        <Welcome workspace={workspace} />
      )}
      <div className="dock">
        <Problems problems={catalog.problems} />
        {openError && <OpenError message={openError} />}
        {lacksKey && !task?.simulated && <MissingKey profile={lacksKey.name} />}
        {task && connected && (
          <>
            <PromptCacheHealthBanner health={task.health} />
            <TurnStatus task={task} />
            <ColdCacheNotice task={task} />
          </>
        )}
        {draft.error && <Banner level="error">{draft.error}</Banner>}
      </div>
      <Composer state={state} catalog={catalog} profile={profile} draft={draft} />
      {task && <Meters task={task} />}
    </>
  );
}
