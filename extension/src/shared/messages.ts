// What the host and the webview say to each other. No API key appears here.
import type {
  ChatDelta,
  FileEdit,
  Mode,
  Preset,
  ProfileCatalog,
  Requests,
  TaskState,
} from "../protocol.generated";

export type View = "chat" | "inputs" | "cache" | "setup";

export type SidecarStatus =
  { kind: "starting"; message: string } | { kind: "failed"; message: string } | { kind: "ready" };

export interface Choice {
  mode?: Mode;
  profile?: string;
}

export interface PanelState {
  sidecar: SidecarStatus;
  keepAlive: boolean;
  /** The mode and Profile of the task that the first message will start. */
  next: Choice;
  workspace?: string;
  catalog?: ProfileCatalog;
  task?: TaskState;
  /** Why the stored task could not be opened. */
  openError?: string;
}

/** The sidecar requests that the webview may make. */
export const RELAYED = [
  "thermos/getChat",
  "thermos/resume",
  "thermos/cancel",
  "thermos/answer",
  "thermos/quoteRefresh",
  "thermos/refreshPrompt",
  "thermos/listInputs",
  "thermos/toggleInput",
  "thermos/consent",
  "thermos/compact",
  "thermos/undoCompaction",
  "thermos/getReport",
] as const satisfies (keyof Requests)[];

export type Relayed = (typeof RELAYED)[number];

/** What the webview may ask of the host itself. */
export interface Actions {
  ready(): void;
  saveDraft(text: string): void;
  /** Settles once the message is in the chat, long before its turn ends. */
  send(text: string): void;
  choose(choice: Choice): void;
  newTask(): void;
  reopenTask(): void;
  startDemo(): void;
  addProfile(preset: Preset): void;
  setKey(profile: string): void;
  setKeepAlive(enabled: boolean): void;
  openFile(target: { path: string; line?: number }): void;
  openDiff(target: { edit: FileEdit; applied: boolean }): void;
  copy(text: string): void;
  restart(): void;
  showLog(): void;
}

export interface Events {
  state: PanelState;
  draft: string;
  chatChanged: ChatDelta;
  catalogChanged: null;
  show: View;
  confirmRefresh: null;
}

export interface Call {
  id: number;
  method: Relayed | keyof Actions;
  params: unknown;
}

export type HostMessage =
  { id: number; result?: unknown; error?: string } | { event: keyof Events; payload: unknown };

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
