-- Names, stars and result columns.
select * from dept
--> {"columns":["id integer","name character varying(10)","code character(4)","budget numeric(12,2)"],"rows":[["1","sales","SA  ","1000.50"],["2","ops","OPS ","250.00"],["3","idle","∅","∅"]]}
select d.*, 1, 'a', null, 1.5, true, id + 1, name::text, cast(1 as bigint), -id, (id), lower(name) from dept d
--> {"columns":["id integer","name character varying(10)","code character(4)","budget numeric(12,2)","?column? integer","?column? text","?column? text","?column? numeric","?column? boolean","?column? integer","name text","int8 bigint","?column? integer","id integer","lower text"],"rows":[["1","sales","SA  ","1000.50","1","a","∅","1.5","t","2","sales","1","-1","1","sales"],["2","ops","OPS ","250.00","1","a","∅","1.5","t","3","ops","1","-2","2","ops"],["3","idle","∅","∅","1","a","∅","1.5","t","4","idle","1","-3","3","idle"]]}
select public.dept.id, hyades_dept.x from public.dept, (select 1 x) hyades_dept
--> {"columns":["id integer","x integer"],"rows":[["1","1"],["2","1"],["3","1"]]}
select case when true then 1 end, case when true then 1 else id end, coalesce(1, 2), nullif(1, 2), greatest(1, 2), array[1], exists(select 1), (select 1 as q), (select max(id) from emp), 'a'::char(3), interval '1 day', trim(' a '), (tags)[1] from emp where id = 1
--> {"columns":["case integer","id integer","coalesce integer","nullif integer","greatest integer","array integer[]","exists boolean","q integer","max integer","bpchar character(3)","interval interval","btrim text","tags text"],"rows":[["1","1","1","1","2","{1}","t","1","5","a  ","1 day","a","a"]]}
select (select * from (select 1 as inner_name) s)
--> {"columns":["inner_name integer"],"rows":[["1"]]}
select "A", "a" from (select 1 as "A", 2 as "a") t
--> {"columns":["A integer","a integer"],"rows":[["1","2"]]}
select a, b from dept t(a, b)
--> {"columns":["a integer","b character varying(10)"],"rows":[["1","sales"],["2","ops"],["3","idle"]]}
select * from dept t(a, b, c, d, e)
--> {"error":"42P10"}
select nope from dept
--> {"error":"42703"}
select dept.nope from dept
--> {"error":"42703"}
select x.id from dept
--> {"error":"42P01"}
select dept.id from dept d
--> {"error":"42P01"}
select id from dept, emp
--> {"error":"42702"}
select * from nope
--> {"error":"42P01"}
select * from nope.dept
--> {"error":"42P01"}
select * from dept, dept
--> {"error":"42712"}
select *
--> {"error":"42601"}
select a from (select 1 a, 2 a) t
--> {"error":"42702"}
select * from (select 1 a, 2 a) t
--> {"columns":["a integer","a integer"],"rows":[["1","2"]]}
select * from (select 1)
--> {"columns":["?column? integer"],"rows":[["1"]]}
select count(*) from (select from emp) t
--> {"columns":["count bigint"],"rows":[["5"]]}
select _zone from dept
--> {"error":"42703"}
select c1 from dept
--> {"error":"42703"}
select rowid from dept
--> {"error":"42703"}
select * from t1
--> {"error":"42P01"}
select * from "/etc/passwd"
--> {"error":"42P01"}
select * from read_csv('/etc/passwd')
--> {"error":"42883"}
select getvariable('x')
--> {"error":"42883"}
select pg_input('1', 'int4', 'UTC')
--> {"error":"42883"}
select 'it''s', E'a\\b', $$x'); drop table t; --$$ as "a""b", '$1 %s {sum($2)}'
--> {"columns":["?column? text","?column? text","a\"b text","?column? text"],"rows":[["it's","a\\b","x'); drop table t; --","$1 %s {sum($2)}"]]}
table dept
--> {"columns":["id integer","name character varying(10)","code character(4)","budget numeric(12,2)"],"rows":[["1","sales","SA  ","1000.50"],["2","ops","OPS ","250.00"],["3","idle","∅","∅"]]}
select 1 where false
--> {"columns":["?column? integer"]}
select 1 where 1
--> {"error":"42804"}
select 1 where 't'
--> {"columns":["?column? integer"],"rows":[["1"]]}
select 1 where null
--> {"columns":["?column? integer"]}

