-- Each query is run with rollups on and off, and must give the same rows. A line "-- scans" marks one that no
-- rollup may answer; EXPLAIN must show one for every other. "-- zone NAME" sets TimeZone for the next query.
-- "-- gathers" marks a join that the nodes of a hashed table must leave to the coordinator.

-- Counts
SELECT count(*), count(amount), sum(amount), avg(qty) FROM sales WHERE region = 'nowhere';
SELECT count(*), count(amount), count(store), count(1), count(NULL::int) FROM sales;
SELECT store, sum(store), count(store), avg(store), max(store) FROM sales GROUP BY 1;
SELECT 1 AS one, count(*) FROM sales WHERE region = 'nowhere' GROUP BY 1;
SELECT count(DISTINCT 1), sum(2), sum(2.5), min(7) FROM sales WHERE region = 'nowhere';
SELECT sum(2), sum(2.5), sum(0.5::float8), min(7) FROM sales;

-- Aggregates
SELECT region, count(DISTINCT store), sum(DISTINCT store), count(DISTINCT store) FILTER (WHERE store > 2), count(*) FROM sales GROUP BY 1;
SELECT region, count(*) FILTER (WHERE amount > 50), sum(amount) FILTER (WHERE qty = 2), max(qty) FILTER (WHERE false) FROM sales GROUP BY 1;
SELECT region, avg(amount), avg(qty), avg(weight), sum(weight), sum(id), pg_typeof(sum(qty)), pg_typeof(sum(id)), sum(qty) / 7 FROM sales GROUP BY 1;
SELECT region, variance(amount), stddev_pop(qty), round(var_samp(weight)::numeric, 8), sum(wide), avg(wide), sum(qty / 100.0) FROM sales GROUP BY 1;
SELECT region, min(amount), max(at), min(region), bool_and(qty > 0), bool_or(qty > 4), bit_or(qty), sum(qty * interval '1 day') FROM sales GROUP BY 1;
SELECT store, sum(amount), min(amount), count(amount) FROM sales WHERE store = 5 GROUP BY 1;
SELECT "Region", sum(id * 10000000000000), sum(amount * 1000000000000) FROM sales GROUP BY 1;
SELECT ratio::text, count(*) FROM sales GROUP BY 1;
SELECT abs(ratio), count(*) FROM sales WHERE ratio IS DISTINCT FROM 1.5 GROUP BY 1;
SELECT sum(CASE WHEN day >= '2024-04-01' THEN amount ELSE 0 END), count(CASE WHEN day < '2024-03-05' THEN 1 END), avg(CASE store WHEN 1 THEN qty WHEN 2 THEN 7 END) FROM sales WHERE store < 4;
SELECT string_agg(DISTINCT region, ',' ORDER BY region), array_agg(DISTINCT store) FROM sales;
SELECT DISTINCT region, store FROM sales WHERE store > 3 ORDER BY 1, 2;
SELECT tenant, count(*) FROM sales GROUP BY 1;
SELECT doc->>'kind', sum((doc->'n')::int) FROM sales WHERE doc->>'kind' <> 'k1' GROUP BY 1;
SELECT doc->'n', count(*) FROM sales GROUP BY 1;
SELECT floor(amount / 25), count(*) FROM sales WHERE amount > 10 GROUP BY 1;
-- scans
SELECT region, percentile_cont(0.5) WITHIN GROUP (ORDER BY qty) FROM sales GROUP BY 1;
-- scans
SELECT count(DISTINCT id), count(DISTINCT filler) FROM sales;
-- scans
SELECT count(DISTINCT span) FROM sales;
SELECT span::text, count(*) FROM sales WHERE span = '1 month' GROUP BY 1;

