// Serves ClickHouse, from the npm package chdb, as a rival: a statement in and an answer out, each a line of JSON.
const { createInterface } = require("node:readline");

/** @typedef {{ query(statement: string, format: string): string, close(): void }} Session */

/** @type {Session} */
const session = new (require("node:module").createRequire(`${process.cwd()}/`)("chdb").Session)(process.argv[1]);

/**
 * @param {string} statement
 * @returns {{ Rows: string[][], Took: number } | { Error: string }}
 */
function ask(statement) {
  try {
    const start = process.hrtime.bigint();
    const lines = session.query(statement, "JSONCompactStringsEachRow");
    const took = Number(process.hrtime.bigint() - start);
    return { Rows: lines.split("\n").filter(Boolean).map((line) => JSON.parse(line)), Took: took };
  } catch (error) {
    return { Error: String(error) };
  }
}

createInterface({ input: process.stdin })
  .on("line", (line) => console.log(JSON.stringify(ask(JSON.parse(line)))))
  .on("close", () => session.close());
