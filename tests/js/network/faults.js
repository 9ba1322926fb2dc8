// Each scenario gets the host's controls, and runs in Node and, across origins, in Chromium.

import { memoryUsage, openModel } from "fewbits";
import { eventually, readsWhole, refuses, same, valuesOf } from "./checks.js";

const NAME = "model.safetensors";
const SECRETS = { Authorization: "Bearer hunter2", "X-Api-Key": "swordfish" };

const SURVIVABLE = [
  "good",
  "ignores ranges",
  "ignores ranges and compresses",
  "compresses each range",
  "sends ranges of a compressed file",
  "hides Content-Range",
  "sends short ranges",
  "starts ranges early",
  "cuts every connection",
  "ignores ranges and cuts once",
  "stalls in a body once",
  "stalls before the headers once",
  "fails now and then",
  "redirects to an address that expires",
];

const survives =
  (behaviour) =>
  async ({ mount, logOf }) => {
    const url = await mount(behaviour);
    const model = await openModel(url + NAME, { stallTimeout: 500 });
    await readsWhole(model);
    same(
      [...(await model.read("a", { indices: [2999, 1] }))].filter((_, at) => at % 1000 === 0),
      [(2_999_000 << 16) >> 16, 1000],
    );
    same([...new Set((await logOf(url)).map(({ method }) => method))], ["GET"]);
  };

