// The sidecar's progress while it starts, or why it could not.
import type { SidecarStatus } from "../../shared/messages";
import { act } from "../bridge";
import { Banner } from "../ui/Banner";
import { Button } from "../ui/Button";

export function SidecarNotice({ status }: { status: SidecarStatus }) {
  if (status.kind === "ready") return null;
  if (status.kind === "starting") {
    return (
      <Banner level="info" icon="loading">
        {status.message}…
      </Banner>
    );
  }
  const actions = (
    <>
      <Button onClick={() => act("restart")}>Try again</Button>
      <Button onClick={() => act("showLog")}>Show log</Button>
    </>
  );
  return (
    <Banner level="error" actions={actions}>
      {status.message}
    </Banner>
  );
}