-- Time
SELECT date_trunc('week', ts), date_trunc('month', ts), count(*) FROM sales GROUP BY 1, 2;
SELECT count(*) FROM sales WHERE ts = '2024-03-02 00:00:00';
SELECT count(*) FROM sales WHERE ts IN ('2024-03-02 00:00:20', '2024-03-05') OR ts IS NULL OR ts > '2024-04-20 12:00';
SELECT ts::date, sum(amount) FROM sales WHERE ts > '2024-03-03 10:00' AND ts <= '2024-03-07 03:20:20' GROUP BY 1;
SELECT count(*), sum(amount) FROM sales WHERE ts BETWEEN '2024-03-03 10:00' AND '2024-03-03 10:30';
SELECT count(*) FROM sales WHERE '2024-03-03' >= ts OR NOT '2024-04-03' >= ts;
SELECT count(*) FROM sales WHERE ts >= date '2024-03-03' + interval '90 minutes' AND ts < 'infinity';
SELECT count(*) FILTER (WHERE ts < '2024-03-20 08:00'), count(*) FILTER (WHERE ts <> '2024-03-02') FROM sales;
SELECT date_trunc('week', ts + interval '1 day') - interval '1 day', extract(dow FROM ts), to_char(ts, 'YYYY-Mon'), count(*) FROM sales GROUP BY 1, 2, 3;
SELECT extract(hour FROM ts), to_char(ts, 'AM'), count(*) FROM sales WHERE ts < '2024-03-09 07:30' GROUP BY 1, 2;
SELECT date_trunc('quarter', day), to_char(day, 'Dy'), count(*) FROM sales WHERE day BETWEEN '2024-03-05' AND '2024-04-09' GROUP BY 1, 2;
SELECT date_trunc('day', at), count(*) FROM sales WHERE at >= '2024-03-04 05:06' GROUP BY 1;
-- zone Asia/Kathmandu
SELECT date_trunc('day', at), count(*) FROM sales WHERE at >= '2024-03-04 05:06' GROUP BY 1;
-- zone Asia/Kolkata
SELECT date_trunc('hour', at), count(*) FROM sales WHERE at < '2024-03-04 05:00+00' GROUP BY 1;
-- zone America/New_York
SELECT at::date, count(*), sum(qty) FROM sales WHERE at >= '2024-03-10 03:30' GROUP BY 1;
-- zone Australia/Lord_Howe
SELECT date_trunc('hour', at), extract(hour FROM at), count(*) FROM sales WHERE at BETWEEN '2024-04-06 20:00' AND '2024-04-07 01:45+10:30' GROUP BY 1, 2;
-- zone America/Santiago
SELECT at::date, count(*) FROM sales WHERE at >= '2024-04-06 23:30-03' GROUP BY 1;
SELECT (at AT TIME ZONE 'Europe/London')::date, count(*) FROM sales WHERE at AT TIME ZONE 'Europe/London' >= '2024-04-10 00:30' GROUP BY 1;
-- zone America/New_York
SELECT count(*) FROM sales WHERE ts >= timestamptz '2024-03-20 02:00+00';
-- zone America/New_York
SELECT count(*) FILTER (WHERE extract(hour FROM at) = 3) FROM sales;
-- zone Asia/Tokyo
SELECT count(*) FILTER (WHERE extract(hour FROM at) = 3) FROM sales;
-- zone America/New_York
-- scans
SELECT count(*) FROM sales WHERE ts >= timestamptz '2024-03-10 07:30+00';
-- scans
SELECT extract(second FROM ts), count(*) FROM sales GROUP BY 1;
-- scans
SELECT (ts + interval '5 hours')::date, count(*) FROM sales GROUP BY 1;

-- Joins
SELECT s.name, count(*), sum(amount) FROM sales JOIN stores s ON s.id = store GROUP BY 1;
SELECT s.name, count(*), count(s.id), sum(s.area), avg(s.area), sum(qty * s.area), max(s.area) FROM sales LEFT JOIN stores s ON s.id = store GROUP BY 1;
SELECT s.name, count(*) FROM sales LEFT JOIN stores s ON s.id = store AND region = 'r1' AND s.area > 10 GROUP BY 1;
SELECT count(*), sum(CASE WHEN s.name = 'b' THEN amount END) FROM stores s RIGHT JOIN sales ON s.id = store WHERE s.area IS DISTINCT FROM 20;
SELECT s.name, count(*) FROM stores s, sales WHERE region = 'nowhere' GROUP BY 1;
SELECT s.name, sum(s.area::float8), avg(s.area / 4.0::float8) FROM sales JOIN stores s ON s.id = store GROUP BY 1;
-- gathers
SELECT s.name, (SELECT sum(amount) FROM sales WHERE store = s.id) FROM stores s;
-- gathers
SELECT x.n, count(*) FROM sales, LATERAL (SELECT count(*) AS n FROM stores WHERE id <= store) x GROUP BY 1;
SELECT count(*), sum(amount), avg(qty), variance(qty), sum(wide), min(at), count(DISTINCT s.name) FROM sales JOIN stores s ON s.id = store WHERE s.name = 'empty';
SELECT count(*), variance(qty), stddev(amount), var_pop(weight) IS NULL, sum(wide) FROM sales JOIN stores s ON s.id = store WHERE s.name = 'empty';
SELECT 1 AS one, count(*) FROM sales JOIN stores s ON s.id = store WHERE s.name = 'empty' GROUP BY 1;
SELECT s.name, variance(qty), sum(wide), avg(amount), sum(sales.id) / 7, pg_typeof(sum(qty)), bool_or(qty > 4), bit_or(qty) FROM sales JOIN stores s ON s.id = store GROUP BY 1;
SELECT count(DISTINCT s.name), sum(DISTINCT s.area) FILTER (WHERE region = 'r1'), string_agg(DISTINCT s.name, ',' ORDER BY s.name DESC), count(*) FROM sales JOIN stores s ON s.id = store;
SELECT s.name, region, grouping(s.name, region), count(DISTINCT s.name), count(*) FROM sales LEFT JOIN stores s ON s.id = store GROUP BY CUBE (1, 2);
SELECT tenant, s.area / 3.0, s.area::real / 7, s.area > 10, s.name::bytea, time '10:00' + s.area * interval '1 minute', count(*) FROM sales JOIN stores s ON s.id = store GROUP BY 1, 2, 3, 4, 5, 6;
SELECT to_jsonb(s.name), s.area::numeric * 1e40, s.name::char(3), date_trunc('month', at), max(day) FROM sales JOIN stores s ON s.id = store GROUP BY 1, 2, 3, 4;
SELECT DISTINCT s.name, region FROM sales JOIN stores s ON s.id = store ORDER BY 2 DESC, 1 LIMIT 5;
WITH big AS (SELECT * FROM stores WHERE area > 5), named AS (SELECT id, name FROM big) SELECT name, sum(qty) FROM sales JOIN named ON named.id = store GROUP BY 1;
-- gathers
SELECT count(DISTINCT 1), any_value(5), count(*) FROM sales JOIN stores s ON s.id = store WHERE s.name = 'empty';
-- gathers
SELECT s.id, count(*) FROM sales JOIN (SELECT id FROM stores ORDER BY area, id LIMIT 3) s ON s.id = store GROUP BY 1;
-- gathers
SELECT s.n, count(*) FROM sales JOIN (SELECT id, rank() OVER (ORDER BY name) AS n FROM stores) s ON s.id = store GROUP BY 1;
-- gathers
SELECT s.area * interval '1 day', count(*) FROM sales JOIN stores s ON s.id = store GROUP BY 1;
-- gathers
SELECT s.name, count(*) FROM sales JOIN stores s ON s.id = store WHERE qty = (SELECT max(qty) FROM sales) GROUP BY 1;
-- scans
SELECT s.name, count(*), count(store) FROM stores s LEFT JOIN sales ON s.id = store GROUP BY 1;
-- scans
SELECT s.name, count(*) FROM stores s FULL JOIN sales ON s.id = store GROUP BY 1;

