-- Each query runs through every node. NULL prints as nothing.
CREATE TABLE t (k int, g int, s text) WITH (hash = 'k');
CREATE TABLE u (k bigint, g int) WITH (hash = 'k');
CREATE TABLE r (k int, s text);
INSERT INTO t SELECT k, k % 4, CASE WHEN k % 2 = 0 THEN k::text ELSE 'odd' END FROM generate_series(1, 100) k;
INSERT INTO u SELECT k, k % 3 FROM generate_series(2, 100, 2) k;
INSERT INTO r SELECT k, 'r' || k FROM generate_series(1, 20) k;

-- Pruning
SELECT g FROM t WHERE k = 7; -- => 3 -- plan: Runs whole; t \(1 of 12\)
SELECT t.g, u.g FROM t JOIN u USING (k) WHERE k = 8; -- => 0|2 -- plan: t \(1 of 12\)
SELECT a.g, b.s FROM t a JOIN t b ON a.k = b.k WHERE a.k = 8; -- => 0|8 -- plan: Runs whole; t \(1 of 12\)
SELECT count(*) FROM t WHERE k IN (1, 2) OR k IS NULL; -- => 2 -- plan: t \([1-3] of 12\)
SELECT count(*) FROM t WHERE (k = 1 OR k = 2) AND g > 1; -- => 1 -- plan: t \([12] of 12\)
SELECT sum(k) FROM t WHERE k > -2 AND k <= 2; -- => 3 -- plan: t \([1-5] of 12\)
SELECT count(*) FROM t WHERE k = 7.0; -- => 1 -- plan: t \(1 of 12\)
SELECT count(*) FROM t WHERE k = 5000000000; -- => 0
SELECT count(*) FROM t WHERE (k / 10.0)::int = 1; -- => 10 -- plan: t \(12 of 12\)
SELECT count(*) FROM t WHERE k::text = '7'; -- => 1
SELECT count(*) FROM t a, t b WHERE a.k = 1; -- => 100 -- plan: t \(12 of 12\)
SELECT count(*) FROM t WHERE false; -- => 0 -- plan: Runs whole; none
CREATE TABLE money (k numeric(6, 2)) WITH (hash = 'k');
INSERT INTO money SELECT k / 4.0 FROM generate_series(1, 40) k;
SELECT count(*) FROM money WHERE k BETWEEN 1 AND 2; -- => 5
SELECT count(*) FROM money WHERE k::int = 3; -- => 4 -- plan: 12 of 12
SELECT count(*) FROM money JOIN t USING (k); -- => 10 -- plan: !shuffle; !broadcast
SELECT count(*) FROM money m JOIN t ON m.k::int = t.k; -- => 39

-- A zoned table on two nodes reads as one.
CREATE TABLE students (class int, score int) WITH (zone = 'class', copies = 1);
INSERT INTO students SELECT k % 5 + 1, k FROM generate_series(1, 50) k;
ALTER TABLE students PLACE ZONE 1, 3, 5 ON 'n2';
ALTER TABLE students PLACE ZONE 2, 4 ON 'n3';
SELECT class, count(*) FROM students GROUP BY 1 ORDER BY 1; -- => 1|10; 2|10; 3|10; 4|10; 5|10 -- plan: 1, 3, 5 on n2; 2, 4 on n3; !partial aggregate
SELECT count(*) FROM students WHERE class IN (1, 3, 9); -- => 20 -- plan: Runs whole on n2; \(2 of 5\)
SELECT count(*) FROM students WHERE class > 3; -- => 20 -- plan: \(2 of 5\)
SELECT count(*) FROM students s JOIN t ON t.k = s.class; -- => 50

