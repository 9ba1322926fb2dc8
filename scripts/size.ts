// Usage: npm run size [-- --no-build]

import { buildUnlessTold } from "./lib/build.ts";
import { sizeReport } from "./lib/size.ts";

buildUnlessTold();
console.log(await sizeReport());
