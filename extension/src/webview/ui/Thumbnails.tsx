// Small pictures that grow on a click.
import { useState } from "react";
import { IconButton } from "./Icon";

export function Thumbnails({ uris, onRemove }: { uris: string[]; onRemove?(index: number): void }) {
  const [large, setLarge] = useState<number>();
  if (uris.length === 0) return null;
  return (
    <div className="thumbnails">
      {uris.map((uri, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the same image may be there twice
        <div key={index}>
          <button
            type="button"
            aria-expanded={large === index}
            onClick={() => setLarge(large === index ? undefined : index)}
          >
            <img src={uri} alt={`Attachment ${index + 1}`} />
          </button>
          {onRemove && (
            <IconButton
              icon="close"
              label={`Remove image ${index + 1}`}
              onClick={() => onRemove(index)}
            />
          )}
        </div>
      ))}
    </div>
  );
}
