// Reads images: those that the user attaches, and those that a message already has.
import { request } from "../bridge";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_MEGABYTES = 20;

export function readImage(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    if (!IMAGE_TYPES.includes(file.type)) {
      throw new Error(`${file.name} is not a PNG, JPEG, GIF or WebP image. Mention it with @.`);
    }
    if (file.size > MAX_MEGABYTES * 1e6) {
      throw new Error(`${file.name} is larger than ${MAX_MEGABYTES} MB.`);
    }
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export async function imagesOf(taskId: string, item: { id: string; images?: number }) {
  if (!item.images) return [];
  return (await request("thermos/getImages", { taskId, itemId: item.id })).uris;
}
