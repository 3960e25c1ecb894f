// Each task's unsent message and answers, in files, so that they outlive a reload or a crash.
import { createHash } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Unsent } from "../../shared/messages";

/** Loads and saves what the user has typed and not sent, one operation at a time. */
export class Drafts {
  private latest: Promise<unknown> = Promise.resolve();

  constructor(private readonly folder: string) {}

  load(taskId: string | undefined): Promise<Unsent> {
    const read = (part: keyof Unsent) => readFile(this.file(taskId, part), "utf8").catch(() => "");
    return this.inOrder(async () => ({
      text: await read("text"),
      images: (await read("images")).split("\n").filter(Boolean),
      answers: JSON.parse((await read("answers")) || "{}"),
    }));
  }

  /** The parts are separate, so that typing does not write the images again. */
  save(taskId: string | undefined, { text, images, answers }: Partial<Unsent>): Promise<void> {
    return this.inOrder(async () => {
      if (text !== undefined) await this.write(this.file(taskId, "text"), text);
      if (images) await this.write(this.file(taskId, "images"), images.join("\n"));
      if (answers) {
        const content = Object.keys(answers).length > 0 ? JSON.stringify(answers) : "";
        await this.write(this.file(taskId, "answers"), content);
      }
    });
  }

  /** A task that has not started yet goes by its window's workspace. */
  private file(taskId: string | undefined, part: keyof Unsent): string {
    const { workspaceFile, workspaceFolders } = vscode.workspace;
    const owner = taskId ?? String(workspaceFile ?? workspaceFolders?.[0]?.uri);
    return path.join(this.folder, `${createHash("sha256").update(owner).digest("hex")}.v1.${part}`);
  }

  private async write(file: string, content: string): Promise<void> {
    if (!content) return rm(file, { force: true });
    await mkdir(this.folder, { recursive: true });
    await writeFile(`${file}.new`, content, { mode: 0o600 });
    await rename(`${file}.new`, file);
  }

  private inOrder<T>(work: () => Promise<T>): Promise<T> {
    const done = this.latest.then(work, work);
    this.latest = done;
    return done;
  }
}
