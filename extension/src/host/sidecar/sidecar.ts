// Keeps one sidecar running, and carries requests and notifications to and from it.
import * as vscode from "vscode";
import { CloseAction, ErrorAction, ErrorCodes, LanguageClient } from "vscode-languageclient/node";
import type { ClientRequests, Notifications, Requests } from "../../protocol.generated";
import { messageOf, type SidecarStatus } from "../../shared/messages";
import { warn } from "../editor/notifications";
import { installExtra, launch, whereToLook } from "./launch";
import type { SidecarProcess } from "./process";

const BACKOFF_MS = [500, 2000, 5000, 15_000];
const STABLE_MS = 60_000;
/** Long enough for a virus scanner to read a new Python environment. */
const ANSWER_SECONDS = 30;
const EXIT_LAG_MS = 500;

/** The panel reports failures, so the client's own pop-ups would say everything twice. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

/** A verbose trace, which a workspace's settings can ask for, would put the API keys in the log. */
const NO_TRACE = {
  logLevel: vscode.LogLevel.Off,
  onDidChangeLogLevel: new vscode.EventEmitter<vscode.LogLevel>().event,
} as vscode.LogOutputChannel;

interface Editor {
  /** A new process's first request, which any real sidecar answers at once. */
  configure(): Promise<unknown>;
  /** Brings it up to date before it counts as ready. This may wait for the user's keychain. */
  restore(): Promise<void>;
  answers: {
    [M in keyof ClientRequests]: (
      params: ClientRequests[M]["params"],
    ) => Promise<ClientRequests[M]["result"]>;
  };
}

