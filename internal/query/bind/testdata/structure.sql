-- Keys of grouping sets that are equal, or written twice.
select d.id, e.dept, grouping(d.id, e.dept), count(*) from dept d join emp e on e.dept = d.id group by rollup (d.id, e.dept)
--> {"columns":["id integer","dept integer","grouping integer","count bigint"],"rows":[["∅","∅","3","4"],["1","1","0","2"],["2","2","0","2"],["2","∅","1","2"],["1","∅","1","2"]]}
select id, dept, count(*) from emp where id = dept group by cube (id, dept)
--> {"columns":["id integer","dept integer","count bigint"],"rows":[["∅","∅","1"],["1","1","1"],["1","∅","1"],["∅","1","1"]]}
select a, b, count(*) from (select dept a, dept b from emp) s group by grouping sets ((a), (b))
--> {"columns":["a integer","b integer","count bigint"],"rows":[["∅","∅","1"],["2","∅","2"],["1","∅","2"],["∅","∅","1"],["∅","2","2"],["∅","1","2"]]}
select g a, g b from generate_series(1, 2) g group by a, rollup (b) order by 1, 2
--> {"columns":["a integer","b integer"],"rows":[["1","1"],["1","∅"],["2","2"],["2","∅"]]}
select g a, g b from generate_series(1, 2) g group by g, rollup (2) order by 1, 2
--> {"columns":["a integer","b integer"],"rows":[["1","1"],["1","∅"],["2","2"],["2","∅"]]}
select g a, g b from generate_series(1, 2) g group by rollup (b), a order by 1, 2
--> {"columns":["a integer","b integer"],"rows":[["1","1"],["1","∅"],["2","2"],["2","∅"]]}
select g a, g b, grouping(g), g + 1 from generate_series(1, 2) g group by cube (a, b)
--> {"columns":["a integer","b integer","grouping integer","?column? integer"],"rows":[["∅","∅","1","∅"],["1","1","0","2"],["2","2","0","3"],["1","∅","0","2"],["2","∅","0","3"],["∅","1","1","∅"],["∅","2","1","∅"]]}
select g a, g b, g c from generate_series(1, 2) g group by rollup (a, b, c)
--> {"columns":["a integer","b integer","c integer"],"rows":[["∅","∅","∅"],["2","2","2"],["1","1","1"],["1","1","∅"],["2","2","∅"],["1","∅","∅"],["2","∅","∅"]]}
select g + 1 a, g + 1 b, count(*) from generate_series(1, 2) g group by grouping sets ((a), (b)) having g + 1 = 2
--> {"columns":["a integer","b integer","count bigint"],"rows":[["2","∅","1"]]}
select g a, g b from generate_series(1, 2) g group by rollup (g, g)
--> {"columns":["a integer","b integer"],"rows":[["∅","∅"],["1","1"],["2","2"],["1","1"],["2","2"]]}
select g a, g b from generate_series(1, 2) g group by a, b
--> {"columns":["a integer","b integer"],"rows":[["1","1"],["2","2"]]}
select 1 a, 1 b, count(*) from emp group by rollup (a, b)
--> {"columns":["a integer","b integer","count bigint"],"rows":[["∅","∅","5"],["1","1","5"],["1","∅","5"]]}

-- DISTINCT ON comes before set-returning functions if there is a sort that needs none of them.
select distinct on (id) id, unnest(tags) from (values (1, 1, array['a']), (1, 2, array['b', 'c'])) v(id, ver, tags) order by id, ver desc
--> {"columns":["id integer","unnest text"],"rows":[["1","b"],["1","c"]]}
select distinct on (dept) dept, unnest(tags) from emp order by dept, id desc
--> {"columns":["dept integer","unnest text"],"rows":[["2","c"]]}
select distinct on (dept) dept, generate_series(1, count(*)) from emp group by dept, hired order by dept, hired limit 3
--> {"columns":["dept integer","generate_series bigint"],"rows":[["1","1"],["2","1"],["∅","1"]]}
select distinct on (dept) dept, generate_series(7, 7), rank() over (order by id) from emp order by dept, id desc
--> {"columns":["dept integer","generate_series integer","rank bigint"],"rows":[["1","7","2"],["2","7","5"],["∅","7","4"]]}
select distinct on (dept) dept, generate_series(1, 3) g from emp order by dept, g desc
--> {"columns":["dept integer","g integer"],"rows":[["1","3"],["2","3"],["∅","3"]]}
select distinct on (g) generate_series(1, id) g, id from emp order by g, id
--> {"columns":["g integer","id integer"],"rows":[["1","1"],["2","2"],["3","3"],["4","4"],["5","5"]]}
select distinct on (dept) dept, generate_series(4, 4) from emp
--> {"columns":["dept integer","generate_series integer"],"rows":[["1","4"],["2","4"],["∅","4"]]}
select distinct on (dept) dept, unnest(tags) from emp order by dept, rank() over (order by id)
--! {"error":"0A000"}

