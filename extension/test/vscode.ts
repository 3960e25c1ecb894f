// A stand-in for the parts of the editor's API that the host's tests reach.
import { vi } from "vitest";

export class EventEmitter<T> {
  private readonly listeners = new Set<(value: T) => void>();
  readonly event = (listener: (value: T) => void) => {
    this.listeners.add(listener);
    return { dispose: () => this.listeners.delete(listener) };
  };
  fire(value: T) {
    for (const listener of this.listeners) listener(value);
  }
}

export const Disposable = {
  from: (...all: { dispose(): void }[]) => ({ dispose: () => all.map((each) => each.dispose()) }),
};

export const window = {
  state: { focused: true },
  showInformationMessage: vi.fn(),
  showWarningMessage: vi.fn(),
  showErrorMessage: vi.fn(),
  showInputBox: vi.fn(),
  tabGroups: { activeTabGroup: {}, all: [] as { tabs: object[] }[] },
};

export const commands = { executeCommand: vi.fn() };

export const LogLevel = { Off: 0 };

export const env = { appRoot: "" };

export function uri(address: string) {
  const { protocol, pathname } = new URL(address);
  return { scheme: protocol.slice(0, -1), fsPath: pathname, toString: () => address };
}

export const Uri = { parse: uri, file: (path: string) => uri(`file://${path}`) };

export const userSettings: Record<string, string> = {};

export const workspace = {
  textDocuments: [] as object[],
  notebookDocuments: [],
  workspaceFolders: [] as { name: string; uri: ReturnType<typeof uri> }[],
  getConfiguration: () => ({ inspect: (name: string) => ({ globalValue: userSettings[name] }) }),
};
