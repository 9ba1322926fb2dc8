// From what is typed or dropped to what `openModel` takes.

import type { ModelSource } from "fewbits";

export interface Source {
  name: string;
  files: ModelSource;
  /** As typed, unless it came from this device. */
  address?: string;
}

const HUB_PAGE =
  /^https:\/\/(?:huggingface\.co|hf\.co)\/([\w.-]+\/[\w.-]+)(?:\/(?:blob|tree)\/([^/?#]+)(\/[^?#]*)?)?\/?(?:[?#].*)?$/;
const HUB_NAME = /^[\w-][\w.-]*\/[\w.-]+([@/].*)?$/;

/** A bare `owner/repo` is on the Hub, and so is the model that one of its web pages shows. */
export function fromAddress(address: string): Source {
  const [, repository, revision = "main", path = ""] = HUB_PAGE.exec(address) ?? [];
  const onHub = repository ? `${repository}@${revision}${decodeURI(path)}` : HUB_NAME.exec(address)?.[0];
  const segments = (onHub ?? address)
    .replace(/[?#].*/, "")
    .split("/")
    .filter(Boolean);
  const last = segments.at(-1)?.replace(/@.*/, "") ?? address;
  return { name: last, files: onHub ? `hf://${onHub}` : address, address };
}

export function fromFiles(files: File[]): Source {
  const largest = files.reduce<File | undefined>(
    (best, file) => (best && best.size >= file.size ? best : file),
    undefined,
  );
  if (largest === undefined) throw new Error("There are no files in that folder.");
  return { name: largest.webkitRelativePath.split("/")[0] || largest.name, files };
}

/** Must be called during the event, after which the items are gone. */
export async function fromDrop({ items, files }: DataTransfer): Promise<Source> {
  const folder = Array.from(items, (item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
  if (!folder) return fromFiles([...files]);
  const reader = (folder as FileSystemDirectoryEntry).createReader();
  const found: File[] = [];
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((...settle) => reader.readEntries(...settle));
    if (entries.length === 0) return { ...fromFiles(found), name: folder.name };
    for (const entry of entries.filter(({ isFile }) => isFile))
      found.push(await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle)));
  }
}