-- FILTER keeps a row from the arguments.
select sum(1 / x) filter (where x > 0) from generate_series(0, 1) x
--> {"columns":["sum bigint"],"rows":[["1"]]}
select sum(6 / x) filter (where x > 0), sum(6 / (x - 1)) filter (where x <> 1), count(distinct 6 / x) filter (where x <> 0) from generate_series(0, 3) x
--> {"columns":["sum bigint","sum bigint","count bigint"],"rows":[["11","3","3"]]}
select x, sum(6 / x) filter (where x > 0) over (order by x) from generate_series(0, 3) x order by x
--> {"columns":["x integer","sum bigint"],"rows":[["0","∅"],["1","6"],["2","9"],["3","11"]]}
select array_agg(x order by 6 / x) filter (where x > 0), array_agg(distinct 6 / x order by 6 / x) filter (where x > 0) from generate_series(0, 3) x
--> {"columns":["array_agg integer[]","array_agg integer[]"],"rows":[["{3,2,1}","{2,3,6}"]]}
select percentile_disc(0.5) within group (order by 6 / x) filter (where x > 0), mode() within group (order by 6 / x) filter (where x > 2) from generate_series(0, 3) x
--> {"columns":["percentile_disc integer","mode integer"],"rows":[["3","2"]]}
select count(distinct (x, 6 / x)) filter (where x > 0), json_agg(row(x, 6 / x)) filter (where x = 2) from generate_series(0, 3) x
--> {"columns":["count bigint","json_agg json"],"rows":[["3","[{\"f1\":2,\"f2\":3}]"]]}
select x % 2, sum(6 / x) filter (where x > 0) from generate_series(0, 3) x group by rollup (1)
--> {"columns":["?column? integer","sum bigint"],"rows":[["∅","11"],["0","3"],["1","8"]]}
select max(s::int) filter (where s ~ '^\d+$'), string_agg((s::int + 1)::text, ',') filter (where s <> 'x') from unnest(array['1', 'x']) s
--> {"columns":["max integer","string_agg text"],"rows":[["1","2"]]}
select sum(6 / x) filter (where x in (select id from dept)) from generate_series(0, 3) x
--> {"columns":["sum bigint"],"rows":[["11"]]}
select sum(1 / x) filter (where x >= 0) from generate_series(0, 1) x
--> {"error":"22012"}

-- Ranges of arrays.
select a from (values (array[2]), (array[5])) v(a) where a between array[1] and array[3]
--> {"columns":["a integer[]"],"rows":[["{2}"]]}
select a from (values (array[2]), (array[5]), (null)) v(a) where a not between '{1}' and '{3}'
--> {"columns":["a integer[]"],"rows":[["{5}"]]}
select a from (values (array[2]), (array[5])) v(a) where a >= array[1] and a <= array[3]
--> {"columns":["a integer[]"],"rows":[["{2}"]]}
select id from emp where tags between symmetric '{c}' and '{a}'
--> {"columns":["id integer"],"rows":[["1"],["3"],["5"]]}
select id, '{b}' between tags and '{z}' from emp
--> {"columns":["id integer","?column? boolean"],"rows":[["1","t"],["2","t"],["3","f"],["4","∅"],["5","f"]]}
select e.id, f.id from emp e join emp f on e.tags > f.tags and e.tags < f.tags || '{z}'::text[]
--> {"columns":["id integer","id integer"],"rows":[["1","2"],["3","2"],["5","2"]]}

