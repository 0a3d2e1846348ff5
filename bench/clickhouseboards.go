package main

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"hyades/internal/base/quote"
)

// raceClickHouse times a dashboard against ClickHouse, which is given DuckDB's rows.
func (r *boardRace) raceClickHouse(ctx context.Context, title string) error {
	house, version, err := openClickHouse(ctx, filepath.Join(r.scratch, r.name+".clickhouse"))
	if err != nil {
		return err
	}
	defer house.close()
	house.translate = inClickHouseDialect
	for i, t := range r.tables {
		file := quote.String(filepath.Join(r.scratch, t.name+".parquet"))
		if _, err := r.duck.run("COPY " + t.name + " TO " + file); err != nil {
			return err
		}
		columns, err := r.duck.run("SELECT string_agg(column_name || ' ' || " + clickHouseType + ", ', ' ORDER BY column_index) FROM duckdb_columns() WHERE table_name = " + quote.String(t.name))
		if err != nil {
			return err
		}
		order := "id"
		if i == 0 {
			order = r.time + ", id"
		}
		if _, err := house.run(
			fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY (%s)", t.name, columns.Rows[0][0], order),
			fmt.Sprintf("INSERT INTO %s FROM INFILE %s FORMAT Parquet", t.name, file),
			"OPTIMIZE TABLE "+t.name+" FINAL"); err != nil {
			return err
		}
	}
	if _, err := house.run(r.view()...); err != nil {
		return err
	}
	return r.timeViews(ctx, house, title+", speed against ClickHouse "+version, timedViews, 0)
}

// clickHouseType is what ClickHouse's users would declare for a row of duckdb_columns(). Only offer_id has NULLs.
const clickHouseType = `CASE WHEN column_name = 'offer_id' THEN 'Nullable(Int32)' WHEN data_type = 'VARCHAR' THEN 'LowCardinality(String)'
	WHEN data_type = 'JSON' THEN 'String' WHEN data_type = 'TIMESTAMP' THEN 'DateTime(''UTC'')' ELSE data_type END`

var jsonField = regexp.MustCompile(`(\w+)->>('\w+')`)

func inClickHouseDialect(query string) string {
	query = strings.ReplaceAll(query, "extract(dow FROM day)", "toDayOfWeek(day) % 7")
	return jsonField.ReplaceAllString(query, "JSONExtractString($1, $2)")
}
