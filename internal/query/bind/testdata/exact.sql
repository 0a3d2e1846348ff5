-- The clock moves during a statement, and is read for each row.
select clock_timestamp() >= statement_timestamp() + interval '10 ms' from pg_sleep(0.01)
--> {"columns":["?column? boolean"],"rows":[["t"]]}
select b - a >= interval '5 ms' from (select clock_timestamp() a, pg_sleep(0.005), clock_timestamp() b) s where pg_sleep is not null
--> {"columns":["?column? boolean"],"rows":[["t"]]}
select count(distinct clock_timestamp()) > 1 from generate_series(1, 10000)
--> {"columns":["?column? boolean"],"rows":[["t"]]}
select abs(extract(epoch from timeofday()::timestamptz - now())) < 60, pg_typeof(timeofday())::text = 'text'
--> {"columns":["?column? boolean","?column? boolean"],"rows":[["t","t"]]}

-- A sum of real values is rounded to a real after each addition, in the order given. Text shows every digit.
select sum(x)::text, avg(x)::text from (values (16777216::real), (1), (1), (null)) v(x)
--> {"columns":["sum text","avg text"],"rows":[["1.6777216e+07","5592406"]]}
select sum(x order by x)::text, sum(x order by x desc)::text, sum(distinct x)::text from (values (16777216::real), (1), (1), (null)) v(x)
--> {"columns":["sum text","sum text","sum text"],"rows":[["1.6777218e+07","1.6777216e+07","1.6777216e+07"]]}
select (sum(x) over (order by n))::text, (sum(x) over ())::text, (sum(x) over (rows 1 preceding))::text from (values (1, 16777216::real), (2, 1), (3, 1), (4, null), (5, null)) v(n, x) order by n
--> {"columns":["sum text","sum text","sum text"],"rows":[["1.6777216e+07","1.6777216e+07","1.6777216e+07"],["1.6777216e+07","1.6777216e+07","1.6777216e+07"],["1.6777216e+07","1.6777216e+07","2"],["1.6777216e+07","1.6777216e+07","1"],["1.6777216e+07","1.6777216e+07","∅"]]}
select g % 3, sum((g / 7.0::float8)::real)::text, (sum(g::real) filter (where g < 0))::text from generate_series(1, 5000) g group by 1
--> {"columns":["?column? integer","sum text","sum text"],"rows":[["0","595118.94","∅"],["2","595595.4","∅"],["1","595357.1","∅"]]}
select k, sum(0.1::real)::text, sum(g::real / 3::real order by g desc)::text from (select 1 k, g from generate_series(1, 5000) g) s group by k
--> {"columns":["k integer","sum text","sum text"],"rows":[["1","500.0213","4.1675e+06"]]}
select distinct (sum(0.1::real) over ())::text from generate_series(1, 5000)
--> {"columns":["sum text"],"rows":[["500.0213"]]}
select sum(x order by x)::text, sum(x order by x desc)::text, avg(x order by x desc)::text from (values (0.1::float8), (0.2), (0.3)) v(x)
--> {"columns":["sum text","sum text","avg text"],"rows":[["0.6000000000000001","0.6","0.19999999999999998"]]}
select sum(x)::text from (values ('-0'::real)) v(x)
--> {"columns":["sum text"],"rows":[["-0"]]}
select sum(x) from (values (3e38::real), (3e38), (-3e38)) v(x)
--> {"error":"22003"}
select sum(x) from (values ('inf'::real), (1)) v(x)
--> {"columns":["sum real"],"rows":[["Infinity"]]}

-- DISTINCT in an aggregate keeps one of the values that it compared.
select jsonb_agg(distinct j), array_agg(distinct j) from (values ('1.50'::jsonb), ('1.50'), ('2.0'), (null), (null)) v(j)
--> {"columns":["jsonb_agg jsonb","array_agg jsonb[]"],"rows":[["[1.50, 2.0, null]","{1.50,2.0,NULL}"]]}

-- json may hold escapes that are no text, but cannot then be taken apart.
select '{"a": "\ud83d\ude04", "b": "\\ud83d"}'::json ->> 'a', '["\ud83d"]'::json, json_array_length('["\u0000"]'), json_array_elements('["\ud83d"]')
--> {"columns":["?column? text","json json","json_array_length integer","json_array_elements json"],"rows":[["😄","[\"\\ud83d\"]","1","\"\\ud83d\""]]}
select '{"a": "\ud83d"}'::json ->> 'a'
--> {"error":"22P02"}
select '{"a": 1, "b": "\ude04\ud83d"}'::json -> 'a'
--> {"error":"22P02"}
select '[1, "\u0000"]'::json #> '{0}'
--> {"error":"22P05"}
select json_object_keys('{"\u0000": 1}')
--> {"error":"22P05"}
select json_array_elements_text('["\ud83dx"]')
--> {"error":"22P02"}
select json_strip_nulls('["\ud83d"]')
--> {"error":"22P02"}
select '[1, 2]'::jsonb #> '{" 1"}', '[1, 2]'::json #> '{"1 "}', '[1, 2]'::jsonb #- '{" 0"}', ('[1, 2]'::jsonb)[1::int2]
--> {"columns":["?column? jsonb","?column? json","?column? jsonb","jsonb jsonb"],"rows":[["2","∅","[2]","2"]]}
select ('[1, 2]'::jsonb)[1.0]
--> {"error":"42804"}

-- "char" is one byte.
select '\101'::"char", '\000'::"char", '\12'::"char", 'é'::"char", t::"char"::text from (values ('\377'), ('ü'), ('xy')) v(t)
--> {"columns":["char \"char\"","char \"char\"","char \"char\"","char \"char\"","t text"],"rows":[["A","","\\","\\303","\\377"],["A","","\\","\\303","\\303"],["A","","\\","\\303","x"]]}

-- The row of a percentile comes from a product of floats.
select n, percentile_disc(0.28) within group (order by x), percentile_disc(0.07) within group (order by x desc), percentile_disc(array[0, 0.5, 0.55, 1]) within group (order by x::text) from unnest(array[1, 2, 25, 99, 100, 1000]) n, generate_series(1, n) x group by n
--> {"columns":["n integer","percentile_disc integer","percentile_disc integer","percentile_disc text[]"],"rows":[["1","1","1","{1,1,1,1}"],["2","1","2","{1,1,2,2}"],["25","8","24","{1,20,21,9}"],["99","28","93","{1,54,59,99}"],["100","29","93","{1,53,59,99}"],["1000","280","931","{1,548,593,999}"]]}
select percentile_disc(0.5) within group (order by x), percentile_disc(0.5) within group (order by array[x]), percentile_disc(0) within group (order by x desc) from generate_series(1, 4) x
--> {"columns":["percentile_disc integer","percentile_disc integer[]","percentile_disc integer"],"rows":[["2","{2}","4"]]}
select percentile_disc(0.5) within group (order by x) from generate_series(1, 0) x
--> {"columns":["percentile_disc integer"],"rows":[["∅"]]}