-- Of equal values, one is shown as it was.
create table docs (id int, j jsonb)
insert into docs values (1, '[1.50]'), (2, '[1.50]'), (3, '{"a": 2.0}'), (4, null), (5, '3.0')
select j, count(*) from docs group by j
--> {"columns":["j jsonb","count bigint"],"rows":[["∅","1"],["[1.50]","2"],["3.0","1"],["{\"a\": 2.0}","1"]]}
select j, grouping(j), count(*) from docs group by rollup (j)
--> {"columns":["j jsonb","grouping integer","count bigint"],"rows":[["∅","1","5"],["∅","0","1"],["[1.50]","0","2"],["3.0","0","1"],["{\"a\": 2.0}","0","1"]]}
select j a, j b from docs where id < 3 group by a, rollup (b)
--> {"columns":["a jsonb","b jsonb"],"rows":[["[1.50]","[1.50]"],["[1.50]","∅"]]}
select distinct j, id / 3, 'x' from docs where id < 4 order by 2
--> {"columns":["j jsonb","?column? integer","?column? text"],"rows":[["[1.50]","0","x"],["{\"a\": 2.0}","1","x"]]}
select distinct jsonb_array_elements('[1.50, 2.0, 1.50]')
--> {"columns":["jsonb_array_elements jsonb"],"rows":[["2.0"],["1.50"]]}
select j from docs union select '4.10' union select '[1.50]'
--> {"columns":["j jsonb"],"rows":[["∅"],["[1.50]"],["{\"a\": 2.0}"],["4.10"],["3.0"]]}
select j, 1 from docs intersect select '[1.50]', 1 union all select null, 2
--> {"columns":["j jsonb","?column? integer"],"rows":[["[1.50]","1"],["∅","2"]]}
select j from docs except values ('[1.5]'::jsonb), (null) except select '3'
--> {"columns":["j jsonb"],"rows":[["{\"a\": 2.0}"]]}
select j from docs except all select '[1.5]'
--> {"columns":["j jsonb"],"rows":[["∅"],["[1.50]"],["3.0"],["{\"a\": 2.0}"]]}
select j from docs intersect all values ('[1.50]'::jsonb), ('[1.50]'), ('[1.50]'), (null), (null)
--> {"columns":["j jsonb"],"rows":[["∅"],["[1.50]"],["[1.50]"]]}
select id, (select count(*) from (select j from docs e where e.id <= d.id except all select d.j) s) from docs d
--> {"columns":["id integer","count bigint"],"rows":[["1","0"],["2","1"],["3","2"],["4","3"],["5","4"]]}
with w as (select j from docs) select j from w except select '3' limit 10
--> {"columns":["j jsonb"],"rows":[["∅"],["[1.50]"],["{\"a\": 2.0}"]]}
select count(*) from (select '1.0'::jsonb union select '1') u
--> {"columns":["count bigint"],"rows":[["1"]]}

-- After a sort, a row's elements stay together and in order.
select id, generate_series(1, 40) from emp order by id desc limit 9 offset 35
--> {"columns":["id integer","generate_series integer"],"rows":[["5","36"],["5","37"],["5","38"],["5","39"],["5","40"],["4","1"],["4","2"],["4","3"],["4","4"]]}
select 1, generate_series(30, 1, -1), unnest(array['b', 'a']) from emp order by 1 limit 35
--> {"columns":["?column? integer","generate_series integer","unnest text"],"rows":[["1","30","b"],["1","29","a"],["1","28","∅"],["1","27","∅"],["1","26","∅"],["1","25","∅"],["1","24","∅"],["1","23","∅"],["1","22","∅"],["1","21","∅"],["1","20","∅"],["1","19","∅"],["1","18","∅"],["1","17","∅"],["1","16","∅"],["1","15","∅"],["1","14","∅"],["1","13","∅"],["1","12","∅"],["1","11","∅"],["1","10","∅"],["1","9","∅"],["1","8","∅"],["1","7","∅"],["1","6","∅"],["1","5","∅"],["1","4","∅"],["1","3","∅"],["1","2","∅"],["1","1","∅"],["1","30","b"],["1","29","a"],["1","28","∅"],["1","27","∅"],["1","26","∅"]]}
select distinct on (dept) dept, generate_series(20, id, -1) from emp order by dept, id desc limit 21
--> {"columns":["dept integer","generate_series integer"],"rows":[["1","20"],["1","19"],["1","18"],["1","17"],["1","16"],["1","15"],["1","14"],["1","13"],["1","12"],["1","11"],["1","10"],["1","9"],["1","8"],["1","7"],["1","6"],["1","5"],["1","4"],["1","3"],["1","2"],["2","20"],["2","19"]]}
select generate_series(1, generate_series(1, 2))
--! {"error":"0A000"}