-- Views and subqueries
SELECT month, shop, sum(revenue) FROM sales_by_shop WHERE ts >= '2024-03-15 12:00' GROUP BY 1, 2;
SELECT sum(100 / (store - 3)) FROM (SELECT store FROM other_stores GROUP BY 1) s;
SELECT 100 / (store - 3), count(*) FROM other_stores GROUP BY 1;
SELECT t.r, sum(t.twice) FROM (SELECT *, upper(region) AS r, 2 * qty AS twice, 'x' AS x FROM (SELECT * FROM sales WHERE store <> 1) s) t WHERE x = 'x' GROUP BY 1;
WITH base AS (SELECT * FROM sales WHERE store > 1) SELECT region, count(*), (SELECT count(*) FROM base) FROM base GROUP BY 1;
SELECT day, sum(sum(amount)) OVER (ORDER BY day), rank() OVER (ORDER BY count(*), day) FROM sales GROUP BY 1;
SELECT region, count(*) FROM sales GROUP BY 1 UNION ALL SELECT 'all', count(*) FROM sales;
-- scans
SELECT count(*), sum(qty) FROM (SELECT qty FROM sales ORDER BY id LIMIT 1000) s;
-- scans
SELECT count(*) FROM (SELECT generate_series(1, qty) FROM sales) s;
-- scans
SELECT sum(n) FROM (SELECT row_number() OVER (PARTITION BY store) AS n FROM sales) s;

-- Filters
SELECT count(*) FROM sales WHERE store = 99 OR region = 'nowhere' OR false;
SELECT region, count(*) FROM sales WHERE store IN (SELECT id FROM stores WHERE area > 10) AND NOT EXISTS (SELECT FROM stores WHERE id = store + 1) GROUP BY 1;
-- scans
SELECT sum(100 / qty) FROM sales WHERE store = 1 AND qty > 0;
-- scans
SELECT count(*) FROM sales TABLESAMPLE BERNOULLI (100);
-- scans
SELECT count(*) FROM sales WHERE random() < 2;
-- scans
SELECT count(*) FROM sales WHERE ts < clock_timestamp();
SELECT count(*) FROM sales WHERE at > now() - interval '100 years' AND at < now();

-- Syntax
SELECT count(*) FROM sales GROUP BY region, store;
SELECT "Region", region, count(*) FROM sales GROUP BY 2, 1;
SELECT region FROM sales GROUP BY 1 HAVING sum(qty) > 150000;
SELECT region FROM sales GROUP BY 1 ORDER BY sum(amount) DESC, 1 LIMIT 2;
SELECT region, store, grouping(region, store), count(*), sum(amount) FROM sales GROUP BY CUBE (region, store);
SELECT region, count(*) FROM sales WHERE region = 'nowhere' GROUP BY ROLLUP (region);
-- scans
SELECT a, b, count(*) FROM (SELECT store AS a, store AS b FROM sales) s GROUP BY GROUPING SETS ((a), (b));
