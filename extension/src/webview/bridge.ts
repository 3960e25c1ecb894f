// The webview's only way out: calls to the host, and events from it.
import type { Requests } from "../protocol.generated";
import type { Actions, Call, Events, HostMessage, Relayed } from "../shared/messages";

declare function acquireVsCodeApi(): { postMessage(call: Call): void };

const host = acquireVsCodeApi();
const events = new EventTarget();
const awaited = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
// Moving the view loads this page again, and answers to the last page's calls may still arrive.
let lastId = Math.floor(Math.random() * 2 ** 48);

window.addEventListener("message", ({ data }: MessageEvent<HostMessage>) => {
  if ("event" in data) {
    events.dispatchEvent(new CustomEvent(data.event, { detail: data.payload }));
    return;
  }
  if (data.error === undefined) awaited.get(data.id)?.resolve(data.result);
  else awaited.get(data.id)?.reject(new Error(data.error));
  awaited.delete(data.id);
});

function call(method: Call["method"], params: unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    awaited.set(++lastId, { resolve, reject });
    host.postMessage({ id: lastId, method, params });
  });
}

export function request<M extends Relayed>(method: M, params: Requests[M]["params"]) {
  return call(method, params) as Promise<Requests[M]["result"]>;
}

export function act<A extends keyof Actions>(action: A, ...params: Parameters<Actions[A]>) {
  return call(action, params[0]) as Promise<Awaited<ReturnType<Actions[A]>>>;
}

/** Returns the function that unsubscribes. */
export function on<E extends keyof Events>(event: E, listener: (payload: Events[E]) => void) {
  const handle = (fired: Event) => listener((fired as CustomEvent<Events[E]>).detail);
  events.addEventListener(event, handle);
  return () => events.removeEventListener(event, handle);
}
