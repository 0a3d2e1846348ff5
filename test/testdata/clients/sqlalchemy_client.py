import sys

import pandas as pd
import sqlalchemy as sa

for driver in ("psycopg", "psycopg2"):
    engine = sa.create_engine(sys.argv[1].replace("postgres://", f"postgresql+{driver}://"))
    inspector = sa.inspect(engine)
    print([s for s in inspector.get_schema_names() if s != "system"], inspector.get_view_names(), sorted(inspector.get_sequence_names()))
    print(inspector.has_table("customers"), inspector.has_table("nope"), inspector.get_enums(), "balance" in inspector.get_view_definition("rich"))
    for schema in (None, "sales"):
        for table in sorted(inspector.get_table_names(schema)):
            for ask in ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "table_comment"):
                print(table, ask, getattr(inspector, "get_" + ask)(table, schema))
            print([c["name"] for c in inspector.get_check_constraints(table, schema)])
    metadata = sa.MetaData()
    metadata.reflect(engine, schema="sales")
    print([str(sa.schema.CreateTable(t).compile(engine)).split("CONSTRAINT")[0] for t in metadata.sorted_tables])

    frame = pd.DataFrame({"n": [1, 2, 3], "x": [0.5, None, 2.5], "s": ["a", None, "é"], "at": pd.to_datetime(["2024-01-01", None, "2024-03-01"]), "ok": [True, False, True]})
    for mode in ("fail", "replace", "append"):
        frame.to_sql("frame", engine, if_exists=mode, method="multi" if mode == "append" else None)
    print(pd.read_sql("SELECT n, sum(x) AS x, max(at) AS at FROM frame GROUP BY n ORDER BY n", engine))
    print(pd.read_sql_table("frame", engine).dtypes)
    with engine.begin() as conn:
        print([len(page) for page in pd.read_sql("SELECT * FROM frame", conn.execution_options(stream_results=True), chunksize=4)])
    with engine.begin() as conn:
        conn.execute(sa.text("DROP TABLE frame"))
