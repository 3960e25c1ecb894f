// Problems in the user's files, each by file and line.
import type { Problem } from "../../protocol.generated";
import { act } from "../bridge";
import { Banner } from "./Banner";
import { Button } from "./Button";

export function FileLink({ file, path, line }: Omit<Problem, "message">) {
  const label = line ? `${file}:${line}` : file;
  if (!path) return <span>{label}</span>;
  return (
    <Button look="link" onClick={() => act("openFile", { path, line })}>
      {label}
    </Button>
  );
}

export function Problems({ problems }: { problems: Problem[] }) {
  return problems.map(({ message, ...place }) => (
    <Banner level="warning" key={`${place.file}:${place.line}:${message}`}>
      <FileLink {...place} />
      <div>{message}</div>
    </Banner>
  ));
}