-- An expression does not run on rows that a join or a filter has removed.
SELECT sum(t.s::int) FROM t JOIN u USING (k); -- => 2550
SELECT sum(s::int) FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.g = t.k % 3 AND u.k + 0 = t.k); -- => 2550
SELECT count(*) FROM (SELECT t.s FROM t JOIN u USING (k) OFFSET 0) e JOIN t ON t.k = e.s::int; -- => 50
SELECT s::int FROM (SELECT s FROM t ORDER BY k DESC LIMIT 1) last; -- => 100
SELECT sum(CASE WHEN g > 0 THEN 3 / g END) FROM t; -- => 125
SELECT sum(s::int) FROM t; -- => error 22P02
SELECT (SELECT k FROM t WHERE k < 3); -- => error 21000
SELECT (SELECT u.k FROM u WHERE u.g = t.g) FROM t; -- => error 21000

-- What depends on chance is evaluated once.
SELECT count(DISTINCT x) FROM t, (SELECT random() AS x) once; -- => 1
SELECT count(DISTINCT x) FROM t, (SELECT random() AS x FROM r) once; -- => 20
SELECT count(DISTINCT few.k) FROM t, (SELECT k FROM r ORDER BY random() LIMIT 3) few; -- => 3
SELECT count(*) % 100 FROM t, (SELECT k FROM r WHERE random() < 0.5) half; -- => 0
SELECT count(*) % 25 FROM t JOIN (SELECT k FROM u WHERE random() < 0.5) half ON half.k % 4 = t.g; -- => 0
SELECT count(DISTINCT few.k) FROM t, (SELECT k FROM u LIMIT 3) few; -- => 3
WITH c AS (SELECT k, random() AS x FROM t) SELECT count(*) FROM c a JOIN c b USING (x); -- => 100 -- plan: keep in place
WITH c AS (SELECT random() AS x FROM r) SELECT count(DISTINCT x) FROM (SELECT x FROM c, t UNION ALL SELECT x FROM c) b; -- => 20

-- Every type survives a shuffle and a gather.
CREATE TABLE kinds (k int, g int, id uuid, i interval, n numeric(38, 0), b bytea, ts timestamptz, f float8, a int[], j jsonb, ids uuid[], yes bool) WITH (hash = 'k');
INSERT INTO kinds SELECT k, 1, '00000000-0000-0000-0000-00000000000a', '1 mon 2 days 00:00:00.000003', 99999999999999999999999999999999999999, '\x00ff', 'infinity', 'NaN', '{1,NULL}', '{"a": 1}', '{00000000-0000-0000-0000-00000000000b}', true FROM generate_series(1, 30) k;
INSERT INTO kinds (k, g) VALUES (31, 2);
SELECT DISTINCT id, i, n, b, ts, f, a, j, ids, yes, count(*) OVER (PARTITION BY g), NULL FROM kinds ORDER BY 1; -- => 00000000-0000-0000-0000-00000000000a|1 mon 2 days 00:00:00.000003|99999999999999999999999999999999999999|\x00ff|infinity|NaN|{1,}|{"a": 1}|{00000000-0000-0000-0000-00000000000b}|t|30|; ||||||||||1| -- plan: shuffle; !Falls back
SELECT avg(i), sum(i), bool_and(yes) FROM kinds; -- => 1 mon 2 days 00:00:00.000003|2 years 6 mons 60 days 00:00:00.00009|t -- plan: partial aggregate
SELECT count(*) FROM t WHERE k * 0.1::float8 = 0.30000000000000004::float8; -- => 1
SELECT DISTINCT s || E' \n  ("x'' ,\\' = E'odd \n  ("x'' ,\\' FROM t WHERE g = 1; -- => t

