// What an item needs to know of its chat. It changes rarely, since every item renders when it does.
import { createContext } from "react";
import type { Rewind } from "../rewind/RewindDialog";

interface Chat {
  taskId: string;
  isOpen?: boolean;
  /** Absent while a turn runs. */
  startRewind?(rewind: Rewind): void;
}

export const ChatContext = createContext<Chat>({ taskId: "" });
