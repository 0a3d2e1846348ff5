-- A subquery sees the very values of its outer row, though others are equal to them.
create table twins (id int, f float8, r float4, span interval, fs float8[], spans interval[])
insert into twins values (1, 0, 0, '1 mon', '{0}', '{1 mon}'), (2, '-0', '-0', '30 days', '{-0}', '{30 days}'), (3, null, null, null, null, null), (4, 1, 1, '720 hours', '{0,NULL}', '{720 hours}')

-- In the select list.
select id, (select f::text || r::text || span::text || fs::text || spans::text from dept where dept.id = 1) from twins order by id
--> {"columns":["id integer","?column? text"],"rows":[["1","001 mon{0}{\"1 mon\"}"],["2","-0-030 days{-0}{\"30 days\"}"],["3","∅"],["4","11720:00:00{0,NULL}{720:00:00}"]]}
select id, array(select f from dept order by dept.id) from twins order by id
--> {"columns":["id integer","array double precision[]"],"rows":[["1","{0,0,0}"],["2","{-0,-0,-0}"],["3","{NULL,NULL,NULL}"],["4","{1,1,1}"]]}
select id, (select (select f::text from n limit 1) from dept where dept.id = 1) from twins order by id
--> {"columns":["id integer","f text"],"rows":[["1","0"],["2","-0"],["3","∅"],["4","1"]]}
select id, (select max(f::text || dept.id) from dept) from twins order by id
--> {"columns":["id integer","max text"],"rows":[["1","03"],["2","-03"],["3","∅"],["4","13"]]}
select t.id, (select f from (select * from twins) u where u.f = t.f order by u.id desc limit 1), (select t.f from twins u where u.f = t.f and u.id = 1) from twins t order by id
--> {"columns":["id integer","f double precision","f double precision"],"rows":[["1","-0","0"],["2","-0","-0"],["3","∅","∅"],["4","1","∅"]]}

-- In conditions.
select id from twins where exists (select from dept where f::text = '-0') order by id
--> {"columns":["id integer"],"rows":[["2"]]}
select id from twins where not exists (select from dept where r::text = '-0') order by id
--> {"columns":["id integer"],"rows":[["1"],["3"],["4"]]}
select id from twins where '{"30 days"}' in (select spans::text from dept) order by id
--> {"columns":["id integer"],"rows":[["2"]]}
select id from twins where (select count(*) from dept where atan2(f, -1) < dept.id) = 3 order by id
--> {"columns":["id integer"],"rows":[["2"]]}
select t.id, d.id from twins t join dept d on exists (select from n where t.fs::text = '{-0}' and n.i = d.id) order by 1, 2
--> {"columns":["id integer","id integer"],"rows":[["2","1"],["2","2"]]}
select t.id, d.id from dept d left join twins t on t.id = d.id + 1 where exists (select from n where t.f::text is distinct from '0') order by 2
--> {"columns":["id integer","id integer"],"rows":[["2","1"],["3","2"],["4","3"]]}
select id from twins t where exists (select from twins u where u.f = t.f and u.span = t.span and u.id <> t.id) order by id
--> {"columns":["id integer"],"rows":[["1"],["2"]]}

-- From a derived table, VALUES, a CTE, a view, a function and a join's own column.
select id, (select f::text || spans::text from dept where dept.id = 1) from (select * from twins offset 0) s order by id
--> {"columns":["id integer","?column? text"],"rows":[["1","0{\"1 mon\"}"],["2","-0{\"30 days\"}"],["3","∅"],["4","1{720:00:00}"]]}
select id, (select f::text || span::text from dept where dept.id = 1) from (values (1, 0::float8, interval '1 mon'), (2, '-0', '30 days')) v(id, f, span) order by id
--> {"columns":["id integer","?column? text"],"rows":[["1","01 mon"],["2","-030 days"]]}
with c as (select id, f, span from twins) select id, (select f::text || span::text from dept where dept.id = 1) from c order by id
--> {"columns":["id integer","?column? text"],"rows":[["1","01 mon"],["2","-030 days"],["3","∅"],["4","1720:00:00"]]}
create view some_twins as select * from twins where id < 3
select id from some_twins where exists (select from dept where span::text = '30 days' and f::text = '-0')
--> {"columns":["id integer"],"rows":[["2"]]}
select k, (select x::text from dept where dept.id = 1) from unnest(array[0::float8, '-0']) with ordinality u(x, k) order by k
--> {"columns":["k bigint","x text"],"rows":[["1","0"],["2","-0"]]}
select id, (select x::text from dept where dept.id = 1) from twins, unnest(spans) x order by id
--> {"columns":["id integer","x text"],"rows":[["1","1 mon"],["2","30 days"],["4","720:00:00"]]}
select a.id, (select f::text from dept where dept.id = 1) from twins a full join (select 5::float8 f) b using (f) order by 1
--> {"columns":["id integer","f text"],"rows":[["1","0"],["2","-0"],["3","∅"],["4","1"],["∅","5"]]}

-- In lateral items.
select id, x from twins, lateral (select f::text || fs::text x from dept where dept.id = 1) l order by id
--> {"columns":["id integer","x text"],"rows":[["1","0{0}"],["2","-0{-0}"],["3","∅"],["4","1{0,NULL}"]]}
select id, x from twins left join lateral (select spans::text x from dept where dept.id = 1 and f = 0) l on true order by id
--> {"columns":["id integer","x text"],"rows":[["1","{\"1 mon\"}"],["2","{\"30 days\"}"],["3","∅"],["4","∅"]]}
select id, x from (select * from twins) s, unnest(spans) x order by id
--> {"columns":["id integer","x interval"],"rows":[["1","1 mon"],["2","30 days"],["4","720:00:00"]]}
select id, x, y from twins, unnest(fs, spans) u(x, y) order by id, x
--> {"columns":["id integer","x double precision","y interval"],"rows":[["1","0","1 mon"],["2","-0","30 days"],["4","0","720:00:00"],["4","∅","∅"]]}
select id, y from twins, lateral (select f x from dept where dept.id = 1) a, lateral (select x::text y from dept where dept.id = 1) b order by id
--> {"columns":["id integer","y text"],"rows":[["1","0"],["2","-0"],["3","∅"],["4","1"]]}

-- Under grouping.
select id, (select f::text || span::text from dept where dept.id = 1) from twins group by id, f, span order by id
--> {"columns":["id integer","?column? text"],"rows":[["1","01 mon"],["2","-030 days"],["3","∅"],["4","1720:00:00"]]}
select id, (select min(f)::text || max(spans)::text from dept where dept.id = 1) from twins group by id order by id
--> {"columns":["id integer","?column? text"],"rows":[["1","0{\"1 mon\"}"],["2","-0{\"30 days\"}"],["3","∅"],["4","1{720:00:00}"]]}
select id from twins group by id having exists (select from dept where max(span)::text = '30 days')
--> {"columns":["id integer"],"rows":[["2"]]}
select id, max((select f::text from dept where dept.id = 1)) from twins group by id order by id
--> {"columns":["id integer","max text"],"rows":[["1","0"],["2","-0"],["3","∅"],["4","1"]]}

-- In writes.
update twins set id = id + 10 where exists (select from dept where f::text = '-0')
delete from twins where exists (select from dept where spans::text = '{"1 mon"}')
select id from twins order by id
--> {"columns":["id integer"],"rows":[["3"],["4"],["12"]]}
