import { FewbitsError } from "fewbits";
import { byId, make } from "./dom.ts";

export interface Work {
  signal: AbortSignal;
  /** Takes the share that is done. */
  report(share: number): void;
}

const PLAIN_WORDS: Partial<Record<string, string>> = {
  "read-failed": "The model could not be read.",
  "unsupported-format": "This is not a model that can be opened.",
  "invalid-file": "The file is damaged or incomplete.",
  "source-changed": "The file has changed since it was opened.",
  "out-of-memory": "There is not enough memory.",
  overflow: "A value is too large for that type.",
  "unsupported-dtype": "That type cannot be used here.",
};

/** A line with a status, a progress bar and a button to cancel. It runs one piece of work at a time. */
export class Task {
  readonly #line: HTMLElement;
  readonly #status = make("span", "status");
  readonly #bar = make("progress", "");
  #current: AbortController | undefined;

  constructor(id: string) {
    const button = make("button", "", "Cancel");
    button.addEventListener("click", () => this.cancel());
    addEventListener("keydown", ({ key }) => key === "Escape" && this.cancel());
    this.#status.role = "status";
    this.#line = byId(id);
    this.#line.append(this.#status, this.#bar, button);
    this.clear();
  }

  cancel(): void {
    if (this.#line.dataset.state === "running") this.#enter("cancelled", "Cancelled.");
  }

  clear(): void {
    this.#enter("idle", "");
  }

  /** Stops the work before it. `work` must check its signal before it shows anything; it may give a last word. */
  async run(label: string, work: (work: Work) => Promise<string | undefined>): Promise<void> {
    this.#enter("running", label);
    this.#current = new AbortController();
    const { signal } = this.#current;
    this.#bar.ariaLabel = label;
    this.#bar.removeAttribute("value");
    let reported = 0;
    const report = (share: number) => {
      // Drawing the bar in every frame would take time from the work.
      if (signal.aborted || (share < 1 && performance.now() - reported < 100)) return;
      [this.#bar.value, reported] = [share || 0, performance.now()];
    };
    const [state, text] = await work({ signal, report }).then(
      (text = "") => [text ? "done" : "idle", text] as const,
      (error) => ["failed", explain(error)] as const,
    );
    if (signal.aborted) return;
    // A model that this work opened listens to the signal for as long as it lives.
    this.#current = undefined;
    this.#enter(state, text);
  }

  #enter(state: "idle" | "running" | "done" | "failed" | "cancelled", text: string): void {
    this.#current?.abort();
    this.#line.dataset.state = state;
    this.#status.textContent = text;
  }
}

export function explain(error: unknown): string {
  const detail = error instanceof Error ? error.message : String(error);
  const summary = error instanceof FewbitsError ? PLAIN_WORDS[error.code] : undefined;
  return summary ? `${summary}\n${detail}` : detail;
}

/** Lets the page draw and take input. Unlike a timer, it is not slowed down in a hidden tab. */
export async function breathe(signal: AbortSignal): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(undefined);
  });
  port1.close();
  signal.throwIfAborted();
}
