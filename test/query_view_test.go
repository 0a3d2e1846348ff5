package test

import (
	"fmt"
	"strings"
	"testing"

	"hyades/test/cluster"
)

// hidingViews each leave out the rows of staff whose pay is not a number, whose grade is 0, and whose date is no timestamp.
var hidingViews = []string{
	"SELECT id, pay, grade, hired, seen FROM staff WHERE open",
	"SELECT id, pay, grade, hired, seen FROM staff WHERE open::text LIKE '%t%' OR id < 0",
	"SELECT s.id, pay, grade, hired, seen FROM staff s JOIN allowed a USING (id)",
	"SELECT id, pay, grade, hired, seen FROM staff s WHERE NOT EXISTS (SELECT FROM denied d WHERE d.id = s.id)",
	"SELECT id, pay, grade, hired, seen FROM staff WHERE id IN (SELECT id FROM allowed) OR id < 0",
	"SELECT id, pay, grade, hired, seen FROM staff GROUP BY 1, 2, 3, 4, 5 HAVING bool_and(open)",
	"SELECT id, pay, grade, hired, seen FROM staff EXCEPT SELECT id, pay, grade, hired, seen FROM denied",
	"SELECT id, pay, grade, hired, seen FROM staff, generate_series(1, open::int)",
}

// viewReaders read such a view as @, by expressions that fail on its hidden rows.
var viewReaders = []string{
	"SELECT id FROM @ WHERE pay::int > 20",
	"SELECT id FROM @ WHERE id IN (3, 4) AND 12 / grade > 0",
	"SELECT id FROM @ WHERE pay = 'secret' AND grade < 1 / 0",
	"SELECT id FROM @ WHERE pay = 'secret' AND pay LIKE 's\\'",
	"SELECT id FROM @ v WHERE (SELECT k FROM mine WHERE tag = v.pay) > 0",
	"SELECT k FROM mine JOIN @ ON pay::int = k * 10",
	"SELECT k, id FROM mine LEFT JOIN @ ON 12 / grade = k AND id < 6 AND k > 1",
	"SELECT k FROM mine LEFT JOIN @ ON 12 / grade = k WHERE id IS NULL",
	"SELECT k, id FROM mine FULL JOIN @ ON 12 / grade = k AND id < 6",
	"SELECT k FROM mine WHERE EXISTS (SELECT FROM @ WHERE 12 / grade = k)",
	"SELECT k FROM mine WHERE k NOT IN (SELECT 12 / grade FROM @ WHERE id <> 1)",
	"SELECT id, g FROM @, generate_series(1, 2, grade) g",
	"SELECT id FROM @ v WHERE EXISTS (SELECT FROM mine HAVING min(k / v.grade + k) > 0)",
	"SELECT * FROM (SELECT id, pay::int AS p FROM @) s WHERE p = 30 AND id > 1",
	"SELECT * FROM (SELECT id, 12 / grade AS q FROM @ ORDER BY id LIMIT 3) s WHERE id > 1",
	"SELECT * FROM (SELECT id, rank() OVER (ORDER BY id) FROM @ WHERE 12 / grade > 0) s WHERE id > 2",
	"SELECT * FROM (SELECT grade, count(*) FROM @ WHERE pay::int > 0 GROUP BY ROLLUP (1)) s WHERE grade IS NULL",
	"SELECT 12 / grade, sum(pay::int) FROM @ JOIN mine ON k = id GROUP BY 1 HAVING 12 / grade > 1",
	"SELECT tag, sum(pay::int) FROM @ JOIN mine ON k = id GROUP BY 1",
	"WITH c AS (SELECT * FROM @) SELECT a.id FROM c a, c b WHERE a.pay::int = 10 * b.id AND b.id = 3",
	"SELECT * FROM (SELECT id, pay FROM @ UNION ALL SELECT k, '1' FROM mine) u WHERE pay::int < 20 AND id < 5",
	"SELECT id FROM @_nested WHERE p = 30 AND id BETWEEN 2 AND 4",
	"SELECT id FROM @ WHERE hired > timestamp '2020-01-05 12:00' AND hired <= timestamp '2020-01-11'",
	"SELECT id FROM @ WHERE hired < now() AND seen >= date '2020-01-06'",
	"SELECT id FROM @ WHERE pay = 'secret' AND seen < date '300000-01-01'",
	"SELECT id FROM @ WHERE hired = seen",
	"SELECT id FROM @ WHERE hired NOT IN (timestamp '2020-01-06', '2020-01-02 12:00')",
	"UPDATE mine SET tag = tag FROM @ WHERE pay::int = k * 10 RETURNING k",
	"DELETE FROM mine USING @ WHERE k = id AND 12 / grade = 100 RETURNING k",
}

// queryViewsHideRows requires of each view the answers that a table of its rows gives.
func queryViewsHideRows(t *testing.T, c *cluster.Cluster) {
	const nested = "CREATE VIEW %[1]s_nested AS SELECT id, pay::int AS p FROM %[1]s WHERE 12 / grade > 0"
	for i, options := range []string{"", "WITH (hash = 'id', copies = 1)"} {
		conn := queryInSchema(t, c, fmt.Sprint("views", i))[0]
		mustExec(t, conn,
			"CREATE TABLE staff "+options+" AS SELECT id, CASE WHEN open THEN (id * 10)::text ELSE 'secret' END AS pay, open::int * (id % 3 + 1) AS grade, open, "+
				"CASE WHEN open THEN date '2020-01-01' + id ELSE '300000-01-01' END AS hired, timestamp '2020-01-01' + id * interval '1 day' AS seen "+
				"FROM generate_series(1, 20) id, LATERAL (SELECT id % 4 <> 0 AS open) o",
			"CREATE TABLE allowed AS SELECT id FROM staff WHERE open UNION ALL SELECT generate_series(100, 999)",
			"CREATE TABLE denied "+options+" AS SELECT * FROM staff WHERE NOT open",
			"CREATE TABLE mine AS SELECT k, 'secret' AS tag FROM generate_series(1, 8) k",
			"CREATE TABLE shown AS "+hidingViews[0], fmt.Sprintf(nested, "shown"))
		for j, view := range hidingViews {
			mustExec(t, conn, fmt.Sprintf("CREATE VIEW v%d AS %s", j, view), fmt.Sprintf(nested, fmt.Sprint("v", j)))
		}
		for _, reader := range viewReaders {
			want, err := queryRows(t, conn, strings.ReplaceAll(reader, "@", "shown"))
			if err != nil && !strings.Contains(reader, "LIKE") {
				t.Fatalf("%s: %v", reader, err)
			}
			for j, view := range hidingViews {
				got, gotErr := queryRows(t, conn, strings.ReplaceAll(reader, "@", fmt.Sprint("v", j)))
				if diff := queryDifference(got, want, false); diff != nil || sqlState(gotErr) != sqlState(err) {
					t.Errorf("%s\nover %s %s: %v, %v", reader, view, options, gotErr, diff)
				}
			}
		}
	}
}
