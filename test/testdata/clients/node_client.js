const { Pool } = require("pg");

async function main() {
  const pool = new Pool({ connectionString: process.argv[2], statement_timeout: 60000 });
  const show = async (...query) => console.log(JSON.stringify((await pool.query(...query)).rows));
  await show("SELECT * FROM sales.orders");
  await show("SELECT name, balance FROM customers WHERE id = ANY($1) AND (seen > $2 OR $3) ORDER BY id", [[1, 2], new Date(0), true]);
  await show({ name: "named", text: "SELECT $1::jsonb -> 'a' AS a, $2::bytea AS b, $3::text[] AS c", values: [{ a: [1] }, Buffer.from([0, 255]), ["x y", null]] });
  const client = await pool.connect();
  await client.query("BEGIN");
  console.log((await client.query("UPDATE customers SET balance = balance + $1 RETURNING id", [1])).rowCount);
  await client.query("ROLLBACK");
  client.release();
  await pool.query("SELECT 'é', nosuch FROM customers").catch((e) => console.log(e.code, e.position, e.message));
  await pool.end();
}

main();
