// Ticks off the walkthrough's steps when they have really happened, and not when they are clicked.
import * as vscode from "vscode";
import type { Host } from "./host";

export function followWalkthrough({ sidecar, profiles, task }: Host): vscode.Disposable[] {
  const { executeCommand } = vscode.commands;
  const steps: Record<string, () => unknown> = {
    panel: () => sidecar.status.kind === "ready",
    demo: () => task.state?.simulated,
    model: () => profiles.catalog?.profiles.some((profile) => !profile.needsKey),
    task: () => task.state?.status === "running" && !task.state.simulated,
  };
  function check(): void {
    for (const [name, isDone] of Object.entries(steps)) {
      if (!isDone()) continue;
      delete steps[name];
      void executeCommand("setContext", `thermos.done.${name}`, true);
      // The editor misses a key that was set before it first showed a walkthrough.
      const step = `thermos.thermos#start#${name}`;
      executeCommand("welcome.markStepComplete", step).then(undefined, () => {});
    }
  }
  return [sidecar, profiles, task].map((part) => part.onDidChange(check));
}
