# Drives Superset's own API, as its pages do, in a home of its own.
import datetime, json, os, pathlib, sys

home = pathlib.Path.cwd()
(home / "config.py").write_text("SECRET_KEY = 'only for this test'\nWTF_CSRF_ENABLED = False\nTALISMAN_ENABLED = False\n")
os.environ.update(SUPERSET_HOME=str(home), SUPERSET_CONFIG_PATH=str(home / "config.py"))

from flask_migrate import upgrade
from superset.app import create_app

app = create_app()
with app.app_context():
    upgrade()
    app.appbuilder.add_permissions(update_perms=True)
    roles = app.appbuilder.sm
    roles.sync_role_definitions()
    roles.add_user("tester", "Test", "User", "tester@example.com", roles.find_role("Admin"), "pw")

client = app.test_client()
client.post("/login/", data={"username": "tester", "password": "pw"})


def api(path, body=None):
    response = client.get("/api/v1/" + path) if body is None else client.post("/api/v1/" + path, json=body)
    assert response.status_code < 300, (path, response.text)
    return response.json


connection = {"database_name": "hyades", "sqlalchemy_uri": sys.argv[1].replace("postgres://", "postgresql://")}
api("database/test_connection/", connection)
database = api("database/", connection)["id"]
assert "public" in api(f"database/{database}/schemas/")["result"]
print("tables", [t["value"] for t in api(f"database/{database}/tables/?q=(schema_name:public)")["result"]])
dataset = api("dataset/", {"database": database, "schema": "public", "table_name": "sales"})
print("columns", sorted(c["type"] for c in dataset["data"]["columns"]))

query = {
    "columns": [{"timeGrain": "P1M", "columnType": "BASE_AXIS", "sqlExpression": "at", "label": "at", "expressionType": "SQL"}, "region"],
    "metrics": [{"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "total"}, "label": "total"}],
    "filters": [{"col": "at", "op": "TEMPORAL_RANGE", "val": "2024-02-01 : 2024-04-01"}],
    "series_columns": ["region"], "series_limit": 5, "row_limit": 100,
}
context = {"datasource": {"id": dataset["id"], "type": "table"}, "queries": [query], "result_format": "json", "result_type": "full"}
chart = api("chart/", {"slice_name": "by month", "viz_type": "echarts_timeseries_line", "datasource_id": dataset["id"], "datasource_type": "table", "query_context": json.dumps(context)})
rows = api(f"chart/{chart['id']}/data/")["result"][0]["data"]
print("chart", sorted((datetime.datetime.fromtimestamp(r["at"] / 1000, datetime.UTC).date().isoformat(), r["region"], float(r["total"])) for r in rows))
print("lab", api("sqllab/execute/", {"database_id": database, "schema": "public", "sql": "SELECT count(*) AS n FROM sales"})["data"][0]["n"])
