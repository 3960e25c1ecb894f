// Gives the webview a host to talk to, and the parts of a browser that jsdom lacks.
import { cleanup } from "@testing-library/react";
import { afterEach, vi } from "vitest";
import { host } from "./host";

vi.stubGlobal("acquireVsCodeApi", () => host);

HTMLDialogElement.prototype.showModal = function () {
  this.open = true;
};
HTMLDialogElement.prototype.close = function () {
  this.open = false;
  this.dispatchEvent(new Event("close"));
};

Element.prototype.scrollIntoView = () => {};

afterEach(() => {
  cleanup();
  host.calls = [];
  host.answers = {};
});
