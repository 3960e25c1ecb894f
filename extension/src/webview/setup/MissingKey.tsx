// Offers to set a Profile's key, which the host asks for itself.
import { act } from "../bridge";
import { Banner } from "../ui/Banner";
import { Button } from "../ui/Button";

export function MissingKey({ profile }: { profile: string }) {
  const action = <Button onClick={() => act("setKey", profile)}>Set key</Button>;
  return (
    <Banner level="warning" icon="key" actions={action}>
      The Profile <strong>{profile}</strong> has no API key.
    </Banner>
  );
}
