# Connects, reflects and queries as a dashboard does, in the transactions that the drivers open by themselves.
import sys

import sqlalchemy as sa

for driver in ("psycopg", "psycopg2"):
    engine = sa.create_engine(sys.argv[1].replace("postgres://", f"postgresql+{driver}://"))
    inspector = sa.inspect(engine)
    sales = sa.Table("sales", sa.MetaData(), autoload_with=engine)
    with engine.connect() as conn:
        total = conn.scalar(sa.select(sa.func.sum(sales.c.id)).where(sales.c.id <= 4))
    print(sorted(inspector.get_table_names()), inspector.get_view_names(), sales.c.keys(), total)