-- Aggregates
SELECT round(avg(k), 2), round(stddev(k)::numeric, 4), round(corr(k, 2 * k)::numeric, 4), bit_or(k) FROM t; -- => 50.50|29.0115|1.0000|127 -- plan: partial aggregate; !Gathers
SELECT round(sum(100.0 / k), 9), round(avg(100.0 / k), 9), sum(k / 4::float8) FROM t; -- => 518.737751764|5.187377518|1262.5 -- plan: partial aggregate; !Gathers
SELECT sum(1e308::float8 + k) FROM t; -- => error 22003
SELECT avg(k::float8), var_pop(k::float8), count(*) FROM t WHERE s = 'none'; -- => ||0
SELECT approx_count_distinct(g) FROM t; -- => 4 -- plan: partial aggregate; !Gathers
SELECT count(DISTINCT k), count(DISTINCT g), sum(k) FROM t; -- => 100|4|5050 -- plan: !Gathers
SELECT count(DISTINCT k) FROM t, (VALUES (1), (2)) two(n) GROUP BY ROLLUP (n); -- => 100; 100; 100
SELECT median(k) FROM t; -- => 50.5 -- plan: Gathers unaggregated rows of: shapes.t
SELECT g, arg_max(s, k) FROM t GROUP BY g ORDER BY g; -- => 0|100; 1|odd; 2|98; 3|odd -- plan: !Gathers
SELECT string_agg(k::text, ',') FROM (SELECT k FROM t WHERE k < 9 ORDER BY k DESC) o; -- => 8,7,6,5,4,3,2,1
SELECT ARRAY(SELECT k FROM t WHERE k < 6 ORDER BY k DESC); -- => {5,4,3,2,1}
SELECT count(*) FROM (SELECT FROM t) nothing; -- => 100
SELECT 1 FROM t HAVING true; -- => 1

-- A table that only describes the groups is joined to the partial sums. Its rows may repeat, and a row without a match fails nothing.
CREATE TABLE sold (id int, buyer int, n int) WITH (hash = 'id');
CREATE TABLE buyers (id int, name text, land int);
CREATE TABLE lands (id int, name text);
INSERT INTO sold SELECT k, nullif(k % 6, 5), CASE WHEN k % 6 IN (0, 4) THEN 0 ELSE k % 6 END FROM generate_series(1, 60) k;
INSERT INTO buyers VALUES (1, 'a', 1), (2, 'b', 1), (2, 'b', 1), (3, 'c', 2), (4, 'd', 9), (7, 'e', 2);
INSERT INTO buyers SELECT k, 'idle ' || k, 1 FROM generate_series(100, 120) k;
INSERT INTO lands VALUES (1, 'x'), (2, 'y');
SELECT b.name, count(*), sum(n), avg(n), min(s.id) FROM sold s JOIN buyers b ON b.id = buyer GROUP BY b.id, b.name ORDER BY 1; -- => a|10|10|1.00000000000000000000|1; b|20|40|2.0000000000000000|2; c|10|30|3.0000000000000000|3; d|10|0|0.00000000000000000000|4 -- plan: sold, partial aggregate; buyers, join, final aggregate
SELECT b.name, l.name, sum(6 / n) FROM sold, buyers b, lands l WHERE b.id = buyer AND l.id = land GROUP BY b.id, 1, 2 ORDER BY 1; -- => a|x|60; b|x|60; c|y|20 -- plan: semi join, partial aggregate; join, final aggregate
SELECT b.name, count(*) FROM sold s JOIN buyers b ON b.id = s.id GROUP BY 1 ORDER BY 1; -- => a|1; b|2; c|1; d|1; e|1 -- plan: semi join, partial aggregate
SELECT b.name, s.id % 2, count(*) FROM sold s JOIN buyers b ON b.id = buyer WHERE s.id < 9 GROUP BY ROLLUP ((b.name, s.id % 2)) ORDER BY 1; -- => a|1|2; b|0|4; c|1|1; d|0|1; ||8
SELECT b.name, count(*) FROM sold s JOIN buyers b ON b.id = buyer WHERE n < 0 GROUP BY ROLLUP (b.name); -- => |0 -- plan: join, final aggregate
SELECT b.name, sum(n * land) FROM sold s JOIN buyers b ON b.id = buyer GROUP BY 1 ORDER BY 1; -- => a|10; b|40; c|60; d|0 -- plan: !join, final aggregate

