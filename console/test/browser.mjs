// Drives the console of a running demo: node browser.mjs CHROMIUM URL PASSWORD PID_OF_N3 SCREENSHOT_DIR
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { chromium } from "playwright-core";

const [executablePath, url = "", password = "", pid, shots] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
context.setDefaultTimeout(45_000);
const page = await context.newPage();
/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
page.on("request", (request) => request.url().replace("blob:", "").startsWith(url) || faults.push(`loaded ${request.url()}`));

const shot = (/** @type {string} */ name) => page.screenshot({ path: `${shots}/${name}.png` });
async function see(/** @type {string | RegExp} */ text) {
  try {
    await page.getByText(text).first().waitFor();
  } catch (cause) {
    throw new Error(`the page has: ${await page.getByRole("main").innerText()}`, { cause });
  }
}
const press = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true }).first().press("Enter");
const open = (/** @type {string} */ name) => page.getByRole("navigation").getByRole("link", { name, exact: true }).press("Enter");
async function run(/** @type {string} */ text) {
  // An editor that has just opened may move the selection under a fill, and so keep some of its old text.
  for (let tries = 0; tries < 5; tries++) {
    await page.getByRole("textbox").fill(text);
    if (await page.evaluate((typed) => Object.values(sessionStorage).includes(typed), text)) break;
  }
  await page.keyboard.press("Control+Enter");
}

await page.goto(url);
await page.getByLabel("Password").fill("wrong");
await page.keyboard.press("Enter");
await see("password authentication failed");
await shot("login");
await page.getByLabel("Password").fill(password);
await page.keyboard.press("Enter");
await see("3 of 3 nodes are up");
await shot("cluster");
await open("Jobs");
await see("There are no jobs");

await open("SQL");
await page.getByRole("textbox").pressSequentially("SELECT * FROM prod", { delay: 60 });
await page.getByRole("option", { name: "products" }).waitFor();
await run("SELECT city, sum(amount) AS revenue, count(*) AS sales\nFROM sales JOIN stores USING (store_id)\nGROUP BY city ORDER BY revenue DESC");
await see("12 rows");
await shot("sql");
await press("Chart");
await page.getByRole("img", { name: "A chart by city" }).waitFor();
await shot("chart");
await press("Plan");
await page
  .getByRole("group", { name: "Plan" })
  .getByText(/rows · [\d.]+ ms/)
  .nth(1)
  .waitFor();
await shot("plan");
for (const [text, answer] of Object.entries({
  "SELECT * FROM stores; DROP TABLE stores;": "a plan is of one statement",
  "EXPLAIN ANALYZE DELETE FROM stores": "It was not run",
})) {
  await page.getByRole("textbox").fill(text);
  await press("Plan");
  await see(answer);
}
await run("SELECT DISTINCT city FROM stores");
await see("12 rows");
await run("SELECT nothing");
await see('column "nothing" does not exist');

const markup = "<script>alert(1)</script><img src=x onerror=alert(2)>";
await run(`CREATE TABLE "${markup}" AS SELECT '${markup}' AS "=a", '=1+1' AS b, -3 AS c; TABLE "${markup}"`);
await page.getByRole("cell", { name: markup }).waitFor();
const [download] = await Promise.all([page.waitForEvent("download"), press("Download CSV")]);
assert.equal(readFileSync(await download.path(), "utf8"), `\ufeff"'=a","b","c"\r\n"${markup}","'=1+1",-3\r\n`);
await run(`RUN SCRIPT 'submit_job("nightly", lambda: [print("started"), sleep(600)])'`);
await see("RUN SCRIPT ·");
await run("SELECT count(*) FROM generate_series(1, 100000000000) AS endless");
await open("Queries");
const cancel = page.getByRole("row", { name: /endless/ }).getByRole("button", { name: /Cancel statement/ });
await cancel.waitFor();
await shot("queries");
await cancel.press("Enter");
await see("canceling statement");

await open("Tables");
await page.getByRole("link", { name: markup }).press("Enter");
await page.getByRole("cell", { name: "=a", exact: true }).waitFor();
await shot("tables");
await open("SQL");
await run(`DROP TABLE "${markup}"`);
await see("DROP TABLE ·");
await open("Jobs");
await see("started");
await shot("jobs");
await press("Cancel job nightly");
await see("it was cancelled");
await open("SPARQL");
await run("SELECT ?city ?region { ?c <http://example.org/name> ?city ; <http://example.org/in>/<http://example.org/name> ?region } ORDER BY ?city");
await page.getByRole("cell", { name: "Kraków" }).waitFor();
await shot("sparql");
await open("Engines");
await see("ticks → trends");
await shot("engines");
await open("Extracts");
await press("Refresh returns");
await page
  .getByRole("region", { name: "History" })
  .getByRole("row", { name: /^returns done.* admin/ })
  .nth(1)
  .waitFor();
await shot("extracts");

// Another port of the same host gets the cookie sent, and must still get nothing done.
const stranger = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("<p>Elsewhere"));
await new Promise((resolve) => stranger.listen(0, "127.0.0.1", () => resolve(null)));
const other = await context.newPage();
await other.goto(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (stranger.address()).port}`);
for (const [path, init] of /** @type {[string, {method?: string, body?: string}][]} */ ([
  ["/sql", { method: "POST", body: "DROP TABLE sales" }],
  ["/sparql?query=ASK{}", {}],
])) {
  const target = { to: url + path, init };
  const [response] = await Promise.all([
    other.waitForResponse(/sql|sparql/),
    other.evaluate(({ to, init }) => fetch(to, { ...init, mode: "no-cors", credentials: "include" }).catch(() => null), target),
  ]);
  assert.equal(response.status(), 403);
}
await other.close();
stranger.close();

await open("Cluster");
await see("3 of 3 nodes are up");
process.kill(Number(pid), "SIGKILL");
await see("2 of 3 nodes are up");
await page
  .getByTitle(/Zone \d+: down/)
  .first()
  .waitFor();
await shot("failure");
await press("Log out");
await page.getByLabel("Password").waitFor();
assert.deepEqual(faults, []);
await browser.close();
