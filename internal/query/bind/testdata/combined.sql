-- Constructs in combination, where the engine's optimizer or binder might change a meaning.
select count(distinct x) from (select (select random() + g % 2) x from generate_series(1, 20) g) s
--> {"columns":["count bigint"],"rows":[["20"]]}
select count(distinct x) from generate_series(1, 20) g, lateral (select random() + g % 2 x) s
--> {"columns":["count bigint"],"rows":[["20"]]}
select count(*) from (select random() a, random() b from generate_series(1, 5)) s where a = b
--> {"columns":["count bigint"],"rows":[["0"]]}
select sum(random()) = sum(random()) from emp
--> {"columns":["?column? boolean"],"rows":[["f"]]}
select e.id from emp e where e.pay > all (select pay from emp f where f.dept = e.dept and f.id <> e.id)
--> {"columns":["id integer"],"rows":[["2"],["3"],["4"]]}
select d.id, (select string_agg(name, ',' order by name) from emp where dept = d.id) from dept d
--> {"columns":["id integer","string_agg text"],"rows":[["1","ann,bob"],["2","cy,émile"],["3","∅"]]}
select d.id, x.* from dept d left join lateral (select count(*), sum(pay) from emp where dept = d.id group by name) x on x.sum > 100
--> {"columns":["id integer","count bigint","sum numeric"],"rows":[["1","1","100.10"],["1","1","200.25"],["2","1","200.25"],["3","∅","∅"]]}
select d.id, (with recursive r(n) as (select 1 union all select n + 1 from r where n < d.id) select sum(n) from r) from dept d
--> {"columns":["id integer","sum bigint"],"rows":[["1","1"],["2","3"],["3","6"]]}
select id, (select rank() over (order by f.id) from emp f where f.id <= e.id order by 1 desc limit 1) from emp e
--> {"columns":["id integer","rank bigint"],"rows":[["1","1"],["2","2"],["3","3"],["4","4"],["5","5"]]}
select id, array(select unnest(tags) order by 1 desc), array(select distinct dept from emp order by 1 desc), array(select id from dept union select 7 order by 1 desc), array(select id from emp order by -id limit 2), array(select id + 1 from emp order by pay / 3, id) from emp
--> {"columns":["id integer","array text[]","array integer[]","array integer[]","array integer[]","array integer[]"],"rows":[["1","{b,a}","{NULL,2,1}","{7,3,2,1}","{5,4}","{6,2,3,4,5}"],["2","{}","{NULL,2,1}","{7,3,2,1}","{5,4}","{6,2,3,4,5}"],["3","{NULL,b}","{NULL,2,1}","{7,3,2,1}","{5,4}","{6,2,3,4,5}"],["4","{}","{NULL,2,1}","{7,3,2,1}","{5,4}","{6,2,3,4,5}"],["5","{c}","{NULL,2,1}","{7,3,2,1}","{5,4}","{6,2,3,4,5}"]]}
select array(with w as (select id from emp) select id from w order by id desc), array(values (2), (1) order by 1)
--> {"columns":["array integer[]","array integer[]"],"rows":[["{5,4,3,2,1}","{1,2}"]]}
select array_agg(id) from (select id from emp order by pay desc, id) s
--> {"columns":["array_agg integer[]"],"rows":[["{4,2,3,1,5}"]]}
select string_agg(name, ',') from (select name from emp order by name desc) s
--> {"columns":["string_agg text"],"rows":[["émile,cy,bob,ann,Dee"]]}
select id, row_number() over () from (select id from emp order by id desc) s
--> {"columns":["id integer","row_number bigint"],"rows":[["5","1"],["4","2"],["3","3"],["2","4"],["1","5"]]}
select dept, count(*) from emp group by dept having count(*) > (select count(*) - 2 from dept where id <> dept)
--> {"columns":["dept integer","count bigint"],"rows":[["∅","1"],["2","2"],["1","2"]]}
select (select count(*) filter (where d.id > 1) from emp) from dept d
--> {"error":"21000"}
select (select count(*) filter (where e.id > d.id) from emp e) from dept d
--> {"columns":["count bigint"],"rows":[["4"],["3"],["2"]]}
select id from emp order by (select name from dept where id = dept) desc, id
--> {"columns":["id integer"],"rows":[["4"],["1"],["2"],["3"],["5"]]}
select distinct on (pay / 3) id from emp order by pay / 3, id
--> {"columns":["id integer"],"rows":[["5"],["1"],["2"],["4"]]}
select distinct 1, 'a' from emp order by 1, 2
--> {"columns":["?column? integer","?column? text"],"rows":[["1","a"]]}
select 1 from emp union all select 2 order by 1 limit 0
--> {"columns":["?column? integer"]}
select * from (select null a, null::int + id b, upper(null) c from dept) s where a is null and c is null order by b
--> {"columns":["a text","b integer","c text"],"rows":[["∅","∅","∅"],["∅","∅","∅"],["∅","∅","∅"]]}
select max(null), count(null), array_agg(null::int), sum(null::numeric), string_agg(null, ',')
--> {"columns":["max text","count bigint","array_agg integer[]","sum numeric","string_agg text"],"rows":[["∅","0","{NULL}","∅","∅"]]}
select x from (select 'a' x) s union select 1
--> {"error":"42804"}
select exists(select 1 / 0), exists(select from emp limit 0)
--> {"columns":["exists boolean","exists boolean"],"rows":[["t","f"]]}
select d.id from dept d where d is not null
--> {"columns":["id integer"],"rows":[["1"],["2"]]}
select 1 from dept d join emp e on d = d
--> {"columns":["?column? integer"],"rows":[["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"],["1"]]}
select to_json(s) from (select 1 a, 'x' b) s
--> {"columns":["to_json json"],"rows":[["{\"a\":1,\"b\":\"x\"}"]]}
select json_agg(s) from (select id, tags, seen from emp order by id) s
--> {"columns":["json_agg json"],"rows":[["[{\"id\":1,\"tags\":[\"a\",\"b\"],\"seen\":\"2024-03-10T06:30:00+00:00\"}, \n {\"id\":2,\"tags\":[],\"seen\":\"2024-11-03T05:30:00+00:00\"}, \n {\"id\":3,\"tags\":[\"b\",null],\"seen\":\"2024-11-03T06:30:00+00:00\"}, \n {\"id\":4,\"tags\":null,\"seen\":null}, \n {\"id\":5,\"tags\":[\"c\"],\"seen\":\"2024-07-01T23:30:00+00:00\"}]"]]}
select lag(name, 1, 'x') over (order by id), first_value(code) over (order by id), lag(tags) over (order by id) from emp, (select code from dept where id = 1) c
--> {"columns":["lag text","first_value character","lag text[]"],"rows":[["x","SA  ","∅"],["ann","SA  ","{a,b}"],["bob","SA  ","{}"],["cy","SA  ","{b,NULL}"],["Dee","SA  ","∅"]]}
select stddev(x), var_pop(x) from (values (1e9 + 0.01), (1e9 + 0.02), (1e9 + 0.04)) t(x)
--> {"columns":["stddev numeric","var_pop numeric"],"rows":[["0.01527525231651946658","0.00015555555555555556"]]}
select stddev(x), avg(x), sum(x), max(x) from (values ('nan'::float8), (1)) t(x)
--> {"columns":["stddev double precision","avg double precision","sum double precision","max double precision"],"rows":[["NaN","NaN","NaN","NaN"]]}
select sum(x), avg(x) from (values ('inf'::float8), (1)) t(x)
--> {"columns":["sum double precision","avg double precision"],"rows":[["Infinity","Infinity"]]}
select sin('inf'::float8)
--> {"error":"22003"}
select 0.0::float8 = -0.0::float8, (select count(distinct x) from (values (0::float8), ('-0')) t(x))
--> {"columns":["?column? boolean","count bigint"],"rows":[["t","1"]]}
select x, count(*) from (values (interval '1 day'), ('24 hours')) t(x) group by x having false
--> {"columns":["x interval","count bigint"]}
select * from (values (interval '1 day')) a(x) join (values (interval '24 hours')) b(y) on x = y
--> {"columns":["x interval","y interval"],"rows":[["1 day","24:00:00"]]}
select make_interval(days => id) + interval '1 month', make_interval(days => id) + interval '30 days', coalesce(nullif(make_interval(days => id), '1 day'), '24 hours') from dept
--> {"columns":["?column? interval","?column? interval","coalesce interval"],"rows":[["1 mon 1 day","31 days","24:00:00"],["1 mon 2 days","32 days","2 days"],["1 mon 3 days","33 days","3 days"]]}
select case when id = 1 then interval '1 month' else interval '30 days' end from dept
--> {"columns":["case interval"],"rows":[["1 mon"],["30 days"],["30 days"]]}
select hired + case when id = 1 then interval '1 month' else interval '30 days' end from emp
--> {"columns":["?column? timestamp without time zone"],"rows":[["2020-02-29 00:00:00"],["2021-07-15 00:00:00"],["2021-07-16 00:00:00"],["∅"],["2000-01-30 00:00:00"]]}
select date '2024-01-31' + x from (values (interval '1 month'), ('30 days')) t(x)
--> {"columns":["?column? timestamp without time zone"],"rows":[["2024-02-29 00:00:00"],["2024-03-01 00:00:00"]]}
select date '2024-01-31' + x from (select interval '1 month' union all select interval '30 days') t(x)
--> {"columns":["?column? timestamp without time zone"],"rows":[["2024-02-29 00:00:00"],["2024-03-01 00:00:00"]]}
select hired + x from emp, (values (interval '1 month')) t(x) where id = 1 and x = '30 days'
--> {"columns":["?column? timestamp without time zone"],"rows":[["2020-02-29 00:00:00"]]}
select code, count(*) from dept group by code order by code desc
--> {"columns":["code character(4)","count bigint"],"rows":[["∅","1"],["SA  ","1"],["OPS ","1"]]}
select id from dept where code = any (array['SA', 'x']) or name = any (array['ops']::varchar[])
--> {"columns":["id integer"],"rows":[["1"],["2"]]}
select id from emp where hired between '2020-01-01' and now() and seen >= current_date - interval '100 years'
--> {"columns":["id integer"],"rows":[["1"],["2"],["3"]]}
select id from emp where hired < timestamp '2021-06-15 10:00' and hired::timestamp <> '2020-01-31 01:00' and id::numeric < 2.5 and id > 0.5
--> {"columns":["id integer"],"rows":[["1"],["2"]]}
select id from emp where pay > 100.104 and pay < 200.251 and pay <> 200.249
--> {"columns":["id integer"],"rows":[["2"],["3"]]}
select id from emp where pay::int = 100 or pay::numeric(5,1) = 200.3
--> {"columns":["id integer"],"rows":[["1"],["2"],["3"]]}
select id from emp where seen::date = '2024-03-10' or date_trunc('day', seen) = '2024-07-01' or date_trunc('month', hired::timestamp) > '2021-06-10'
--> {"columns":["id integer"],"rows":[["1"],["5"]]}
select id from emp where id + 2147483646 > 0 and id < 2
--> {"columns":["id integer"],"rows":[["1"]]}
select j from n where j * 2 > 21 and -j < 0 and j / 3 = 6
--> {"columns":["j integer"],"rows":[["20"]]}
select k from n where k::float8 = 9007199254740992
--> {"columns":["k bigint"],"rows":[["9007199254740993"]]}
select 5 % -3, -5 % 3, 5.5 % -3, round(-0.4), -0.0, (-0.0)::text, ceil(-0.5), round(-0.4 / 1)
--> {"columns":["?column? integer","?column? integer","?column? numeric","round numeric","?column? numeric","text text","ceil numeric","round numeric"],"rows":[["2","-2","2.5","0","0.0","0.0","0","0"]]}
select 1 from emp e, lateral (select e.id) a, lateral (select a.id + e.id) b limit 1
--> {"columns":["?column? integer"],"rows":[["1"]]}
select generate_series(1, 2) + generate_series(1, 3)
--> {"columns":["?column? integer"],"rows":[["2"],["4"],["∅"]]}
select (json_each('{"a":1}')).key
--> {"columns":["key text"],"rows":[["a"]]}
select (d).name, (d.*).id from dept d
--> {"columns":["name character varying(10)","id integer"],"rows":[["sales","1"],["ops","2"],["idle","3"]]}
select jsonb_array_elements('[{"a":1}]') ->> 'a', count(*) from dept
--> {"columns":["?column? text","count bigint"],"rows":[["1","3"]]}
select unnest(tags), row_number() over (order by id) from emp
--> {"columns":["unnest text","row_number bigint"],"rows":[["a","1"],["b","1"],["b","3"],["∅","3"],["c","5"]]}
select id, unnest(tags) from emp order by id limit 3
--> {"columns":["id integer","unnest text"],"rows":[["1","a"],["1","b"],["3","b"]]}
select timestamp '294246-01-01' + interval '100 years'
--> {"error":"22008"}
select time '24:00' + interval '0', time '24:00'::text, '24:00'::time::interval
--> {"columns":["?column? time without time zone","text text","interval interval"],"rows":[["00:00:00","24:00:00","24:00:00"]]}
select '0001-01-01'::date - 1, ('10000-01-01'::date)::text, timestamp '0001-01-01' - interval '1 day'
--> {"columns":["?column? date","text text","?column? timestamp without time zone"],"rows":[["0001-12-31 BC","10000-01-01","0001-12-31 00:00:00 BC"]]}
select 'a' = any (select 'a'), '' is null, concat(null), length(E'\U0001F600'), upper('ǆﬁŉ'), lower('ΑΣ İ'), 'ß' ilike 'SS', 'İ' ilike 'i'
--> {"columns":["?column? boolean","?column? boolean","concat text","length integer","upper text","lower text","?column? boolean","?column? boolean"],"rows":[["t","f","","1","Ǆﬁŉ","ασ i","f","t"]]}
select count(*) from emp where name ilike '%É%' or name like '%' || null
--> {"columns":["count bigint"],"rows":[["1"]]}
select stddev(k), var_pop(k), stddev(j), variance(i), stddev(distinct j), var_samp(j / 3.0) from n
--> {"columns":["stddev numeric","var_pop numeric","stddev numeric","variance numeric","stddev numeric","var_samp numeric"],"rows":[["5200308914369282","18028808536579080453479294160989","13.6503968196288467","0.33333333333333333333","13.6503968196288467","20.70370370370370365185185185185185"]]}
select id, stddev(pay + 1700000000) over (order by id), var_pop(bonus) filter (where id > 1) over () from emp
--> {"columns":["id integer","stddev numeric","var_pop numeric"],"rows":[["1","∅","41.7534722222222222"],["2","70.8167441358327346","41.7534722222222222"],["3","57.8216294593410203","41.7534722222222222"],["4","57.8216294593410203","41.7534722222222222"],["5","75.1222226330753165","41.7534722222222222"]]}
select sum(1 / 3.0), avg(g / 7.0), var_pop(g), var_pop((g = 5)::int) from generate_series(1, 100000) g
--> {"columns":["sum numeric","avg numeric","var_pop numeric","var_pop numeric"],"rows":[["33333.33333333333333300000","7142.92857142857142857857","833333333.25000000","0.000009999900000000000000"]]}
select count(*) from emp where (id, dept) in (select id, dept from emp f where f.pay = emp.pay)
--! {"error":"0A000"}
select * from json_each(null), regexp_matches(null, 'a'), unnest(string_to_array(null, ',')) u
--> {"columns":["key text","value json","regexp_matches text[]","u text"]}
select id from emp order by +0, id
--> {"columns":["id integer"],"rows":[["1"],["2"],["3"],["4"],["5"]]}
select convert_to('a', null), convert_from('\xff', null)
--> {"columns":["convert_to bytea","convert_from text"],"rows":[["∅","∅"]]}

