// Finds all the files of a model, and reads their headers.

import { about, describe, FewbitsError } from "../errors.js";
import { checkCount, MAX_FILES } from "../limits.js";
import { type Folder, listFolder, type SourceFile, segmentsOf } from "../sources/folder.js";
import { NotFound, Transient } from "../sources/http/request.js";
import { readFailed } from "../sources/source.js";
import { allInParallel } from "../sources/waiting.js";
import { type Part, readPart, type ShardIndex } from "./header.js";
import { isList, locate, type Surroundings } from "./locate.js";
import { byIndex, checkShardsComplete, inSplitOrder, siblingNames, splitCount } from "./splits.js";

// macOS leaves a "._" twin of each file on some disks.
const isIndex = (name: string) => /^(?!\._).*\.safetensors\.index(\.\w+)?\.json$/i.test(name);
const isWeights = (name: string) => /^(?!\._).*\.(safetensors|gguf)$/i.test(name);
/** These count only where there are no others, since many folders hold a model in several formats. */
const isContainer = (name: string) => /^(?!\._)(.*\.(onnx|np[yz])|model\.json|weights_manifest\.json)$/i.test(name);
const USUAL_NAMES = ["model.safetensors", "model.safetensors.index.json", "model.onnx", "model.json"];

export class Assembler {
  /** Every file that was opened, so that a failure can close the streams among them. */
  readonly files: SourceFile[] = [];
  readonly #surroundings: Surroundings;

  readonly #isRaw: boolean;

  constructor(surroundings: Surroundings, isRaw: boolean) {
    this.#isRaw = isRaw;
    this.#surroundings = surroundings;
  }

