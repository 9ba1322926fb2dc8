import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import sirv from "sirv";

/** Headers that give a page a fine clock, and the benchmark's peers their threads. */
export const ISOLATION = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

export interface Site {
  url: string;
  close(): void;
}

/** Serves folders on the loopback address, with range requests. Port 0 picks a free port. */
export async function serve(
  folders: Record<string, string>,
  port = 0,
  headers: Record<string, string> = {},
): Promise<Site> {
  const mounts = Object.entries(folders)
    .sort(([a], [b]) => b.length - a.length)
    .map(([prefix, folder]) => ({ prefix, handle: sirv(folder, { dev: true }) }));
  const server = createServer((request, response) => {
    const { url = "/" } = request;
    const mount = mounts.find(({ prefix }) => url.startsWith(prefix));
    if (!mount) return response.writeHead(404).end();
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    request.url = url.slice(mount.prefix.length - 1);
    return mount.handle(request, response);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
