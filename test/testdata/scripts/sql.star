# Values go there and back, and arguments stay values.
nasty = "x'); DROP TABLE t; -- \"?\" $1\\"
execute("CREATE TABLE t (id int PRIMARY KEY, s text, f float8, n numeric(30, 2), b bytea, ok bool, day date, tags text[])")
print(execute("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)", 1, nasty, 0.1, "1234567890123456789012.25", b"\x00", True, "2024-02-29", [nasty, None]))
row = query("SELECT * FROM t WHERE s = $1 AND '?' = $$?$$ /* ? */ AND id IN ($2)", nasty, [1, 2])[0]
print(row.s == nasty, row.tags == [nasty, None], row[2:7], row[-2], row["ok"])
print(query("SELECT 2.50, 10::numeric, ? + 1, NULL, 'NaN'::float8", 1 << 40), len(query("SELECT 1 FROM t WHERE id NOT IN (?)", [])))
t = table("t")
print(t.append([{"id": 2, "s": ""}, {"s": None, "id": 3}]), t.append(query("SELECT 4 AS id, E'a\"\\n,' AS s")), t.cursor("s", where="id > ?", args=[1]).fetch(), t.find(9))

# Tasks that collide are run again.
execute("CREATE TABLE counter AS SELECT 0 AS n")
fork(lambda n: execute("UPDATE counter SET n = n + ?", n), range(21))
print(query("TABLE counter"))

# A child is read with its base.
execute("""CREATE TABLE base (k1 int PRIMARY KEY, v1 int) WITH (hash = 'k1', zones = 1); INSERT INTO base VALUES (1, 10), (2, 20), (3, 30);
           CREATE TABLE child (k1 int, k2 int, v2 text, PRIMARY KEY (k1, k2)) WITH (attach = 'base', hash = 'k1'); INSERT INTO child VALUES (3, 1, 'c'), (1, 1, 'a')""")
print(table("base").attach("child").cursor().fetch(), table("base").attach("child").cursor("v1").select("v1 > 10").fetch())

# A cursor keeps its snapshot. A join keeps the order, and may read the same table whole.
execute("CREATE TABLE wide WITH (hash = 'n') AS SELECT n, n / 2 AS half FROM generate_series(1, 5000) n; CREATE INDEX ON wide (half) INCLUDE (n)")
wide = table("wide")
order = wide.cursor().fetch().column("n")
joined = wide.cursor().join(wide, on={"half": "n"}, take=["half AS quarter"]).fetch()
print(joined.column("n") == order, joined.columns, all([r.quarter == (r.n // 4 if r.n > 1 else None) for r in joined]))
print(len(wide.cursor().join(table("base"), on={"n": "k1"}, drop=True).fetch()), sum(wide.fork(lambda z: len(z.cursor("n", where="half = 7").fetch()))))
grouped = wide.cursor().groupx("half % 3 AS r", total="sum(n)").select("r > 0")
print(grouped.fetch(1), grouped.fetch(5), grouped.fetch(), wide.cursor().groups(n="count(*)"))
cursor = wide.cursor()
first = cursor.fetch(10)
execute("DELETE FROM wide")
print(len(first) + len(cursor.fetch()), len([wide.cursor().fetch(1) for _ in range(3)]), len([table("base").cursor().fetch(1) for _ in range(300)]))

# Shared tables and subscriptions.
latest = share(query("SELECT 'A' AS sym, 1 AS price"), "latest", key="sym")
latest.append([("A", 2), ("B", 3)])
print(latest.dup())
execute("CREATE STREAM s (n int); INSERT INTO s SELECT generate_series(1, 5)")
seen = []
print(subscribe("s", lambda rows: seen.extend(rows.column("n")), start="oldest", where="n <> 2", limit=3), seen)
subscribe("s", lambda rows: False, start=0, name="mine")
print(query("SELECT next_offset FROM system.subscriptions"))

# Output:
# 1
# True True (0.1, 1234567890123456789012.25, b"\x00", True, "2024-02-29") 2024-02-29 True
# [(2.50, 10, 1099511627777, None, nan)] 1
# 2 1 [("",), (None,), ("a\"\n,",)] None
# [(210,)]
# [(1, 1, 10, "a"), (3, 1, 30, "c")] [(30,)]
# True ["n", "half", "quarter"] True
# 3 2
# [(1, 4167501)] [(2, 4165833)] [] [(5000,)]
# 5000 3 300
# [("A", 2), ("B", 3)]
# 4 [1, 3, 4]
# [(5,)]
