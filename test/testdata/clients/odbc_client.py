import datetime, decimal, sys, urllib.parse

import pyodbc

url = urllib.parse.urlparse(sys.argv[1])
for cursors in (0, 1):
    conn = pyodbc.connect(f"Driver={sys.argv[2]};Server={url.hostname};Port={url.port};Database=hyades;Uid={url.username};Pwd={url.password};UseDeclareFetch={cursors};Fetch=2")
    cur = conn.cursor()
    print([r[:4] for r in cur.tables(schema="public")], [r[:4] for r in cur.tables(schema="sales", tableType="TABLE")])
    for schema, table in (("public", "customers"), ("sales", "orders")):
        for row in cur.columns(table, schema=schema):
            print(row[:13], row[16:18])
        print(cur.primaryKeys(table, schema=schema).fetchall())
        print([r[:10] for r in cur.statistics(table, schema=schema)])
        print(cur.rowIdColumns(table, schema=schema).fetchall())
    print(cur.foreignKeys(table="customers", schema="public").fetchall(), cur.foreignKeys(foreignTable="orders", foreignSchema="sales").fetchall())
    print(cur.procedures(schema="public").fetchall(), cur.getTypeInfo(pyodbc.SQL_INTEGER).fetchone()[:3])
    print(cur.execute("SELECT * FROM customers WHERE balance > ? AND joined = ? AND name <> ?", decimal.Decimal("1.5"), datetime.date(2024, 2, 29), "é").fetchall())
    cur.execute("CREATE TABLE odbc (n int PRIMARY KEY, at timestamp)")
    cur.executemany("INSERT INTO odbc VALUES (?, ?)", [(i, datetime.datetime(2024, 1, i)) for i in range(1, 6)])
    try:
        cur.execute("INSERT INTO odbc VALUES (1, NULL)")
    except pyodbc.IntegrityError as e:
        print(e.args[0])
    conn.commit()
    print(cur.execute("SELECT n, {fn UCASE('a')}, {fn YEAR(at)} FROM odbc WHERE at > {ts '2024-01-01 00:00:00'} ORDER BY n").fetchall())
    cur.execute("DROP TABLE odbc")
    conn.commit()
    conn.close()
