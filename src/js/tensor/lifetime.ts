// Who frees a handle: its owner, a scope or, last of all, the garbage collector.

import { describe, FewbitsError } from "../errors.js";
import { release } from "../wasm/fewbits.js";
import { callSynchronously, reachableFrom } from "./callbacks.js";

const FREED = -1;

/** Some edge runtimes have none. */
const forgotten = typeof FinalizationRegistry === "function" ? new FinalizationRegistry(release) : undefined;

/**
 * Registering and unregistering cost more than making a view, and most handles die young. So new
 * ones wait here, until the current job ends or there are many, and only survivors are registered.
 */
const young: Handle[] = [];
const MAX_YOUNG = 256;
let isRegistrationDue = false;
let registerYoung: () => void;

function registerAfterJob(): void {
  isRegistrationDue = false;
  registerYoung();
}

/** The handles of the innermost scope. */
let currentScope: Set<Handle> | undefined;

/** The module's index for a live handle. Read it only after the last code of the caller's has run. */
export let idOf: (value: unknown, name?: string) => number;
export let isHandle: (value: unknown) => value is Handle;
/** Keeps the garbage collector from ever freeing the handle. */
export let pin: (handle: Handle) => void;
let moveToCurrentScope: (handle: Handle) => void;

export class Handle {
  #id: number;
  #isRegistered = false;
  #scope: Set<Handle> | undefined;

  protected constructor(id: number) {
    this.#id = id;
    this.#scope = currentScope?.add(this);
    if (young.length === MAX_YOUNG) registerYoung();
    young.push(this);
    if (!isRegistrationDue) {
      isRegistrationDue = true;
      Promise.resolve().then(registerAfterJob);
    }
  }

  get isFreed(): boolean {
    return this.#id === FREED;
  }

  /** Gives up this handle, and its storage unless another handle sees it. A second call does nothing. */
  free(): void {
    if (this.#id === FREED) return;
    if (this.#isRegistered) forgotten?.unregister(this);
    this.#scope?.delete(this);
    release(this.#id);
    this.#id = FREED;
    this.#scope = undefined;
  }

  static {
    isHandle = (value): value is Handle => typeof value === "object" && value !== null && #id in value;
    idOf = (value, name = "the tensor") => {
      if (!isHandle(value))
        throw new FewbitsError("invalid-argument", `${name} is ${describe(value)}; it must be a Tensor`);
      if (value.#id === FREED) throw new FewbitsError("freed", `${name} has been freed`);
      return value.#id;
    };
    registerYoung = () => {
      for (const handle of young) {
        if (handle.#id === FREED || handle.#isRegistered) continue;
        forgotten?.register(handle, handle.#id, handle);
        handle.#isRegistered = true;
      }
      young.length = 0;
    };
    pin = (handle) => {
      forgotten?.unregister(handle);
      handle.#isRegistered = true;
    };
    moveToCurrentScope = (handle) => {
      handle.#scope = currentScope?.add(handle);
    };
  }
}

/**
 * Runs a synchronous function, and frees the handles made in it but for those that it returns:
 * alone, or anywhere inside arrays, objects, maps and sets.
 */
export function scope<Result>(fn: () => Result): Result {
  const [outer, made] = [currentScope, new Set<Handle>()];
  try {
    currentScope = made;
    const result = callSynchronously("scope", fn, undefined);
    currentScope = outer;
    for (const value of reachableFrom(result)) {
      if (made.size === 0) break;
      if (made.delete(value as Handle)) moveToCurrentScope(value as Handle);
    }
    return result;
  } finally {
    currentScope = outer;
    for (const handle of made) handle.free();
  }
}
