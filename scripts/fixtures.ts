// Makes tests/fixtures again with the reference libraries. It needs Python 3.11 or later.

import { join } from "node:path";
import { MODEL_PATH, setUpModel } from "./lib/model.ts";
import { CACHE, run } from "./lib/shell.ts";

const environment = join(CACHE, "python");
const python = join(environment, "bin", "python");

await setUpModel();
run(["python3", "-m", "venv", environment]);
run([python, "-m", "pip", "install", "--quiet", "-r", "scripts/fixtures/requirements.txt"]);
run([python, "scripts/fixtures/conversions.py"]);
run([python, "scripts/fixtures/affine.py"]);
run([python, "scripts/fixtures/operators.py"]);
run([python, "scripts/fixtures/models.py", MODEL_PATH]);
