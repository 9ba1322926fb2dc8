import { FAILURES } from "./failures.js";
import { LAYOUTS } from "./layouts.js";
import { LOADING } from "./loading.js";
import { NUMBERS } from "./numbers.js";

export const CASES = { ...NUMBERS, ...LAYOUTS, ...FAILURES, ...LOADING };