-- A long VALUES list is sent by columns.
select distinct * from (values (1, 5000000000, 'it''s "a" \ <é>', 1.50, 1.5::float8, true, date '2024-01-02', timestamptz '2024-01-02 03:04+05', interval '1 mon 2 s', '\x00ff'::bytea, array[1], 'a' || 'b', '{"a":1}'::jsonb), (-2, -1, ' AS INTEGER)', -0.125, 'nan', false, '0044-03-15 BC', 'infinity', '-1 day', '', '{}', 'CAST(', '[]'), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null), (null, null, null, null, null, null, null, null, null, null, null, null, null)) v
--> {"columns":["column1 integer","column2 bigint","column3 text","column4 numeric","column5 double precision","column6 boolean","column7 date","column8 timestamp with time zone","column9 interval","column10 bytea","column11 integer[]","column12 text","column13 jsonb"],"rows":[["∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅"],["-2","-1"," AS INTEGER)","-0.125","NaN","f","0044-03-15 BC","infinity","-1 days","\\x","{}","CAST(","[]"],["1","5000000000","it's \"a\" \\ <é>","1.50","1.5","t","2024-01-02","2024-01-01 22:04:00+00","1 mon 00:00:02","\\x00ff","{1}","ab","{\"a\": 1}"]]}
select id, (select sum(x) from (values (id), ((select 2)), (1), (1), (1), (1), (1), (1), (1), (1), (1), (1), (1), (1), (1), (1), (1), (1)) v(x)) from dept
--> {"columns":["id integer","sum bigint"],"rows":[["1","19"],["2","20"],["3","21"]]}
select string_agg(x, '') from (values ('q'), ('w'), ('e'), ('r'), ('t'), ('y'), ('u'), ('i'), ('o'), ('p'), ('a'), ('s'), ('d'), ('f'), ('g'), ('h'), ('j'), ('k')) v(x)
--> {"columns":["string_agg text"],"rows":[["qwertyuiopasdfghjk"]]}
select round(x / 8, 2), (x / 8)::numeric(20,1), round(x / 8), round(x / 8, 14) from (values (0.04), (-0.04), (0), (8.04), (100000000000000000), (null)) t(x)
--> {"columns":["round numeric","numeric numeric(20,1)","round numeric","round numeric"],"rows":[["0.01","0.0","0","0.00500000000000"],["-0.01","0.0","0","-0.00500000000000"],["0.00","0.0","0","0.00000000000000"],["1.01","1.0","1","1.00500000000000"],["12500000000000000.00","12500000000000000.0","12500000000000000","12500000000000000.00000000000000"],["∅","∅","∅","∅"]]}
select (pay / 3)::numeric(2,1) from emp
--> {"error":"22003"}
select x::numeric(4,2), x::numeric(3,0), x::float8, x::numeric from (values ('1.005'), ('-0.5'), ('9.995'), ('0.00499'), ('1.'), ('007')) t(x)
--> {"columns":["x numeric(4,2)","x numeric(3,0)","x double precision","x numeric"],"rows":[["1.01","1","1.005","1.005"],["-0.50","-1","-0.5","-0.5"],["10.00","10","9.995","9.995"],["0.00","0","0.00499","0.00499"],["1.00","1","1","1"],["7.00","7","7","7"]]}
select max((select tags)), min((select array[id])), array_agg((select 1)), mode() within group (order by (select dept)) from emp
--> {"columns":["max text[]","min integer[]","array_agg integer[]","mode integer"],"rows":[["{c}","{1}","{1,1,1,1,1}","1"]]}
select code::bytea, mod(budget / 4, 7) from dept
--> {"columns":["code bytea","mod numeric"],"rows":[["\\x53412020","5.1250000000000000"],["\\x4f505320","6.5000000000000000"],["∅","∅"]]}
select mod(exp(100.0), 7)
--> {"columns":["mod numeric"],"rows":[["2.8"]]}
select floor(exp(100.0))
--> {"columns":["floor numeric"],"rows":[["26881171418161354484126255515800135873611118"]]}
