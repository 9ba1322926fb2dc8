import { buildPackage } from "./lib/build.ts";

buildPackage();
