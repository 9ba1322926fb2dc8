import { buildPackage, buildSite } from "./lib/build.ts";
import { MODELS_FOLDER, setUpModel } from "./lib/model.ts";
import { serve } from "./lib/server.ts";

buildPackage();
await setUpModel().catch((error: Error) => console.error(`${error.message}\nThe page still takes a dropped file.`));

const folders = { "/": buildSite("www"), "/models/": MODELS_FOLDER };
const { url } = await serve(folders, Number(process.env.PORT ?? 8080)).catch((error: NodeJS.ErrnoException) => {
  if (error.code !== "EADDRINUSE" || process.env.PORT) throw error;
  return serve(folders);
});
console.log(`\nOpen the inspector at ${url} in a browser. Ctrl+C stops the server.`);
