import { FewbitsError } from "./errors.js";

export function parseJson(bytes: Uint8Array, name: string): object {
  try {
    return Object(JSON.parse(new TextDecoder().decode(bytes)));
  } catch (cause) {
    throw new FewbitsError("invalid-file", `${name} is not valid JSON in UTF-8 (${(cause as Error).message})`, {
      cause,
    });
  }
}
