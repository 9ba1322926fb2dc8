import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { announce, CACHE, condaCommand, findProgram, outputOf, prependToPath, succeeds, TaskError } from "./shell.ts";

export const WASM_TARGET = "wasm32-unknown-unknown";
/** Points cargo at the crate of the benchmark's peers. */
export const PEERS_CRATE = ["--manifest-path", "bench/peers/rust/Cargo.toml"];
export const FUZZ_CRATE = ["--manifest-path", "fuzz/Cargo.toml"];
const CONDA_RUST = "1.96.0";

const manifest = readFileSync("Cargo.toml", "utf8");
const MIN_RUST = /^rust-version = "(.+)"/m.exec(manifest)?.[1] ?? "";
const WASM_BINDGEN = /^wasm-bindgen = .*"=(.+?)"/m.exec(manifest)?.[1] ?? "";

/** Puts Rust for wasm32, wasm-bindgen and wasm-opt on PATH, installing what is missing. */
export function setUpToolchain(): void {
  // These would replace the flags in .cargo/config.toml, which turn SIMD128 on.
  delete process.env.RUSTFLAGS;
  delete process.env.CARGO_ENCODED_RUSTFLAGS;
  // wasm-opt is here, from the binaryen package.
  prependToPath("node_modules/.bin");
  setUpRust();
  setUpCargoTool("wasm-bindgen-cli", "wasm-bindgen", WASM_BINDGEN);
  if (!findProgram("wasm-opt")) throw new TaskError("wasm-opt is missing. Delete node_modules and try again.");
}

function setUpRust(): void {
  const condaPrefix = join(CACHE, `rust-${CONDA_RUST}`);
  const useConda = () => {
    prependToPath(join(condaPrefix, "bin"));
    return isRustComplete();
  };
  if (isRustComplete() || (existsSync(condaPrefix) && useConda())) return;
  if (findProgram("rustup") && isRustRecent()) {
    announce(`Adding the ${WASM_TARGET} target, rustfmt and clippy with rustup`);
    const added = succeeds(["rustup", "target", "add", WASM_TARGET]);
    if (added && succeeds(["rustup", "component", "add", "rustfmt", "clippy"]) && isRustComplete()) return;
  }
  const create = condaCommand(condaPrefix, [`rust=${CONDA_RUST}`, `rust-std-${WASM_TARGET}=${CONDA_RUST}`]);
  if (create) {
    announce(`Installing Rust ${CONDA_RUST} from conda-forge into ${condaPrefix}`);
    rmSync(condaPrefix, { recursive: true, force: true });
    if (succeeds(create) && useConda()) return;
  }
  throw new TaskError(
    `Could not install Rust ${MIN_RUST} or later with the ${WASM_TARGET} target. Do one of these, then try again:\n` +
      "  - install rustup from https://rustup.rs, or run `rustup update` if you have it\n" +
      "  - put micromamba, mamba or conda on PATH, and Rust will be taken from conda-forge",
  );
}

function isRustRecent(): boolean {
  const version = outputOf(["rustc", "--version"])?.split(" ")[1];
  return version !== undefined && version.localeCompare(MIN_RUST, "en", { numeric: true }) >= 0;
}

function isRustComplete(): boolean {
  const libraries = outputOf(["rustc", "--print", "target-libdir", "--target", WASM_TARGET]);
  const hasTools = () => ["fmt", "clippy"].every((tool) => outputOf(["cargo", tool, "--version"]));
  return libraries !== undefined && existsSync(libraries) && isRustRecent() && hasTools();
}

export function setUpCargoTool(crate: string, program: string, version: string): void {
  const root = join(CACHE, `${program}-${version}`);
  prependToPath(join(root, "bin"));
  if (outputOf([program, "--version"]) === `${program} ${version}`) return;
  announce(`Compiling ${crate} ${version} into ${root} (once; it takes a few minutes)`);
  if (!succeeds(["cargo", "install", crate, "--version", version, "--locked", "--force", "--root", root])) {
    throw new TaskError(
      `Could not install ${crate} ${version}. It needs access to crates.io and a C compiler ` +
        `(Debian: apt-get install build-essential). A ${program} ${version} on PATH will do instead.`,
    );
  }
}