-- A volatile condition is applied to the rows that it is written over. Chance gives another answer less than once in 2^90 runs.
select count(*) between 1 and 99 from (select distinct g % 100 k from generate_series(1, 20000) g) s where random() < 0.5 + k * 0.0001
--> {"columns":["?column? boolean"],"rows":[["t"]]}
with s as (select g % 100 k, count(*) n from generate_series(1, 20000) g group by 1) select min(n), max(n) from s where random() < 0.5 + k * 0.0001
--> {"columns":["min bigint","max bigint"],"rows":[["200","200"]]}
select min(n), max(n) from (select g % 100 k, count(*) n from generate_series(1, 20000) g group by 1 having random() < 0.5 + g % 100 * 0.0001) s
--> {"columns":["min bigint","max bigint"],"rows":[["200","200"]]}
select min(n), max(n) from (select g % 10 k, count(*) over (partition by g % 10) n from generate_series(1, 200) g) s join dept on random() < 0.5 + k * 0.0001
--> {"columns":["min bigint","max bigint"],"rows":[["20","20"]]}
select count(*) between 1 and 199 from (select id, generate_series(1, 200) from emp where id = 1) s where random() < 0.5 * id
--> {"columns":["?column? boolean"],"rows":[["t"]]}
select count(*) between 1 and 199 from (select id from emp where id = 1) e, generate_series(1, 200) where random() < 0.5
--> {"columns":["?column? boolean"],"rows":[["t"]]}
select count(*) between 1 and 199 from generate_series(1, 200) g left join dept on id = 1 where random() < 0.5
--> {"columns":["?column? boolean"],"rows":[["t"]]}
select count(*) between 1 and 199 from (select 1 k) e join (select 1 k from generate_series(1, 200)) s on e.k = s.k and random() < 0.5
--> {"columns":["?column? boolean"],"rows":[["t"]]}
select count(*) between 1 and 199 from (select count(*) from emp) e, generate_series(1, 200) where random() < 0.5
--> {"columns":["?column? boolean"],"rows":[["t"]]}

-- GROUPING of an enclosing query's keys.
select dept, (select grouping(dept) + count(*) from dept d where d.id > grouping(dept)) from emp group by rollup (dept)
--> {"columns":["dept integer","?column? bigint"],"rows":[["∅","3"],["∅","3"],["2","3"],["1","3"]]}
select (select grouping(e.dept, d.id) from dept d group by d.id) from emp e group by e.dept
--> {"error":"42803"}
select 1 from emp where grouping(dept) = 0 group by dept
--> {"error":"42803"}

-- Refused, as in PostgreSQL.
select id from emp order by id fetch first null rows with ties
--> {"error":"2201W"}
with recursive r(n) as (select 1 union all select n + 1 from dept left join r on n = id where n < 3) select * from r
--> {"error":"42P19"}
with recursive r(n) as (select 1 union all select n + 1 from r left join dept on n = id where n < 3) select * from r
--> {"columns":["n integer"],"rows":[["1"],["2"],["3"]]}
with recursive r(n) as (select 1::numeric(3, 0) union all select n + 1 from r where n < 3) select * from r
--> {"error":"42804"}

-- The order of a sorted subquery, or of a function's rows, reaches what reads them. Enough rows for the engine to lose it.
create table many as select g id, g % 50 k, md5(g::text) s, array[g % 7, g % 5, 9, g % 3, g] a from generate_series(1, 6000) g
select count(*) from many where a[1] <> (select x from unnest(a) x limit 1) or a[2] <> (select unnest(a) offset 1 limit 1)
--> {"columns":["count bigint"],"rows":[["0"]]}
select count(*) from many, lateral (select x, row_number() over () n, lag(x) over () p from unnest(a) x) l where a[n] <> x or a[n - 1] <> p
--> {"columns":["count bigint"],"rows":[["0"]]}
select count(*) from many where a <> (select array_agg(x) from unnest(a) x) or a <> array(select x from unnest(a) x) or a <> array(select unnest(a))
--> {"columns":["count bigint"],"rows":[["0"]]}
select count(*) from many where a <> (select array_agg(y) from (select x y from (select unnest(a) x) u where x >= 0) v)
--> {"columns":["count bigint"],"rows":[["0"]]}
select sum(id) from (select distinct on (k) k, id from (select * from many order by k, s) x) y
--> {"columns":["sum bigint"],"rows":[["134425"]]}
select sum(id) from (select distinct on (k) k, id from (select * from many order by k, s desc) x order by k) y
--> {"columns":["sum bigint"],"rows":[["131125"]]}
select id, (select id from (select id from many where k = e.id order by s) x limit 1), array(select id from (select id from many where k = e.id order by s limit 3) x) from emp e
--> {"columns":["id integer","id integer","array integer[]"],"rows":[["1","2951","{2951,2751,5001}"],["2","252","{252,5802,3352}"],["3","5103","{5103,4503,1503}"],["4","2454","{2454,2754,5904}"],["5","2205","{2205,5505,1455}"]]}
with w as (select id, k from many order by s) select k, (array_agg(id))[2], left(json_agg(id)::text, 20) from w where k in (select id from emp) group by k
--> {"columns":["k integer","array_agg integer","left text"],"rows":[["3","4503","[5103, 4503, 1503, 3"],["5","5505","[2205, 5505, 1455, 1"],["4","2754","[2454, 2754, 5904, 4"],["2","5802","[252, 5802, 3352, 26"],["1","2751","[2951, 2751, 5001, 4"]]}
create view by_name as select id from emp order by name desc
select string_agg(id::text, ''), count(*) from by_name
--> {"columns":["string_agg text","count bigint"],"rows":[["53214","5"]]}
create table copied as select * from by_name
select (select row_number() over () + count(*) from by_name)
--> {"columns":["?column? bigint"],"rows":[["6"]]}
select array_agg(id) from (select id from emp union select 9 order by 1 desc) u
--> {"columns":["array_agg integer[]"],"rows":[["{9,5,4,3,2,1}"]]}
select array_agg(dept) from (select distinct dept from emp order by 1 desc) u
--> {"columns":["array_agg integer[]"],"rows":[["{NULL,2,1}"]]}
select array_agg(g) from (select generate_series(id, 1, -1) g from emp order by id desc) u
--> {"columns":["array_agg integer[]"],"rows":[["{5,4,3,2,1,4,3,2,1,3,2,1,2,1,1}"]]}
select array_agg(id) from (select id from emp order by (dept, id) desc) u
--> {"columns":["array_agg integer[]"],"rows":[["{4,5,3,2,1}"]]}
select count(*) from (select from emp order by id) u
--> {"columns":["count bigint"],"rows":[["5"]]}

