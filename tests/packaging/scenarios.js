import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { CACHING } from "../js/network/caching.js";
import { FAULTS } from "../js/network/faults.js";
import { startHost } from "../js/network/host.js";

/** Starts the faulty host. `run` gets the name of each network and cache scenario, and the address of its controls. */
export async function testScenarios(context, run) {
  const host = await startHost();
  const controls = createServer(async (request, response) => {
    const [name, ...args] = await json(request);
    response.end(JSON.stringify(host.control[name](...args) ?? null));
  });
  await once(controls.listen(0, "127.0.0.1"), "listening");
  context.after(() => {
    controls.close().closeAllConnections();
    host.close();
  });
  // The runtime's name lets a pattern that picks the test pick these too.
  for (const name of Object.keys({ ...FAULTS, ...CACHING })) {
    await context.test(`${context.name}: ${name}`, () => run(name, `http://127.0.0.1:${controls.address().port}/`));
  }
}
