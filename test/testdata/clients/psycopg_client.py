import asyncio, datetime, decimal, sys, uuid

import asyncpg, psycopg
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb

VALUES = [
    True, 7, 2**40, 1.5, decimal.Decimal("-12.340"), "it's é", b"\x00\xff", datetime.date(2024, 2, 29), datetime.time(9, 30, 0, 5),
    datetime.datetime(2024, 1, 31, 23, 59, 59, 500), datetime.datetime(2024, 3, 10, 6, 59, tzinfo=datetime.UTC), datetime.timedelta(1, 2, 3),
    uuid.UUID(int=1), [1, None, 3], [decimal.Decimal("1.5")], [datetime.date(2000, 1, 1)],
]

with psycopg.connect(sys.argv[1]) as conn:
    for binary in (False, True):
        for value in VALUES + [Jsonb({"a": [1]})]:
            print(conn.execute("SELECT %b" if binary else "SELECT %t", [value], binary=binary).fetchone())
        cur = conn.execute("SELECT * FROM sales.orders", binary=binary)
        print(cur.fetchall(), [(c.name, c.type_code, c.precision, c.scale) for c in cur.description])
        print(conn.execute("SELECT 23::oid, 'n'::name, 'c'::\"char\"", binary=binary).fetchall())
    print(conn.execute("SELECT name FROM customers WHERE id = ANY(%s) AND name <> ALL(%s)", [[1, 2], ["Bo"]]).fetchall())
    print(TypeInfo.fetch(conn, "hstore"), TypeInfo.fetch(conn, "jsonb"))

    conn.execute("CREATE TABLE py (n int PRIMARY KEY, s text)")
    conn.cursor().executemany("INSERT INTO py VALUES (%s, %s)", [(i, str(i)) for i in range(10)])
    with conn.cursor().copy("COPY py FROM STDIN") as copy:
        copy.write_row((10, "a\tb"))
    try:
        with conn.transaction():
            conn.execute("INSERT INTO py VALUES (1, 'again')")
    except psycopg.errors.UniqueViolation as e:
        print(e.diag.constraint_name)
    with conn.cursor(name="pages") as cur:
        cur.itersize = 4
        cur.execute("SELECT n, s FROM py WHERE n >= %s ORDER BY n", [1])
        print(cur.fetchone(), cur.description[1].name)
        cur.scroll(2)
        print(list(cur))
    with conn.cursor(name="kept", withhold=True) as cur:
        cur.execute("SELECT n FROM py ORDER BY n")
        print(cur.fetchmany(2))
        conn.commit()
        print(cur.fetchall())
    with conn.pipeline():
        results = [conn.execute("SELECT count(*) FROM py WHERE n < %s", [i], prepare=True) for i in range(3)]
    print([r.fetchone() for r in results])
    conn.rollback()
    conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    print(conn.execute("SHOW transaction_isolation").fetchone())
    conn.execute("DROP TABLE py")


async def main():
    async with asyncpg.create_pool(sys.argv[1], min_size=1) as pool:
        print(await pool.fetchrow("SELECT * FROM sales.orders"))
        print(await pool.fetchval("SELECT $1::int8[]", [1, None]), await pool.fetchval("SELECT $1::date[]", [datetime.date(2000, 1, 1)]))
        async with pool.acquire() as c, c.transaction():
            print([r[0] async for r in c.cursor("SELECT generate_series(1, 5)", prefetch=2)])


asyncio.run(main())