/** The connection to the sidecar, which outlasts each crash and restart of its process. */
export class Sidecar {
  status: SidecarStatus = { kind: "starting", message: "Starting" };
  /** Whether anything in this window has needed it yet. */
  wanted = false;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly handlers = new Map<string, vscode.EventEmitter<unknown>>();
  private running?: { client: LanguageClient; program: SidecarProcess; extras: Set<string> };
  private latest: Promise<void> = Promise.resolve();
  private queued = false;
  private crashes = 0;
  private timer?: NodeJS.Timeout;
  private abandonStart?: () => void;
  private closed = false;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
    private readonly editor: Editor,
  ) {}

  /** Subscribe before the first start. */
  on<M extends keyof Notifications>(method: M, listener: (params: Notifications[M]) => void) {
    const emitter = this.handlers.get(method) ?? new vscode.EventEmitter<unknown>();
    this.handlers.set(method, emitter);
    return emitter.event(listener as (params: unknown) => void);
  }

  async request<M extends keyof Requests>(
    method: M,
    params: Requests[M]["params"],
  ): Promise<Requests[M]["result"]> {
    if (!this.running?.client.isRunning()) throw new Error("The Thermos sidecar is not running.");
    return this.running.client.sendRequest<never>(method, params).catch((error) => {
      if (error?.code !== ErrorCodes.PendingResponseRejected) throw error;
      throw new Error("The Thermos sidecar stopped before it answered.");
    });
  }

  /** Each process gets one try. It finds the new packages without a restart. */
  async provide(extra: string): Promise<void> {
    const running = this.running;
    if (!running || running.extras.has(extra)) return;
    running.extras.add(extra);
    await installExtra(this.context, this.log, running.program, extra).catch((error) =>
      warn(`${messageOf(error)} To try again, run Thermos: Restart Sidecar.`),
    );
  }

  startIfNeeded(reason: string): void {
    if (!this.wanted) void this.restart(reason);
  }

  /** Waits for the first start, or for any that is under way or due after a crash. */
  async ready(): Promise<void> {
    this.startIfNeeded("a command needs it");
    while (this.status.kind === "starting" || this.queued) {
      await new Promise<void>((resolve) => {
        const listener = this.onDidChange(() => resolve(void listener.dispose()));
      });
    }
    if (this.status.kind === "failed") throw new Error(this.status.message);
  }

  /** However many calls arrive during a start, one more start follows it. */
  restart(reason: string): Promise<void> {
    this.log.info(`Starting the sidecar: ${reason}`);
    this.wanted = true;
    clearTimeout(this.timer);
    this.abandonStart?.();
    if (!this.queued) {
      this.queued = true;
      this.latest = this.latest.then(() => {
        this.queued = false;
        return this.start();
      });
    }
    return this.latest;
  }

  /** For good: a start that is under way or queued leaves no process behind. */
  async close(): Promise<void> {
    this.closed = true;
    this.abandonStart?.();
    await this.stop();
  }

  private async stop(): Promise<void> {
    clearTimeout(this.timer);
    const running = this.running;
    this.running = undefined;
    // The client logs a failure to stop, and never ends a process that it did not start.
    if (running?.client.isRunning()) await running.client.stop().catch(() => {});
    await running?.program.end();
  }

  private get superseded(): boolean {
    return this.queued || this.closed;
  }

  private async start(): Promise<void> {
    if (this.closed) return;
    this.setStatus({ kind: "starting", message: "Starting" });
    const launching = new AbortController();
    this.abandonStart = () => launching.abort();
    await this.stop();
    try {
      const program = await launch(this.context, this.log, launching.signal, (message) => {
        this.log.info(message);
        this.setStatus({ kind: "starting", message });
      });
      if (this.superseded) return await program.end();
      const client = this.connect(program);
      this.running = { client, program, extras: new Set() };
      await this.bringUp(client, program);
      this.watch(program);
      this.setStatus({ kind: "ready" });
    } catch (error) {
      await this.stop();
      if (this.superseded) return;
      this.log.error(`The sidecar did not start: ${messageOf(error)}`);
      this.setStatus({ kind: "failed", message: messageOf(error) });
    }
  }

  /** Fails if the program stops or stays silent, or as soon as another start is wanted. */
  private bringUp(client: LanguageClient, program: SidecarProcess): Promise<void> {
    return new Promise((resolve, reject) => {
      const fail = (what: string) => {
        clearTimeout(silence);
        reject(new Error(`${program.child.spawnfile} ${what}. ${whereToLook()}`));
      };
      const silence = setTimeout(
        () => fail(`started, but did not answer within ${ANSWER_SECONDS} seconds, so it was ended`),
        ANSWER_SECONDS * 1000,
      );
      this.abandonStart = () => fail("is no longer wanted");
      void program.exited.then((how) => fail(`stopped while starting (${how})`));
      const steps = async () => {
        await client.start();
        await this.editor.configure();
        clearTimeout(silence);
        await this.editor.restore();
      };
      steps().then(resolve, (error) => {
        // A broken pipe is followed by an exit, which says more.
        const cause = messageOf(error).replace(/\.$/, "");
        setTimeout(() => fail(`could not be used: ${cause}`), EXIT_LAG_MS);
      });
    });
  }

  private connect(program: SidecarProcess): LanguageClient {
    const client = new QuietClient("thermos", "Thermos", async () => program.child, {
      outputChannel: this.log,
      traceOutputChannel: NO_TRACE,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          void program.end(); // Alive with its output closed, it would never be replaced.
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
    });
    for (const [method, emitter] of this.handlers) {
      client.onNotification(method, (params) => emitter.fire(params));
    }
    client.onNotification("window/showMessage", ({ message }) => warn(message));
    for (const [method, answer] of Object.entries(this.editor.answers)) {
      client.onRequest(method, (params): Promise<unknown> => answer(params as never));
    }
    return client;
  }

  private watch(program: SidecarProcess): void {
    const startedAt = Date.now();
    void program.exited.then((how) => {
      if (this.running?.program !== program) return;
      this.log.warn(`The sidecar stopped unexpectedly (${how})`);
      if (Date.now() - startedAt > STABLE_MS) this.crashes = 0;
      const delay = BACKOFF_MS[this.crashes++];
      if (delay === undefined) {
        this.setStatus({ kind: "failed", message: "The sidecar keeps stopping. See the log." });
        return;
      }
      this.setStatus({ kind: "starting", message: "The sidecar stopped. Restarting" });
      this.timer = setTimeout(() => this.restart("it crashed"), delay);
    });
  }

  private setStatus(status: SidecarStatus): void {
    this.status = status;
    this.changed.fire();
  }
}
