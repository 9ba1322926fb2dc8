// Numbers as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

export const whole = (value: number) => WHOLE.format(value);
export const compact = (value: number) => COMPACT.format(value);
export const percent = (share: number) =>
  share > 0 && share < 1e-5 ? "< 0.001%" : `${THREE_DIGITS.format(100 * share)}%`;
export const counted = (count: number, noun: string) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const shapeText = (shape: readonly number[]) => shape.join(" × ") || "scalar";

export function bytesText(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1) / 0.9995) / 3), 4);
  return `${THREE_DIGITS.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function valueText(value: number | bigint, digits = 4): string {
  if (Object.is(value, -0)) return "-0";
  if (typeof value === "bigint" || Number.isSafeInteger(value) || !Number.isFinite(value)) return String(value);
  const size = Math.abs(value);
  return size < 1e-4 || size > 1e9 ? value.toExponential(digits - 1) : String(Number(value.toPrecision(digits)));
}

/** How much smaller `after` is. */
export function savingText(before: number, after: number): string {
  if (after === before || before === 0) return "same";
  return `${percent(Math.abs(1 - after / before))} ${after < before ? "smaller" : "larger"}`;
}
