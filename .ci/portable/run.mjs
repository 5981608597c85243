// Prints the checksum that a wasm32 build of main.rs arrives at.
import { readFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
console.log(BigInt.asUintN(64, instance.exports.checksum()).toString());
