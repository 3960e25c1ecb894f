// What the host and the webview say to each other. No API key appears here.
import type {
  ApprovalMode,
  ChatDelta,
  Comparison,
  Effort,
  Mode,
  ModelList,
  ProfileCatalog,
  ProfileInfo,
  Requests,
  SignInParams,
  TaskState,
} from "../protocol.generated";

export const DOUBLE_CLICK_MS = 500;

export type View = "chat" | "history" | "inputs" | "cache" | "profiles";

export type SidecarStatus =
  { kind: "starting"; message: string } | { kind: "failed"; message: string } | { kind: "ready" };

export interface Choice {
  mode?: Mode;
  profile?: string;
  /** In place of the Profile's own. */
  model?: string;
  /** Null goes back to the Profile's own. */
  effort?: Effort | null;
}

export type Address = Pick<ProfileInfo, "api" | "baseUrl">;

/** Whose models to list: a saved Profile's, or those at the address in its form. */
export interface ModelSource {
  profile?: string;
  address?: Address;
  /** Use the key that `enterKey` got for that address. */
  keyEntered?: boolean;
}

export interface Folder {
  name: string;
  uri: string;
}

export interface Message {
  text: string;
  /** Data URIs. */
  images: string[];
}

/** All that the user has typed for a task and not sent. */
export interface Unsent extends Message {
  /** The text in each waiting card, by the id of its approval. */
  answers: Record<string, string>;
}

export interface Outgoing extends Message {
  taskId: string;
  steer?: boolean;
}

export interface DiffTarget {
  taskId: string;
  /** An approval if the edit is only proposed, and otherwise a turn. */
  itemId: string;
  path: string;
  proposed: boolean;
}

export interface OpenError {
  taskId: string;
  message: string;
  /** Another window or terminal has it, so it can be taken over. */
  openElsewhere: boolean;
}

export interface Comparing {
  /** Present while the logs are being read. */
  percent?: number;
  result?: Comparison;
  /** Whether the run that gave `result` also seeded the pause model. */
  seeded?: boolean;
  error?: string;
}

export interface PanelState {
  sidecar: SidecarStatus;
  keepAlive: boolean;
  comparing: Comparing;
  /** What the user has chosen for the task that the first message will start. */
  next: Choice;
  /** For the messages of this task, or of the next one. Absent for the Profile's own. */
  effort?: Effort;
  /** The mode in which new tasks start. Absent until the user has chosen one. */
  approvals?: ApprovalMode;
  workspace?: string;
  folders: Folder[];
  catalog?: ProfileCatalog;
  /** The names of the Profiles that have a key in secret storage. */
  storedKeys: string[];
  task?: TaskState;
  /** A task whose latest messages can be shown while the rest of it loads. */
  opening?: string;
  /** Tasks at work in the background. */
  others: Pick<TaskState, "taskId" | "status">[];
  /** The path of the task's folder, if that is not one of this window's. */
  otherFolder?: string;
  /** Why a task could not be opened, or is open no longer. */
  openError?: OpenError;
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
  "thermos/signOut",
  "thermos/checkSandbox",
  "thermos/listPermissions",
  "thermos/removePermission",
  "thermos/compact",
  "thermos/undoCompaction",
  "thermos/getReport",
  "thermos/dequeue",
  "thermos/cancelCall",
  "thermos/setChecklist",
  "thermos/getImages",
  "thermos/previewRewind",
  "thermos/rewind",
  "thermos/complete",
  "thermos/listTasks",
  "thermos/renameTask",
  "thermos/testProfile",
] as const satisfies (keyof Requests)[];

export type Relayed = (typeof RELAYED)[number];

export interface FilePlace {
  path: string;
  line?: number;
}

/** What the webview may ask of the host itself. */
export interface Actions {
  ready(): void;
  /** With no task, the draft is that of the next one. */
  loadDraft(owner: { taskId?: string }): Promise<Unsent>;
  saveDraft(changed: Partial<Unsent> & { taskId?: string }): void;
  startTask(): Promise<string>;
  /** Settles once the message is in the chat or the queue, long before its turn ends. */
  send(message: Outgoing): void;
  noteTyping(): void;
  choose(choice: Choice): void;
  /** Not relayed, so that only the host's own confirmation leads to `auto`. */
  chooseApprovals(approvals: ApprovalMode): void;
  preselectApprovals(): void;
  chooseRoot(uri: string): void;
  newTask(): void;
  openTask(taskId: string): void;
  takeOver(taskId: string): void;
  dismissOpenError(): void;
  showView(view: View): void;
  exportTask(taskId: string): void;
  deleteTask(taskId: string): void;
  startDemo(): void;
  /** Not relayed, so that the webview cannot name a folder to read. */
  compare(options: { seed: boolean }): void;
  /** Asks for a key if it needs one. False if the user backed out. */
  saveProfile(profile: ProfileInfo & { keyEntered?: boolean }): Promise<boolean>;
  /** Asks for the key of a Profile that is not saved yet. False if the user backed out. */
  enterKey(profile: Address & { name: string }): Promise<boolean>;
  listModels(search: ModelSource & { query: string; refresh: boolean }): Promise<ModelList>;
  /** Its key goes too. */
  removeProfile(profile: string): void;
  setKey(profile: string): void;
  removeKey(profile: string): void;
  /** Settles once the user has finished in the browser, or given up. */
  signIn(server: SignInParams): void;
  setKeepAlive(enabled: boolean): void;
  openFile(target: FilePlace): void;
  /** A place that a reply names. Its path may be relative to the task's folder, or only a name. */
  openPlace(place: FilePlace): void;
  pickFileIn(folder: string): void;
  openDiff(target: DiffTarget): void;
  openSettings(): void;
  copy(text: string): void;
  restart(): void;
  showLog(): void;
}

export interface Events {
  state: PanelState;
  /** Text to add to a draft. It names the task, since it may arrive before that is rendered. */
  insert: { taskId?: string; text: string };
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

/** The Profile on which a new task would start. */
export function nextProfile({ mode, profile }: Choice, catalog?: ProfileCatalog) {
  return profile ?? (mode === "plan" ? catalog?.planProfile : catalog?.actProfile);
}