-- Joins.
select e.name, d.name from emp e join dept d on d.id = e.dept
--> {"columns":["name text","name character varying(10)"],"rows":[["bob","sales"],["ann","sales"],["émile","ops"],["cy","ops"]]}
select e.name, d.name from emp e left join dept d on d.id = e.dept and d.budget > 500
--> {"columns":["name text","name character varying(10)"],"rows":[["ann","sales"],["bob","sales"],["cy","∅"],["Dee","∅"],["émile","∅"]]}
select e.name, d.name from emp e right join dept d on d.id = e.dept
--> {"columns":["name text","name character varying(10)"],"rows":[["bob","sales"],["ann","sales"],["émile","ops"],["cy","ops"],["∅","idle"]]}
select e.name, d.name from emp e full join dept d on d.id = e.dept
--> {"columns":["name text","name character varying(10)"],"rows":[["bob","sales"],["ann","sales"],["émile","ops"],["cy","ops"],["∅","idle"],["Dee","∅"]]}
select count(*) from emp cross join dept, n
--> {"columns":["count bigint"],"rows":[["60"]]}
select * from dept join (select dept as id, pay from emp) e using (id)
--> {"columns":["id integer","name character varying(10)","code character(4)","budget numeric(12,2)","pay numeric(8,2)"],"rows":[["1","sales","SA  ","1000.50","200.25"],["1","sales","SA  ","1000.50","100.10"],["2","ops","OPS ","250.00","50.00"],["2","ops","OPS ","250.00","200.25"]]}
select * from dept full join (select dept::bigint as id, pay from emp) e using (id)
--> {"columns":["id bigint","name character varying(10)","code character(4)","budget numeric(12,2)","pay numeric(8,2)"],"rows":[["1","sales","SA  ","1000.50","100.10"],["1","sales","SA  ","1000.50","200.25"],["2","ops","OPS ","250.00","200.25"],["2","ops","OPS ","250.00","50.00"],["∅","∅","∅","∅","∅"],["3","idle","∅","∅","∅"]]}
select id, dept.id, e.id from dept right join (select dept as id from emp) e using (id)
--> {"columns":["id integer","id integer","id integer"],"rows":[["1","1","1"],["1","1","1"],["2","2","2"],["2","2","2"],["∅","∅","∅"]]}
select * from dept natural left join (values (1, 'sales', 7)) v(id, name, z)
--> {"columns":["id integer","name character varying","code character(4)","budget numeric(12,2)","z integer"],"rows":[["1","sales","SA  ","1000.50","7"],["2","ops","OPS ","250.00","∅"],["3","idle","∅","∅","∅"]]}
select * from (select 1 a) x natural join (select 2 b) y
--> {"columns":["a integer","b integer"],"rows":[["1","2"]]}
select * from (values (1.5), (2)) a(x) full join (values (2), (3)) b(x) using (x) full join (values (3), (4)) c(x) using (x)
--> {"columns":["x numeric"],"rows":[["1.5"],["2"],["3"],["4"]]}
select j.id, j.* from dept join emp using (id) as j
--> {"columns":["id integer","id integer"],"rows":[["1","1"],["2","2"],["3","3"]]}
select j.a, j.k from (dept join n on i = id) j(a)
--> {"columns":["a integer","k bigint"],"rows":[["1","100"],["2","9007199254740993"],["2","-7"]]}
select dept.id from (dept join n on i = id) j
--> {"error":"42P01"}
select * from dept join emp using (nope)
--> {"error":"42703"}
select * from dept join emp using (id, id)
--> {"error":"42701"}
select * from dept a join dept b using (code)
--> {"columns":["code character(4)","id integer","name character varying(10)","budget numeric(12,2)","id integer","name character varying(10)","budget numeric(12,2)"],"rows":[["SA  ","1","sales","1000.50","1","sales","1000.50"],["OPS ","2","ops","250.00","2","ops","250.00"]]}
select * from dept d, emp e join n on d.id = n.i
--> {"error":"42P01"}
select d.id, e.id, n.j from dept d left join (emp e join n on n.i = e.id) on e.dept = d.id
--> {"columns":["id integer","id integer","j integer"],"rows":[["1","1","10"],["1","2","20"],["1","2","-7"],["2","∅","∅"],["3","∅","∅"]]}
select d.id, x.top from dept d, lateral (select max(pay) top from emp where dept = d.id) x
--> {"columns":["id integer","top numeric"],"rows":[["1","200.25"],["2","200.25"],["3","∅"]]}
select d.id, x.name from dept d left join lateral (select name from emp where dept = d.id order by pay desc limit 1) x on true
--> {"columns":["id integer","name text"],"rows":[["1","bob"],["2","cy"],["3","∅"]]}
select * from dept d, (select d.id) x
--> {"error":"42P01"}
select d.id, e.id from dept d left join emp e on e.dept = d.id and e.pay = (select max(pay) from emp where dept = d.id)
--> {"columns":["id integer","id integer"],"rows":[["1","2"],["2","3"],["3","∅"]]}
select id, count(*) from dept full join (select dept as id from emp) e using (id) group by id
--> {"columns":["id integer","count bigint"],"rows":[["∅","1"],["2","2"],["3","1"],["1","2"]]}
select count(*) from emp tablesample bernoulli (100)
--> {"columns":["count bigint"],"rows":[["5"]]}
select bool_and(c = 20) from (select count(*) c from generate_series(0, 999) a join (select k from generate_series(0, 49) k where random() < 0.5) p on k = a % 50 group by k) s
--> {"columns":["bool_and boolean"],"rows":[["t"]]}
select count(*) from emp e tablesample system (0)
--> {"columns":["count bigint"],"rows":[["0"]]}