  /** The first part has the model's metadata. */
  async partsOf(input: unknown): Promise<Part[]> {
    if (isList(input)) return this.#fromList(input);
    const found = await locate(input, this.#surroundings);
    return "source" in found ? this.#fromFile(found) : this.#fromFolder(found);
  }

  async #fromFile(file: SourceFile): Promise<Part[]> {
    const { source, name = "", folder } = file;
    const head = await this.#read(file, this.#surroundings.signal).catch((error) =>
      Promise.reject(this.#about(source.label, error)),
    );
    if ("shardOf" in head) return this.#fromIndex(head, file);
    const siblings = folder && splitCount(head) > 1 ? siblingNames(name).filter((other) => other !== name) : [];
    return inSplitOrder([head, ...(await this.#readAll(siblings, (other) => (folder as Folder).open([other])))]);
  }

  async #fromIndex(index: ShardIndex, { source, folder }: SourceFile): Promise<Part[]> {
    try {
      if (folder === undefined)
        throw new FewbitsError(
          "invalid-argument",
          "this is a shard index; pass its folder, or a list with it and its shards",
        );
      const names = [...new Set(index.shardOf.values())].sort();
      checkCount(names.length, MAX_FILES, "shards");
      const shards = await this.#readAll(names.map(segmentsOf), (path) => folder.open(path));
      return byIndex(index, names, shards).map((part) => ({ ...part, folder }));
    } catch (error) {
      throw this.#about(source.label, error);
    }
  }

  async #fromFolder(folder: Folder): Promise<Part[]> {
    const names = await folder.list().catch((error) => Promise.reject(readFailed(error, folder.label)));
    if (names === undefined) return this.#fromUsualNames(folder);
    const indexes = names.filter(isIndex);
    const weights = names.filter(isWeights).sort();
    // One name stands for all the numbered files of a model.
    const models = [
      ...new Map(weights.reverse().map((name) => [siblingNames(name, 1)[0] ?? name, name])).values(),
    ].reverse();
    const candidates = indexes.length > 0 ? indexes : models.length > 0 ? models : names.filter(isContainer).sort();
    const chosen =
      USUAL_NAMES.find((name) => candidates.includes(name) || (isWeights(name) && names.includes(name))) ??
      (candidates.length === 1 ? candidates[0] : undefined);
    if (chosen === undefined) throw noSingleModel(folder, candidates, names);
    const shards = /\.safetensors$/i.test(chosen) ? siblingNames(chosen) : [];
    if (shards.length > 0) return this.#readAll(shards, (name) => folder.open([name]));
    return this.#fromFile(await folder.open([chosen]));
  }

  /** A host cannot be asked what a folder holds. Some answer for a missing file with a web page. */
  async #fromUsualNames(folder: Folder): Promise<Part[]> {
    let unreachable: unknown;
    for (const name of USUAL_NAMES) {
      const file = await folder.open([name]);
      const head = await this.#read(file, this.#surroundings.signal).catch((error) => {
        if (error instanceof Transient) unreachable ??= this.#about(file.source.label, error);
        else if (!(error instanceof NotFound) && error?.code !== "unsupported-format")
          throw this.#about(file.source.label, error);
      });
      if (head) return "shardOf" in head ? this.#fromIndex(head, file) : [head];
    }
    throw (
      unreachable ??
      new FewbitsError(
        "read-failed",
        `${folder.label} has no ${USUAL_NAMES.join(", no ")}; give the address of the model's file`,
      )
    );
  }

  async #fromList(list: ArrayLike<unknown>): Promise<Part[]> {
    if (list.length === 0 || list.length > MAX_FILES) {
      throw new FewbitsError(
        "invalid-argument",
        `the list has ${list.length} files; it must have from 1 to ${MAX_FILES}`,
      );
    }
    const byPath = new Map<string, SourceFile>();
    const files: SourceFile[] = [];
    for (const input of Array.from(list)) {
      const file = await locate(input, this.#surroundings);
      if (!("source" in file))
        throw new FewbitsError("invalid-argument", `${file.label} is a folder; a list must hold files`);
      // The files of a picked folder know their paths in it.
      const path = (input as Partial<File>).webkitRelativePath || file.name || "";
      // A lone path or URL still has its own folder.
      const folder = (list.length === 1 && file.folder) || listFolder(byPath, path.replace(/[^/]*$/, ""));
      this.files.push(file);
      byPath.set(path, { ...file, folder });
      files.push({ ...file, folder });
    }
    const [index, otherIndex] = files.filter(({ name = "" }) => isIndex(name));
    if (otherIndex)
      throw new FewbitsError("invalid-argument", "the list has several shard indexes; pass the files of one model");
    if (index) return this.#fromFile(index);
    // A dropped folder has its config, tokenizer and more beside the weights.
    const hasWeights = files.some(({ name = "" }) => isWeights(name));
    const container = files.find(({ name = "" }) => isContainer(name));
    if (container && !hasWeights && files.length > 1) return this.#fromFolder(container.folder as Folder);
    const wanted = files.filter(
      ({ name = "" }) => !hasWeights || isWeights(name) || !/\.\w*$|^(LICEN[CS]E|NOTICE|README)/.test(name),
    );
    if (wanted.length === 1 && siblingNames(wanted[0]?.name ?? "").length < 2)
      return this.#fromFile(wanted[0] as SourceFile);
    const parts = await this.#readAll(wanted, async (file) => file, true);
    if (parts.some(({ format }) => format === "gguf")) return inSplitOrder(parts);
    checkShardsComplete(wanted.map(({ name = "" }) => name));
    return parts;
  }

  /** Reads a few headers at a time. The first failure stops the others. */
  #readAll<Item>(items: Item[], open: (item: Item) => Promise<SourceFile>, isNumbered = false): Promise<Part[]> {
    return allInParallel(items, this.#surroundings.signal, async (item, signal, index) => {
      const file = await open(item);
      try {
        const head = await this.#read(file, signal);
        if ("shardOf" in head)
          throw new FewbitsError("invalid-file", "this is a shard index, where weights were expected");
        if (head.contents && items.length > 1)
          throw new FewbitsError("invalid-argument", "this is a whole model; open it alone");
        return head;
      } catch (error) {
        throw this.#about(file.source.label + (isNumbered ? ` (file ${index + 1} of the list)` : ""), error);
      }
    });
  }

  #read(file: SourceFile, signal: AbortSignal): Promise<Part | ShardIndex> {
    this.files.push(file);
    return readPart(file.source, { folder: file.folder, signal, isRaw: this.#isRaw });
  }

  #about(label: string, error: unknown): unknown {
    return error === this.#surroundings.signal.reason ? error : about(label, error);
  }
}

function noSingleModel({ label }: Folder, candidates: string[], names: string[]): FewbitsError {
  if (candidates.length > 0) {
    const listed = candidates.slice(0, 30).map(describe).join(", ") + (candidates.length > 30 ? ", …" : "");
    return new FewbitsError("invalid-argument", `${label} holds several models; name one of ${listed}`);
  }
  const pickle = names.find((name) => /\.(bin|pt|pth|ckpt)$/i.test(name));
  const hint = pickle
    ? `; ${describe(pickle)} is likely a PyTorch pickle, which must be converted to safetensors first`
    : "";
  return new FewbitsError(
    "read-failed",
    `${label} is a folder with no safetensors, GGUF, ONNX, NumPy or TensorFlow.js model${hint}`,
  );
}
