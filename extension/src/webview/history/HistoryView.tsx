// The stored tasks, newest first, with a search of their chats.
import { useState } from "react";
import type { PanelState } from "../../shared/messages";
import { request } from "../bridge";
import { useLoaded, useRevision, useSettled } from "../hooks";
import { Banner } from "../ui/Banner";
import { Button } from "../ui/Button";
import { TaskRow } from "./TaskRow";

const PAGE = 50;

export function HistoryView({ state: { task, others, folders, sidecar } }: { state: PanelState }) {
  const [typed, setTyped] = useState("");
  const [everywhere, setEverywhere] = useState(folders.length === 0);
  const [limit, setLimit] = useState(PAGE);
  const [revision, reload] = useRevision();
  const params = {
    workspaces: everywhere ? undefined : folders.map(({ uri }) => uri),
    query: useSettled(typed.trim()) || undefined,
    limit,
  };
  const { value: list, error } = useLoaded(
    () => request("thermos/listTasks", params),
    JSON.stringify([params, revision, sidecar.kind, task?.status, task?.title, others]),
  );
  return (
    <div className="page history">
      <input
        type="search"
        aria-label="Search tasks"
        placeholder="Search titles and messages"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <label className="row">
        <input type="checkbox" checked={everywhere} onChange={() => setEverywhere(!everywhere)} />
        All workspaces
      </label>
      {error && <Banner level="error">{error}</Banner>}
      {list?.tasks.length === 0 && (
        <p className="muted">{params.query ? "No task matches." : "No tasks yet."}</p>
      )}
      <ul className="list" aria-label="Tasks">
        {list?.tasks.map((each) => (
          <TaskRow
            key={each.taskId}
            task={each}
            current={each.taskId === task?.taskId}
            showFolder={everywhere || folders.length > 1}
            onChange={reload}
          />
        ))}
      </ul>
      {list?.hasMore && <Button onClick={() => setLimit(limit + PAGE)}>Show more</Button>}
    </div>
  );
}
