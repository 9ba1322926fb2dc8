import type { Cell } from "./headline.ts";

export const figure = (value: number) => value.toFixed(value < 9.995 ? 2 : 1);
export const percent = (share: number) => `${Math.round(100 * share)}%`;

export function table(title: string, head: string[], rows: (string | number)[][]): string {
  const lines = [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  return `\n### ${title}\n\n${lines.join("\n")}`;
}

const isLimit = (name: string) => name.startsWith("copies") || name === "allocate and fill";

function fastest(rates: [string, number][], wanted: (name: string) => boolean): [string, number] {
  return rates.filter(([name]) => wanted(name)).reduce((best, next) => (next[1] > best[1] ? next : best), ["none", 0]);
}

/** Peers that can only allocate count against our call with `out` too, since they have no faster way. */
function compare({ withOut, allocating }: Cell, mode: "withOut" | "allocating") {
  const rates = mode === "withOut" ? { ...allocating, ...withOut, "allocate and fill": 0 } : allocating;
  const [peer, peerRate] = fastest(Object.entries(rates), (name) => name !== "fewbits" && !isLimit(name));
  return {
    ours: (rates as Cell["withOut"]).fewbits ?? 0,
    peer,
    peerRate,
    limit: fastest(Object.entries(rates), isLimit)[1],
  };
}

export function headlineReport(cells: Cell[]): string {
  const rows = (mode: "withOut" | "allocating") =>
    cells.map((cell) => {
      const { ours, peer, peerRate, limit } = compare(cell, mode);
      const size = cell.size.toLocaleString("en");
      return [
        cell.job,
        size,
        figure(ours),
        `${figure(peerRate)} (${peer})`,
        `${figure(ours / peerRate)}×`,
        figure(limit),
        percent(ours / limit),
      ];
    });
  const head = (limit: string) => ["Job", "Elements", "fewbits", "Fastest peer", "Ratio", limit, "Share"];
  const large = cells.filter(({ size }) => size >= 65536).map((cell) => compare(cell, "withOut"));
  const mean = Math.exp(large.reduce((sum, { ours, peerRate }) => sum + Math.log(ours / peerRate), 0) / large.length);
  const megacells = cells.filter(({ size }) => size === 1 << 20);
  const peers = [...new Set(megacells.flatMap(({ allocating }) => Object.keys(allocating)))];
  const everyPeer = peers.map((name) => [
    name,
    ...megacells.map(({ allocating }) => (allocating[name] ? figure(allocating[name]) : "")),
  ]);
  return [
    table("With `out`", head("Copies alone"), rows("withOut")),
    `\nGeometric mean of the ratios from 65,536 elements up: ${figure(mean)}×.`,
    table("Into a new array", head("Allocate and fill"), rows("allocating")),
    table("Every peer, into a new array of 1,048,576 elements", ["", ...megacells.map(({ job }) => job)], everyPeer),
  ].join("\n");
}
