import type { Folder } from "../../sources/folder.js";

/** What the reader of a format may need besides its file. */
export interface Opening {
  readonly folder: Folder | undefined;
  readonly signal: AbortSignal;
  readonly isRaw: boolean;
}