export const FAULTS = {
  ...Object.fromEntries(SURVIVABLE.map((behaviour) => [`reads from a host: ${behaviour}`, survives(behaviour)])),

  async "asks only for what is read, and neighbours share a request"({ mount, logOf }) {
    const url = await mount("good");
    const model = await openModel(url + NAME);
    await model.read("a", { rows: [10, 12] });
    await model.read("a", { indices: [2000, 5, 7, 6, 5] });
    await Promise.all([model.read("b"), model.read("a", { rows: [-1, null] })]);
    await readsWhole(model);
    const [opening, ...ranges] = await logOf(url);
    const data = ranges.at(-1).first;
    same([opening.first, opening.last], [0, 128 * 1024 - 1]);
    const found = ranges.map(({ first, last }) => [first - data, last + 1 - first]);
    same(
      [found[0], found.slice(1, 3).sort(), ...found.slice(3)],
      [
        [20_000, 4000],
        [
          [10_000, 6000],
          [4e6, 2000],
        ],
        [5_998_000, 2004],
        [0, 6_000_004],
      ],
    );
  },

  async "a cut connection is resumed where it ended"({ mount, logOf }) {
    const url = await mount("cuts every connection");
    await readsWhole(await openModel(url + NAME, { retries: 2 }));
    const starts = (await logOf(url)).map(({ first }) => first);
    same([starts.length < 14, starts.at(-1) > 5e6], [true, true]);
  },

  async "a host that ignores ranges is asked once for scattered rows"({ mount, logOf }) {
    const url = await mount("ignores ranges");
    await (await openModel(url + NAME)).read("a", { indices: [0, 1000, 2000] });
    same((await logOf(url)).length, 2);
  },

  async "Retry-After is honoured, and retries end"({ mount, logOf }) {
    const url = await mount("asks for a second");
    await openModel(url + NAME);
    const [refused, retried] = await logOf(url);
    same(retried.time - refused.time >= 990, true);
    await refuses(
      openModel((await mount("asks for an hour")) + NAME),
      "read-failed",
      /503, and asks for a wait of 3\d\d\d seconds/,
    );
    const down = await mount("is down");
    await refuses(openModel(down + NAME, { retries: 2 }), "read-failed", /status 503/);
    same((await logOf(down)).length, 3);
    await refuses(
      openModel((await mount("stalls at once")) + NAME, { retries: 1, stallTimeout: 50 }),
      "read-failed",
      /nothing for 0.1 seconds/,
    );
    await refuses(
      (await openModel((await mount("starts ranges late")) + NAME)).read("b"),
      "read-failed",
      /a range from byte/,
    );
  },

  async "a consumer that takes its time is no stall"({ mount, logOf }) {
    const url = await mount("good");
    for await (const _ of (await openModel(url + NAME, { stallTimeout: 300, retries: 0 })).stream())
      await new Promise((resolve) => setTimeout(resolve, 400));
    same((await logOf(url)).length, 2);
  },

  async "a file that changes is an error, never a mix"({ mount, change }) {
    for (const behaviour of ["good", "has only dates", "shrinks", "cuts every connection"]) {
      const url = await mount(behaviour);
      const update = () => change(url, { version: 1 });
      const isMidway = behaviour.startsWith("cuts");
      const model = await openModel(url + NAME, { onProgress: isMidway ? update : undefined });
      if (!isMidway) await update();
      await refuses(model.read("a"), "source-changed", /changed/);
    }
  },

  async "what is not a model is named, with what to do"({ mount }) {
    const url = await mount("good");
    await refuses(openModel(`${url}page.safetensors`), "unsupported-format", /web page.*\/resolve\//);
    await refuses(openModel(`${url}pointer.safetensors`), "unsupported-format", /Git LFS pointer.*git lfs pull/);
    await refuses(openModel(`${url}pickle.bin`), "unsupported-format", /PyTorch.*safetensors/);
    await refuses(openModel(`${url}absent`), "read-failed", /absent: .*404: there is no such file/);
    await refuses(openModel((await mount("401")) + NAME), "read-failed", /401.*token/);
    await refuses(openModel((await mount("403")) + NAME), "read-failed", /403.*forbidden/);
    await refuses(openModel(await fetch(`${url}absent`)), "read-failed", /404/);
  },

  async "headers go to their own origin alone"({ mount, logOf }) {
    for (const headers of [SECRETS, { Authorization: SECRETS.Authorization }]) {
      const url = await mount("redirects to an address that expires");
      await readsWhole(await openModel(url + NAME, { headers }));
      const gets = (await logOf(url)).filter(({ method }) => method === "GET");
      same([gets[0].token, gets[0].key], [headers.Authorization, headers["X-Api-Key"]]);
      same(
        [
          ...new Set(
            gets.filter(({ isOther }) => isOther).flatMap(({ token, key }) => [token ?? "none", key ?? "none"]),
          ),
        ],
        ["none"],
      );
    }
    const opening = openModel((await mount("wants a key and redirects")) + NAME, { headers: SECRETS });
    if (globalThis.document) await refuses(opening, "read-failed", /other than Authorization do not follow/);
    else await readsWhole(await opening);
    const url = await mount("good");
    await refuses(
      openModel([url + NAME, url.replace("127.0.0.1", "localhost") + NAME], { headers: SECRETS }),
      "invalid-option",
      /one origin/,
    );
  },

  async "errors keep secrets out"({ mount }) {
    const url = `${await mount("is offline")}${NAME}?token=opensesame`;
    const fetch = async (url, { headers }) => Promise.reject(new Error(`${url} ${JSON.stringify(headers)}`));
    const errors = [
      await refuses(openModel(url, { headers: SECRETS, retries: 0 }), "read-failed", /could not be read/),
      await refuses(openModel(url, { headers: SECRETS, retries: 0, fetch }), "read-failed", /could not be read/),
      await refuses(openModel(url, { headers: { Authorization: "hunter2\n\0x" } }), "invalid-option", /headers/),
      await refuses(openModel(url.replace("//", "//user:hunter2@")), "invalid-argument", /user name/),
    ];
    same(errors.filter(({ stack, cause }) => cause || /hunter2|swordfish|opensesame/.test(stack)).map(String), []);
  },

  async "abort and close end requests at once, and leak nothing"({ mount, logOf, change }) {
    for (const stopWith of ["abort", "close"]) {
      const [url, controller] = [await mount("stalls after opening"), new AbortController()];
      const stop = () => setTimeout(() => (stopWith === "abort" ? controller.abort("enough") : model.close()), 20);
      const model = await openModel(url + NAME, { signal: controller.signal, onProgress: stop });
      const outcomes = await Promise.allSettled([model.load("a"), model.read("a"), model.stream().next()]);
      same(
        outcomes.map(({ reason }) => reason.code ?? reason),
        Array(3).fill(stopWith === "abort" ? "enough" : "closed"),
      );
      await eventually(async () => (await logOf(url)).every(({ isOpen }) => !isOpen));
      same(memoryUsage().tensors, 0);
    }
    for (const behaviour of ["stalls at once", "is down"]) {
      const url = await mount(behaviour);
      same(await openModel(url + NAME, { signal: AbortSignal.timeout(100) }).catch(({ name }) => name), "TimeoutError");
      await change(url, { behaviour: "good" });
      await new Promise((resolve) => setTimeout(resolve, 400));
      same(
        (await logOf(url)).map(({ isOpen }) => isOpen),
        [false],
      );
    }
  },

  async "folders, indexes and splits"({ mount, logOf }) {
    const url = await mount("good");
    await readsWhole(await openModel(url));
    for (const path of ["sharded/", "sharded/model.safetensors.index.json?token=1"]) {
      const model = await openModel(url + path);
      same([await valuesOf(model), model.metadata], [[1, 2], { total_size: 4 }]);
    }
    same((await logOf(url)).at(-1).query, "?token=1");
    same(await valuesOf(await openModel(`${url}sharded/escaped.json`)), [9, 1]);
    same((await openModel(`${url}gguf/split-00002-of-00003.gguf`)).tensors.size, 9);
    await refuses(openModel(`${url}gguf/`), "read-failed", /has no model.safetensors, no .* give the address/);
  },

  async "a Response is read in one pass"({ mount }) {
    for (const behaviour of ["ignores ranges", "ignores ranges and compresses"]) {
      await readsWhole(await openModel(await fetch((await mount(behaviour)) + NAME)));
    }
  },

  async "Hub names are read at one commit"({ mount, change, logOf }) {
    const hub = await mount("good");
    const opened = [
      await openModel("hf://owner/name/sharded", { hub }),
      await openModel("hf://owner/name@refs/pr/1", { hub }),
    ];
    await change(hub, { version: 1 });
    same(await valuesOf(opened[0]), [1, 2]);
    await readsWhole(opened[1]);
    same(await valuesOf(await openModel("hf://owner/name/sharded/", { hub })), [3, 4]);
    await readsWhole(await openModel(`hf://owner/name@${"a".repeat(40)}/${NAME}`, { hub }));
    same((await openModel("hf://owner/name/gguf", { hub })).tensors.size, 9);
    const paths = (await logOf(hub)).map(({ path }) => path);
    same(
      [
        paths.includes("api/models/owner/name/revision/refs%2Fpr%2F1"),
        paths.filter((path) => !/^api|resolve\/[ab]{40}\//.test(path)),
      ],
      [true, []],
    );
    for (const name of ["hf://owner", "hf://owner/name/../other/x.gguf", "hf://../name"])
      await refuses(openModel(name, { hub }), "invalid-argument", /hf:\/\/owner\/repo/);
    await refuses(openModel("hf://owner/other", { hub }), "read-failed", /has no model.safetensors/);
  },

  async "without the Hub's API, the first reply pins the commit"({ mount, change }) {
    const hub = await mount("is a Hub without an API");
    const model = await openModel("hf://owner/name/sharded", { hub });
    await change(hub, { version: 1 });
    same(await valuesOf(model), [1, 2]);
  },
};
