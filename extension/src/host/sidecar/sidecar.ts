// Keeps one sidecar running, and carries requests and notifications to and from it.
import type { ChildProcess } from "node:child_process";
import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient } from "vscode-languageclient/node";
import type { Inspection, InspectParams, Notifications, Requests } from "../../protocol.generated";
import { messageOf, type SidecarStatus } from "../../shared/messages";
import { warn } from "../notifications";
import { launch } from "./launch";

const BACKOFF_MS = [500, 2000, 5000, 15_000];
const STABLE_MS = 60_000;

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
  /** Brings each new process up to date before it counts as ready. */
  restore(): Promise<void>;
  inspect(params: InspectParams): Promise<Inspection>;
}

export class Sidecar {
  status: SidecarStatus = { kind: "starting", message: "Starting" };
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly handlers = new Map<string, vscode.EventEmitter<unknown>>();
  private running?: { client: LanguageClient; child: ChildProcess };
  private latest: Promise<void> = Promise.resolve();
  private queued = false;
  private crashes = 0;
  private timer?: NodeJS.Timeout;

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
    return this.running.client.sendRequest(method, params);
  }

  /** Waits for any start that is under way. */
  async ready(): Promise<void> {
    await this.latest;
    if (this.status.kind === "failed") throw new Error(this.status.message);
  }

  /** However many calls arrive during a start, one more start follows it. */
  restart(reason: string): Promise<void> {
    this.log.info(`Starting the sidecar: ${reason}`);
    clearTimeout(this.timer);
    if (!this.queued) {
      this.queued = true;
      this.latest = this.latest.then(() => {
        this.queued = false;
        return this.start();
      });
    }
    return this.latest;
  }

  async stop(): Promise<void> {
    clearTimeout(this.timer);
    const running = this.running;
    this.running = undefined;
    if (running?.client.isRunning()) await running.client.stop().catch(() => running.child.kill());
    else running?.child.kill();
  }

  private async start(): Promise<void> {
    this.setStatus({ kind: "starting", message: "Starting" });
    await this.stop();
    try {
      const child = await launch(this.context, this.log, (message) => {
        this.log.info(message);
        this.setStatus({ kind: "starting", message });
      });
      const client = this.connect(child);
      this.running = { client, child };
      await client.start();
      await this.editor.restore();
      this.watch(child);
      this.setStatus({ kind: "ready" });
    } catch (error) {
      this.log.error(`The sidecar did not start: ${messageOf(error)}`);
      await this.stop();
      this.setStatus({ kind: "failed", message: messageOf(error) });
    }
  }

  private connect(child: ChildProcess): LanguageClient {
    const client = new QuietClient("thermos", "Thermos", async () => child, {
      outputChannel: this.log,
      traceOutputChannel: NO_TRACE,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
      },
    });
    for (const [method, emitter] of this.handlers) {
      client.onNotification(method, (params) => emitter.fire(params));
    }
    client.onNotification("window/showMessage", ({ message }) => warn(message));
    client.onRequest("thermos/inspect", (params: InspectParams) => this.editor.inspect(params));
    return client;
  }

  private watch(child: ChildProcess): void {
    if (child.exitCode !== null || child.signalCode) throw new Error("The sidecar stopped.");
    const startedAt = Date.now();
    child.once("exit", (code, signal) => {
      if (this.running?.child !== child) return;
      this.log.warn(`The sidecar stopped unexpectedly (${signal ?? `exit code ${code}`})`);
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
