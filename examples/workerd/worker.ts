// GET /?tokens=1,2,3 gives those rows of a model's embedding table. Only the header and the rows are downloaded.

import { FewbitsError, openModel } from "fewbits";

const TABLE = "model.embed_tokens.weight";
/** Each row may cost a subrequest, and a Worker has a limited number of those. */
const MAX_TOKENS = 32;

export default {
  async fetch(request: Request, { MODEL }: { MODEL: string }): Promise<Response> {
    const tokens = (new URL(request.url).searchParams.get("tokens") ?? "").split(",");
    if (tokens.length > MAX_TOKENS || !tokens.every((token) => /^\d{1,9}$/.test(token))) {
      return new Response(`tokens must be 1 to ${MAX_TOKENS} ids, separated by commas`, { status: 400 });
    }
    const model = await openModel(MODEL);
    try {
      const values = await model.read(TABLE, { dtype: "float32", indices: tokens.map(Number) });
      const width = values.length / tokens.length;
      return Response.json(tokens.map((_, row) => [...values.subarray(row * width, (row + 1) * width)]));
    } catch (error) {
      const isBadToken = error instanceof FewbitsError && error.code === "out-of-range";
      if (isBadToken) return new Response(error.message, { status: 400 });
      throw error;
    } finally {
      await model.close();
    }
  },
};