-- Aliases rename a table's columns, but not the fields of its row.
select row_to_json(d), (d).x from dept d(x, y) where x = 1
--> {"columns":["row_to_json json","x integer"],"rows":[["{\"id\":1,\"name\":\"sales\",\"code\":\"SA  \",\"budget\":1000.50}","1"]]}
select row_to_json(v) from by_name v(x) where x = 1
--> {"columns":["row_to_json json"],"rows":[["{\"id\":1}"]]}
select row_to_json(s) from (select id from dept) s(x) where x = 1
--> {"columns":["row_to_json json"],"rows":[["{\"x\":1}"]]}

-- The column of an inner join's USING is that of the side which has its type.
select n::text from (select 1.5::numeric(4, 2) n) a join (select 1.5 n) b using (n)
--> {"columns":["n text"],"rows":[["1.5"]]}

-- Distinct jsonb values are collected in their own order, and 1.0 equals 1.
select jsonb_agg(distinct j) from unnest(array['10', '9.50', '-2', '"a\u0001"', '"a"', '"B"', 'null', '[]', '[[]]', '[9.5]', '[9]', '[0, 0]', '{"b": 1}', '{"aa": 1}', '{"a": 2, "b": 1}', '{"a": 10, "b": 0}', '{}', 'true', 'false', '10']::jsonb[]) j
--> {"columns":["jsonb_agg jsonb"],"rows":[["[[], null, \"B\", \"a\", \"a\\u0001\", -2, 9.50, 10, false, true, [9], [9.5], [[]], [0, 0], {}, {\"aa\": 1}, {\"b\": 1}, {\"a\": 2, \"b\": 1}, {\"a\": 10, \"b\": 0}]"]]}
select array_agg(distinct j), array_agg(distinct j) filter (where false) from unnest(array['10', null, '9', '10']::jsonb[]) j
--> {"columns":["array_agg jsonb[]","array_agg jsonb[]"],"rows":[["{9,10,NULL}","∅"]]}
with recursive r(j) as (select '1.0'::jsonb union select '1' from r) select count(*) from r
--> {"columns":["count bigint"],"rows":[["1"]]}
with recursive r(n, j) as (select 1, '[1.50]'::jsonb union select n % 3 + 1, j from r) select * from r
--> {"columns":["n integer","j jsonb"],"rows":[["1","[1.50]"],["2","[1.50]"],["3","[1.50]"]]}

-- A subquery is evaluated for each of two equal values that can be told apart.
create table twins (id int, f float8, spans interval[])
insert into twins values (1, 0, '{1 mon}'), (2, '-0', '{30 days}')
select id, (select atan2(f, -1) from dept where id = 1), (select spans::text from dept where id = 1) from twins
--> {"columns":["id integer","atan2 double precision","spans text"],"rows":[["1","3.141592653589793","{\"1 mon\"}"],["2","-3.141592653589793","{\"30 days\"}"]]}
select id, s from twins, unnest(spans) s
--> {"columns":["id integer","s interval"],"rows":[["1","1 mon"],["2","30 days"]]}