-- Recursion, functions in FROM, system tables and the fallback
WITH RECURSIVE up(n) AS (SELECT k FROM t WHERE s = '2' UNION ALL SELECT k FROM up JOIN t ON k = 2 * n) SELECT sum(n) FROM up; -- => 126 -- plan: recursion; !Falls back
WITH RECURSIVE up(n) AS (SELECT 1 UNION SELECT n + 1 FROM up WHERE EXISTS (SELECT 1 FROM u WHERE k > n + 90)) SELECT count(*) FROM up; -- => 10
WITH RECURSIVE down(n) AS (SELECT 9 UNION SELECT (SELECT max(k) FROM t WHERE g = 1 AND k < n) FROM down) SELECT sum(n) FROM down; -- => 15
WITH RECURSIVE up(n) AS (SELECT 1 UNION (WITH w AS MATERIALIZED (SELECT n + 4 AS m FROM up) SELECT k FROM w JOIN t ON k = m WHERE g = 1)) SELECT count(*) FROM up; -- => 25 -- plan: Falls back to gathering
SELECT count(*) FROM t, generate_series(1, g); -- => 150
SELECT sum(x) FROM kinds, unnest(a) x; -- => 30 -- plan: !Gathers
SELECT count(*) FROM t JOIN system.nodes n ON n.name = 'n' || t.k; -- => 3
SELECT count(*) FROM (SELECT k FROM t WHERE g = 1 LIMIT (SELECT count(*) FROM u WHERE g = 0)) few; -- => 16 -- plan: Falls back to gathering

-- The engine's states and values keep their precision.
SELECT count(*) FROM money WHERE k / 3 * 0 + k = (SELECT avg(k) FROM money WHERE k < 0.8); -- => 1
SELECT sum(k::bigint * 90000000000000000), max(k::numeric(30, 0) * 1000000000000000000) FROM t; -- => 454500000000000000000|100000000000000000000
SELECT count(*) FROM t a JOIN t b ON (a.g - 1)::float8 * 0 = (b.g - 2)::float8 * 0 FULL JOIN u ON (a.g - 1)::float8 * 0 = u.k - 2::float8; -- => 10049
SELECT count(*) FROM (SELECT make_interval(days => g) i FROM t) a FULL JOIN (SELECT make_interval(hours => 24 * g) i FROM u) b USING (i); -- => 1275
SELECT count(*) FROM (SELECT k::numeric(9, 1) FROM t INTERSECT ALL SELECT g FROM u) same; -- => 2

-- Even a query that the engine cannot export sends only the rows and columns that it names.
SELECT s FROM t WHERE g = 1 AND k > 90 ORDER BY k LIMIT (SELECT count(*) FROM u WHERE k = 2); -- => odd -- plan: Falls back; u \(1 of 12\)

-- Writes read through the same plans.
UPDATE t SET g = u.g + 10 FROM u WHERE u.k = t.k + 1;
DELETE FROM t WHERE g NOT IN (SELECT g + 10 FROM u);
SELECT count(*), sum(g) FROM t; -- => 50|551

-- A node without rows gives a DISTINCT aggregate of a constant nothing to count.
SELECT count(*), avg(DISTINCT 87), count(DISTINCT 1), sum(DISTINCT 2) FROM t WHERE g < -1; -- => 0||0|
SELECT count(*), count(DISTINCT 1), sum(DISTINCT 2) FROM t; -- => 50|1|2

