// Opens the whole panel, on a task if one is described.
import { render } from "@testing-library/react";
import type { TaskState } from "../src/protocol.generated";
import { App } from "../src/webview/App";
import { host, state, task } from "./host";

export function open(changed?: Partial<TaskState>) {
  render(<App />);
  host.emit("state", state({ task: changed && task(changed) }));
}
