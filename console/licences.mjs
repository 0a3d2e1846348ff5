// Gathers the licences of what the bundle holds, so that packaging needs no Node.js.
import { readFileSync, writeFileSync } from "node:fs";

/** @type {{packages: Record<string, {dev?: boolean}>}} */
const lock = JSON.parse(readFileSync("package-lock.json", "utf8"));
const texts = Object.entries(lock.packages)
  .filter(([path, entry]) => path !== "" && !entry.dev)
  .map(([path]) => `${path.replace("node_modules/", "")}\n\n${readFileSync(`${path}/LICENSE`, "utf8").trim()}\n`);
writeFileSync("LICENSES.txt", texts.join("\n----\n\n"));