-- Keys of grouping sets that a join or a filter has made equal.
CREATE TABLE buyer (id int);
CREATE TABLE bought (id int, buyer int, amount int, note text, day date) WITH (hash = 'id');
INSERT INTO buyer VALUES (1);
INSERT INTO bought VALUES (1, 1, 10, '7', '2024-01-01'), (2, 1, 5, '8', '2024-01-02'), (3, 2, 0, 'secret', '2024-01-03');
SELECT b.id, buyer, grouping(b.id, buyer), sum(amount) FROM buyer b JOIN bought ON buyer = b.id GROUP BY ROLLUP (b.id, buyer) ORDER BY 3; -- => 1|1|0|15; 1||1|15; ||3|15 -- plan: partial aggregate
SELECT id a, id b FROM bought WHERE id < 3 GROUP BY a, ROLLUP (b) ORDER BY 1, 2; -- => 1|1; 1|; 2|2; 2| -- plan: !Falls back
SELECT a, b, count(DISTINCT amount) FROM (SELECT buyer a, buyer b, amount FROM bought) s GROUP BY GROUPING SETS (a, b) ORDER BY 1, 2; -- => 1||2; 2||1; |1|2; |2|1
-- FILTER guards the arguments of partial aggregates.
SELECT sum(10 / amount) FILTER (WHERE amount > 0), count(DISTINCT 10 / amount) FILTER (WHERE amount > 0) FROM bought; -- => 3|2 -- plan: partial aggregate
SELECT DISTINCT ON (buyer) buyer, generate_series(id, 3) FROM bought ORDER BY buyer, id DESC LIMIT 1 OFFSET 2; -- => 2|3 -- plan: !Falls back
-- Conditions that cannot fail prune zones beneath a view that is fenced from those that can.
CREATE VIEW paid AS SELECT id, buyer, note, day FROM bought WHERE amount > 0;
CREATE VIEW paid_notes AS SELECT id AS key, note::int AS n FROM paid WHERE buyer > 0;
SELECT note FROM paid WHERE id = 2; -- => 8 -- plan: Runs whole|\(1 of 12\)
SELECT note FROM paid WHERE id = 2 AND note::int > 0; -- => 8 -- plan: Runs whole|\(1 of 12\)
SELECT note FROM paid WHERE id = ANY (ARRAY[3]) AND note::int > 0; -- => -- plan: Runs whole|\(1 of 12\)
SELECT note FROM paid WHERE id = 1 + 1 AND day < current_date - 7; -- => 8 -- plan: Runs whole|\(1 of 12\)
SELECT note FROM paid WHERE id = 1 / 0; -- => error 22012
SELECT n FROM (SELECT * FROM paid_notes) s WHERE key = 2 AND 8 / n = 1; -- => 8 -- plan: Runs whole|\(1 of 12\)
SELECT * FROM (SELECT id, count(*) FROM paid WHERE note::int > 0 GROUP BY 1) g WHERE id = 2; -- => 2|1 -- plan: Runs whole|\(1 of 12\)
SELECT p.id FROM buyer b LEFT JOIN paid p ON p.note::int = b.id + 7 AND p.id = 2; -- => 2 -- plan: Runs whole|\(1 of 12\)
SELECT buyer, sum(note::int) FROM paid WHERE note::int > 0 GROUP BY 1; -- => 1|15 -- plan: partial aggregate; !Runs whole; !Gathers

-- A subquery tells apart outer values that are equal
CREATE TABLE twins (k int, f float8, spans interval[]) WITH (hash = 'k');
INSERT INTO twins SELECT k, CASE k % 4 WHEN 0 THEN '-0' ELSE '0' END::float8, CASE k % 5 WHEN 0 THEN '{30 days}' ELSE '{1 mon}' END::interval[] FROM generate_series(1, 100) k;
CREATE TABLE marks (k int, s text) WITH (hash = 'k');
INSERT INTO marks VALUES (1, '-0'), (2, '{"30 days"}');
SELECT count(*) FROM twins WHERE EXISTS (SELECT FROM marks WHERE s = f::text); -- => 25
SELECT count(*) FROM twins, LATERAL (SELECT s FROM marks WHERE s = spans::text) l; -- => 20
SELECT count(*) FROM (SELECT * FROM twins) d WHERE (SELECT max(marks.k) FROM marks WHERE s IN (f::text, spans::text)) = 2; -- => 20
SELECT (SELECT f::text FROM marks WHERE marks.k = 1) FROM twins WHERE k = 8; -- => -0 -- plan: twins \(1 of 12\)
