import { type Model, openModel, type TensorInfo } from "fewbits";
import { setUpConversion, showPlan } from "./convert.ts";
import { clearDetail, showDetail } from "./detail.ts";
import { byId } from "./dom.ts";
import { showList } from "./list.ts";
import { showMetadata, showSummary } from "./overview.ts";
import { fromAddress, fromDrop, fromFiles, type Source } from "./sources.ts";
import { runOnCpu, setUpSpeed } from "./speed.ts";
import { Task } from "./task.ts";

/** `npm start` serves it. */
const SAMPLE = "./models/SmolLM2-135M-Instruct.safetensors";
/** No larger tensor is downloaded unasked. */
const MAX_FIRST_BYTES = 8e6;

const opening = new Task("opening");
const address = byId<HTMLInputElement>("address");
const tabs = [...document.querySelectorAll<HTMLElement>('[role="tab"]')];
let current: Model | undefined;

function showTab(chosen: HTMLElement): void {
  const wasHidden = byId("convert").hidden;
  for (const tab of tabs) {
    Object.assign(tab, { ariaSelected: String(tab === chosen), tabIndex: tab === chosen ? 0 : -1 });
    byId(tab.getAttribute("aria-controls") as string).hidden = tab !== chosen;
  }
  if (wasHidden && chosen.id === "convert-tab" && !byId("plan").hasChildNodes()) showPlan();
}

/** Makes the page's address a link to this view. One with a query or a user may hold a secret, and is left out. */
function remember({ address = "?" }: Source, tensor?: TensorInfo): void {
  const isPrivate = /\?|^\w+:\/\/[^/]*@/.test(address);
  const view = new URLSearchParams({ model: address, ...(tensor && { tensor: tensor.name }) });
  history.replaceState(null, "", isPrivate ? location.pathname : `#${view}`);
}

function show(source: Source, model: Model, tensorName: string | null): Promise<void> | undefined {
  const tensors = [...model.tensors.values()];
  const small = tensors.filter(({ byteLength }) => byteLength <= MAX_FIRST_BYTES);
  const named = tensorName === null ? undefined : model.tensors.get(tensorName);
  const first = named ?? small.find(({ shape }) => shape.length > 1) ?? small[0];
  clearDetail();
  setUpConversion(source.name, model);
  setUpSpeed(source.files);
  current?.close();
  current = model;
  [byId("welcome").hidden, byId("model").hidden] = [true, false];
  document.title = `${source.name} · fewbits inspector`;
  address.value = source.address ?? "";
  remember(source, named);
  byId("plan").replaceChildren();
  showTab(tabs[0] as HTMLElement);
  showSummary(source.name, model);
  showMetadata(model);
  showList(tensors, first, (info) => {
    remember(source, info);
    showDetail(model, info);
  });
  return first && showDetail(model, first);
}

function open(find: () => Source | Promise<Source>, tensorName: string | null = null): Promise<void> {
  return opening.run("Opening…", async ({ signal }) => {
    const source = await find();
    const isSample = source.address === SAMPLE;
    const model = await openModel(source.files, { signal }).catch((error) => {
      byId("welcome").hidden = current !== undefined;
      // A copy of this site may be hosted without the sample.
      if (!isSample || error.code === "init-failed") throw error;
    });
    signal.throwIfAborted();
    if (model) show(source, model, tensorName)?.then(() => (isSample && current === model ? runOnCpu() : undefined));
    return undefined;
  });
}

function openLinked(): void {
  const view = new URLSearchParams(location.hash.slice(1));
  open(() => fromAddress(view.get("model") ?? SAMPLE), view.get("tensor"));
}

byId("open").addEventListener("submit", (event) => {
  event.preventDefault();
  open(() => fromAddress(address.value.trim()));
});
for (const id of ["files", "folder"]) {
  const picker = byId<HTMLInputElement>(id);
  byId(`pick-${id}`).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    open(() => fromFiles([...(picker.files ?? [])]));
    // So that picking the same file again is a change too.
    picker.value = "";
  });
}
addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  const { dataTransfer } = event;
  document.body.classList.remove("dropping");
  if (!dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  open(() => fromDrop(dataTransfer));
});
for (const [index, tab] of tabs.entries()) {
  tab.addEventListener("click", () => showTab(tab));
  tab.addEventListener("keydown", ({ key }) => {
    if (key !== "ArrowRight" && key !== "ArrowLeft") return;
    const next = tabs.at((index + (key === "ArrowRight" ? 1 : -1)) % tabs.length) as HTMLElement;
    next.focus();
    showTab(next);
  });
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || (event.target as Element).matches("input, select, textarea")) return;
  event.preventDefault();
  showTab(tabs[0] as HTMLElement);
  byId("search").focus();
});
addEventListener("hashchange", openLinked);
openLinked();