-- Subqueries.
select name from emp where pay > (select avg(pay) from emp)
--> {"columns":["name text"],"rows":[["bob"],["cy"]]}
select name, (select name from dept where id = dept) from emp
--> {"columns":["name text","name character varying(10)"],"rows":[["ann","sales"],["bob","sales"],["cy","ops"],["Dee","∅"],["émile","ops"]]}
select (select id from emp)
--> {"error":"21000"}
select (select id, name from emp)
--> {"error":"42601"}
select name from dept where exists (select from emp where dept = dept.id)
--> {"columns":["name character varying(10)"],"rows":[["sales"],["ops"]]}
select name from dept where not exists (select 1 from emp where dept = dept.id)
--> {"columns":["name character varying(10)"],"rows":[["idle"]]}
select id, id in (select dept from emp), id not in (select dept from emp), id not in (select dept from emp where false) from dept
--> {"columns":["id integer","?column? boolean","?column? boolean","?column? boolean"],"rows":[["1","t","f","t"],["2","t","f","t"],["3","∅","∅","t"]]}
select id, id > all (select dept from emp), id >= any (select dept from emp), id = all (select 1), id <> any (select 1.0) from dept
--> {"columns":["id integer","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["1","f","t","t","f"],["2","f","t","f","t"],["3","∅","t","f","t"]]}
select id, (id, name) in (select dept, 'sales' from emp), (id, name) not in (select 1, null::text) from dept
--> {"columns":["id integer","?column? boolean","?column? boolean"],"rows":[["1","t","∅"],["2","f","t"],["3","f","t"]]}
select 1 in (select 1, 2)
--> {"error":"42601"}
select 'a' in (select 1)
--> {"error":"22P02"}
select '1' in (select 1), 'ann' like any (select name || '%' from emp)
--> {"columns":["?column? boolean","?column? boolean"],"rows":[["t","t"]]}
select 1 in (select 'a')
--> {"error":"42883"}
select array(select name from emp order by pay desc, id), array(select 1 where false)
--> {"columns":["array text[]","array integer[]"],"rows":[["{Dee,bob,cy,ann,émile}","{}"]]}
select id, array(select name from emp where dept = dept.id order by name desc) from dept
--> {"columns":["id integer","array text[]"],"rows":[["1","{bob,ann}"],["2","{émile,cy}"],["3","{}"]]}
select id, (select count(*) from emp where dept = dept.id) from dept
--> {"columns":["id integer","count bigint"],"rows":[["1","2"],["2","2"],["3","0"]]}
select id, (select count(*) + 1 from emp where dept = dept.id having count(*) < 2) from dept
--> {"columns":["id integer","?column? bigint"],"rows":[["1","∅"],["2","∅"],["3","1"]]}
select (select sum(pay)) from emp
--> {"columns":["sum numeric"],"rows":[["550.60"]]}
select dept, (select max(e.pay) + d.id from dept d where d.id = e.dept) from emp e group by dept
--> {"columns":["dept integer","?column? numeric"],"rows":[["∅","∅"],["2","202.25"],["1","201.25"]]}
select dept, (select e.pay) from emp e group by dept
--> {"error":"42803"}
select (id, dept) = (select 1, 1) from emp
--> {"columns":["?column? boolean"],"rows":[["t"],["f"],["f"],["f"],["f"]]}
select name from emp e where pay = (select max(pay) from emp f where f.dept = e.dept and exists (select from dept where id = e.dept))
--> {"columns":["name text"],"rows":[["bob"],["cy"]]}

-- Set operations and VALUES.
select id from dept union select dept from emp
--> {"columns":["id integer"],"rows":[["∅"],["2"],["3"],["1"]]}
select id from dept union all select pay from emp order by 1 desc limit 3
--> {"columns":["id numeric"],"rows":[["∅"],["200.25"],["200.25"]]}
select dept from emp intersect all select i from n
--> {"columns":["dept integer"],"rows":[["∅"],["2"],["2"],["1"]]}
select dept from emp except all select id from dept
--> {"columns":["dept integer"],"rows":[["∅"],["2"],["1"]]}
select dept from emp except select id from dept
--> {"columns":["dept integer"],"rows":[["∅"]]}
select 1 union select 2 intersect select 3 union all select 1
--> {"columns":["?column? integer"],"rows":[["1"],["1"]]}
(select 1 union all select 1) union select 1 union all select 1
--> {"columns":["?column? integer"],"rows":[["1"],["1"]]}
(select id from emp order by id desc limit 2) union all (select id from dept order by id limit 1) order by id
--> {"columns":["id integer"],"rows":[["1"],["4"],["5"]]}
select null union select 1
--> {"columns":["?column? integer"],"rows":[["1"],["∅"]]}
select '1' union select 2.5
--> {"columns":["?column? numeric"],"rows":[["1"],["2.5"]]}
select 'a' union select 'b' order by 1
--> {"columns":["?column? text"],"rows":[["a"],["b"]]}
select 1 union select 'a'
--> {"error":"22P02"}
select 1 union select true
--> {"error":"42804"}
select 1 union select 1, 2
--> {"error":"42601"}
select name from dept union select name from dept
--> {"columns":["name character varying(10)"],"rows":[["ops"],["idle"],["sales"]]}
select code::text from dept union select name from emp
--> {"columns":["code text"],"rows":[["∅"],["bob"],["OPS"],["ann"],["émile"],["SA"],["Dee"],["cy"]]}
select 1 a union select 2 order by a + 1
--> {"error":"0A000"}
select 0.3 / 0.1 union select 3
--> {"columns":["?column? numeric"],"rows":[["3.0000000000000000"]]}
select date '2024-01-01' union all select timestamp '2024-01-01 10:00'
--> {"columns":["date timestamp without time zone"],"rows":[["2024-01-01 00:00:00"],["2024-01-01 10:00:00"]]}
values (1, 'a'), (2.5, null) order by 1 desc
--> {"columns":["column1 numeric","column2 text"],"rows":[["2.5","∅"],["1","a"]]}
values (1), (2), (3) order by -column1 limit 2
--> {"columns":["column1 integer"],"rows":[["3"],["2"]]}
values (1), (1, 2)
--> {"error":"42601"}
values (1), (true)
--> {"error":"42804"}
select * from (values (null), (null)) v
--> {"columns":["column1 text"],"rows":[["∅"],["∅"]]}

-- WITH.
with a as (select id from dept), b(x) as (select id + 1 from a) select * from a join b on x = id
--> {"columns":["id integer","x integer"],"rows":[["2","2"],["3","3"]]}
with emp as (select id from emp where id < 3) select * from emp
--> {"columns":["id integer"],"rows":[["1"],["2"]]}
with a as (select 1), a as (select 2) select 1
--> {"error":"42712"}
with a as materialized (select 1 x), b as not materialized (select 2 y) select (with a as (select x + y z from a, b) select z from a)
--> {"columns":["z integer"],"rows":[["3"]]}
with r as (select random() x) select a.x = b.x from r a, r b
--> {"columns":["?column? boolean"],"rows":[["t"]]}
with recursive r(n) as (select 1 union all select n + 1 from r where n < 5) select * from r
--> {"columns":["n integer"],"rows":[["1"],["2"],["3"],["4"],["5"]]}
with recursive r(n) as (select 1 union select (n + 1) % 3 from r) select * from r
--> {"columns":["n integer"],"rows":[["1"],["2"],["0"]]}
with recursive r(n, x) as (select 1, 100.0 union all select n + 1, x * 1.05 from r where n < 6) select * from r
--> {"columns":["n integer","x numeric"],"rows":[["1","100.0"],["2","105.000"],["3","110.25000"],["4","115.7625000"],["5","121.550625000"],["6","127.62815625000"]]}
with recursive r(n, x) as (select 1, 1.0 union all select n + 1, x + 0.125 from r where n < 6) select * from r
--> {"columns":["n integer","x numeric"],"rows":[["1","1.0"],["2","1.125"],["3","1.250"],["4","1.375"],["5","1.500"],["6","1.625"]]}
with recursive r(n, x) as (select 1, 1::numeric union all select n + 1, x * n from r where n < 25) select max(x) from r
--> {"columns":["max numeric"],"rows":[["620448401733239439360000"]]}
with recursive r(n, p) as (select 1, 'a' union all select n + 1, p || n from r where n < 3) select * from r
--> {"columns":["n integer","p text"],"rows":[["1","a"],["2","a1"],["3","a12"]]}
with recursive r(n, p) as (select 1, array[1] union all select n + 1, p || n + 1 from r where not 3 = any(p)) select * from r
--> {"columns":["n integer","p integer[]"],"rows":[["1","{1}"],["2","{1,2}"],["3","{1,2,3}"]]}
with recursive r(n) as (select 1 union all select n + 0.5 from r where n < 3) select * from r
--> {"error":"42804"}
with recursive r(n) as (select n from r) select * from r
--> {"error":"42P19"}
with recursive r(n) as (select 1 union all select a.n from r a, r b) select * from r
--> {"error":"42P19"}
with recursive r(n) as (select 1 union all select max(n) from r) select * from r
--> {"error":"42P19"}
with recursive r(n) as (select 1 union all select 2), s as (select 3) select * from r, s
--> {"columns":["n integer","?column? integer"],"rows":[["1","3"],["2","3"]]}
with recursive up as (select id, dept from emp where id = 5 union all select e.id, e.dept from up join emp e on e.id = up.dept and e.id <> up.id) select * from up
--> {"columns":["id integer","dept integer"],"rows":[["5","2"],["2","1"],["1","1"]]}
select id, (with x as (select id * 2 d) select d from x) from dept
--> {"columns":["id integer","d integer"],"rows":[["1","2"],["2","4"],["3","6"]]}

-- ORDER BY, DISTINCT and LIMIT.
select name from emp order by pay, id
--> {"columns":["name text"],"rows":[["émile"],["ann"],["bob"],["cy"],["Dee"]]}
select name from emp order by pay desc, id
--> {"columns":["name text"],"rows":[["Dee"],["bob"],["cy"],["ann"],["émile"]]}
select name from emp order by pay nulls first, id desc
--> {"columns":["name text"],"rows":[["Dee"],["émile"],["ann"],["cy"],["bob"]]}
select name from emp order by pay desc nulls last, id using >
--> {"columns":["name text"],"rows":[["cy"],["bob"],["ann"],["émile"],["Dee"]]}
select name from emp order by name
--> {"columns":["name text"],"rows":[["Dee"],["ann"],["bob"],["cy"],["émile"]]}
select -id as id from emp order by id
--> {"columns":["id integer"],"rows":[["-5"],["-4"],["-3"],["-2"],["-1"]]}
select -id as id from emp order by id + 0
--> {"columns":["id integer"],"rows":[["-1"],["-2"],["-3"],["-4"],["-5"]]}
select id, name from emp order by 3
--> {"error":"42P10"}
select id from emp order by 'a'
--> {"error":"42601"}
select id from emp order by 1 + 1, null::int, id desc
--> {"columns":["id integer"],"rows":[["5"],["4"],["3"],["2"],["1"]]}
select id a, dept a from emp order by a
--> {"error":"42702"}
select id a, id a from emp order by a
--> {"columns":["a integer","a integer"],"rows":[["1","1"],["2","2"],["3","3"],["4","4"],["5","5"]]}
select id from emp order by (dept, pay) desc, id
--> {"columns":["id integer"],"rows":[["4"],["3"],["5"],["2"],["1"]]}
select id from emp order by tags, id
--> {"columns":["id integer"],"rows":[["2"],["1"],["3"],["5"],["4"]]}
select id from emp order by name collate "C"
--> {"columns":["id integer"],"rows":[["4"],["1"],["2"],["3"],["5"]]}
select distinct dept from emp order by dept desc
--> {"columns":["dept integer"],"rows":[["∅"],["2"],["1"]]}
select distinct dept from emp order by pay
--> {"error":"42P10"}
select distinct pay / 3 from emp order by pay / 3
--> {"columns":["?column? numeric"],"rows":[["16.6666666666666667"],["33.3666666666666667"],["66.7500000000000000"],["∅"]]}
select distinct '{}'::json
--> {"error":"42883"}
select distinct on (dept) dept, name from emp order by dept, pay desc, id
--> {"columns":["dept integer","name text"],"rows":[["1","bob"],["2","cy"],["∅","Dee"]]}
select distinct on (dept + 1, 2) name, dept from emp order by dept, dept + 1, id desc
--> {"columns":["name text","dept integer"],"rows":[["bob","1"],["émile","2"],["Dee","∅"]]}
select distinct on (dept) name from emp order by pay
--> {"error":"42P10"}
select id from emp order by id limit 2 offset 1
--> {"columns":["id integer"],"rows":[["2"],["3"]]}
select id from emp order by id limit all offset null
--> {"columns":["id integer"],"rows":[["1"],["2"],["3"],["4"],["5"]]}
select id from emp order by id limit (select 2) offset 1.5
--> {"columns":["id integer"],"rows":[["3"],["4"]]}
select id from emp order by id limit '1'
--> {"columns":["id integer"],"rows":[["1"]]}
select id from emp limit -1
--> {"error":"2201W"}
select id from emp offset 1 - 2
--> {"error":"2201X"}
select id from emp limit id
--> {"error":"42P10"}
select id from emp order by id limit 9223372036854775807
--> {"columns":["id integer"],"rows":[["1"],["2"],["3"],["4"],["5"]]}
select pay from emp order by pay desc nulls last fetch first 1 row with ties
--> {"columns":["pay numeric(8,2)"],"rows":[["200.25"],["200.25"]]}
select pay from emp order by pay offset 1 fetch first 2 rows with ties
--> {"columns":["pay numeric(8,2)"],"rows":[["100.10"],["200.25"],["200.25"]]}
select id from emp for update
--! {"error":"0A000"}

-- Functions in FROM, and sets in the select list.
select * from generate_series(1, 3)
--> {"columns":["generate_series integer"],"rows":[["1"],["2"],["3"]]}
select g, g.g from generate_series(5, 1, -2) g
--> {"columns":["g integer","g integer"],"rows":[["5","5"],["3","3"],["1","1"]]}
select * from generate_series(1, 2::bigint) with ordinality
--> {"columns":["generate_series bigint","ordinality bigint"],"rows":[["1","1"],["2","2"]]}
select * from generate_series(1, 3, 0)
--> {"error":"22023"}
select * from generate_series(1, null)
--> {"columns":["generate_series integer"]}
select * from generate_series(0, 1, 0.25) t(x)
--> {"columns":["x numeric"],"rows":[["0"],["0.25"],["0.50"],["0.75"],["1.00"]]}
select * from generate_series(1, 0.9, 0.25) t(x)
--> {"columns":["x numeric"]}
select * from generate_series(timestamp '2024-01-31', '2024-04-30', '1 month')
--> {"columns":["generate_series timestamp without time zone"],"rows":[["2024-01-31 00:00:00"],["2024-02-29 00:00:00"],["2024-03-29 00:00:00"],["2024-04-29 00:00:00"]]}
select * from generate_series(date '2024-01-01', date '2024-01-02', interval '12 hours') d
--> {"columns":["d timestamp with time zone"],"rows":[["2024-01-01 00:00:00+00"],["2024-01-01 12:00:00+00"],["2024-01-02 00:00:00+00"]]}
select * from generate_series((select min(id) from dept), (select max(id) from dept))
--> {"columns":["generate_series integer"],"rows":[["1"],["2"],["3"]]}
select id, g from dept, generate_series(2, id) g
--> {"columns":["id integer","g integer"],"rows":[["2","2"],["3","2"],["3","3"]]}
select id, t, o from emp left join unnest(tags) with ordinality u(t, o) on true
--> {"columns":["id integer","t text","o bigint"],"rows":[["1","a","1"],["1","b","2"],["2","∅","∅"],["3","b","1"],["3","∅","2"],["4","∅","∅"],["5","c","1"]]}
select * from unnest(array[1, 2], array['a', 'b', 'c']) with ordinality
--> {"columns":["unnest integer","unnest text","ordinality bigint"],"rows":[["1","a","1"],["2","b","2"],["∅","c","3"]]}
select * from rows from (generate_series(1, 2), unnest(array[1.5])) t(a, b)
--> {"columns":["a integer","b numeric"],"rows":[["1","1.5"],["2","∅"]]}
select * from lower('A'), abs(-1) x, coalesce(null, 2)
--> {"columns":["lower text","x integer","coalesce integer"],"rows":[["a","1","2"]]}
select generate_series(1, 3)
--> {"columns":["generate_series integer"],"rows":[["1"],["2"],["3"]]}
select generate_series(1, 3) as g limit 2
--> {"columns":["g integer"],"rows":[["1"],["2"]]}
select id, generate_series(1, id), unnest(array['a', 'b']) from dept
--> {"columns":["id integer","generate_series integer","unnest text"],"rows":[["1","1","a"],["1","∅","b"],["2","1","a"],["2","2","b"],["3","1","a"],["3","2","b"],["3","3","∅"]]}
select unnest(tags) t, count(*) from emp group by 1
--> {"columns":["t text","count bigint"],"rows":[["∅","1"],["a","1"],["b","2"],["c","1"]]}
select unnest(tags), count(*) from emp group by unnest(tags)
--> {"columns":["unnest text","count bigint"],"rows":[["∅","1"],["a","1"],["b","2"],["c","1"]]}
select unnest(array_agg(id)) + 1 from dept
--> {"columns":["?column? integer"],"rows":[["2"],["3"],["4"]]}
select unnest(tags) from emp order by 1 desc limit 2
--> {"columns":["unnest text"],"rows":[["∅"],["c"]]}
select distinct unnest(tags) from emp
--> {"columns":["unnest text"],"rows":[["∅"],["a"],["b"],["c"]]}
select generate_subscripts(tags, 1) from emp
--> {"columns":["generate_subscripts integer"],"rows":[["1"],["2"],["1"],["2"],["1"]]}
select 1 from emp where unnest(tags) = 'a'
--> {"error":"0A000"}
select sum(unnest(array[1]))
--> {"error":"0A000"}
select case when true then unnest(array[1]) end
--> {"error":"0A000"}
