// Shows any call to the host that failed and that nothing else reported.
import { useEffect, useState } from "react";
import { messageOf } from "../../shared/messages";
import { Banner } from "./Banner";
import { Button } from "./Button";

export function Failures() {
  const [message, setMessage] = useState<string>();
  useEffect(() => {
    const show = (event: PromiseRejectionEvent) => setMessage(messageOf(event.reason));
    window.addEventListener("unhandledrejection", show);
    return () => window.removeEventListener("unhandledrejection", show);
  }, []);
  if (!message) return null;
  return (
    <Banner level="error" actions={<Button onClick={() => setMessage(undefined)}>Dismiss</Button>}>
      {message}
    </Banner>
  );
}
