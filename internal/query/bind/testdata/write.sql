create table t (a int default 7, b varchar(3) default 'x' || 'y', c numeric(5,2), d numeric default 1.5, e char(3), f timestamp(0), g numeric(4,1)[], h jsonb, u uuid, y bytea)
insert into t default values
insert into t values (1, 'abc   ', 1.005, 2, 'a ', '2024-01-01 10:00:00.5', '{1.25,NULL}', '{"b":1,"a":2}', 'A0EEBC999C0B4EF8BB6D6BB9BD380A11', '\x00ff')
insert into t (c, a) values (1, default), (2.5, 2.5), ('3', '3'), (1 / 3.0, 3.5::float8), (null, (select 5))
insert into t (b, d, e, f, g) select id, pay / 4, left(name, 3), hired, array[score] from emp
insert into t (a, f, d) select '9', '2024-05-17', null
insert into t (a) select 1 union all select 2 order by 1 limit 1
with w as (select 11 x) insert into t (a) select x from w
insert into t (a) values (20), (21) order by 1 desc limit 1
insert into t values (30, 'z')
select a, b, c, d, e, f, g, h, u, y from t
--> {"columns":["a integer","b character varying(3)","c numeric(5,2)","d numeric","e character(3)","f timestamp(0) without time zone","g numeric(4,1)[]","h jsonb","u uuid","y bytea"],"rows":[["7","xy","∅","1.5","∅","∅","∅","∅","∅","∅"],["1","abc","1.01","2","a  ","2024-01-01 10:00:01","{1.3,NULL}","{\"a\": 2, \"b\": 1}","a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","\\x00ff"],["7","xy","1.00","1.5","∅","∅","∅","∅","∅","∅"],["3","xy","2.50","1.5","∅","∅","∅","∅","∅","∅"],["3","xy","3.00","1.5","∅","∅","∅","∅","∅","∅"],["4","xy","0.33","1.5","∅","∅","∅","∅","∅","∅"],["5","xy","∅","1.5","∅","∅","∅","∅","∅","∅"],["7","1","∅","25.0250000000000000","ann","2020-01-31 00:00:00","{0.5}","∅","∅","∅"],["7","2","∅","50.0625000000000000","bob","2021-06-15 00:00:00","{1.5}","∅","∅","∅"],["7","3","∅","50.0625000000000000","cy ","2021-06-16 00:00:00","{NULL}","∅","∅","∅"],["7","4","∅","∅","Dee","∅","{-2.5}","∅","∅","∅"],["7","5","∅","12.5000000000000000","émi","1999-12-31 00:00:00","{2.5}","∅","∅","∅"],["9","xy","∅","∅","∅","2024-05-17 00:00:00","∅","∅","∅","∅"],["1","xy","∅","1.5","∅","∅","∅","∅","∅","∅"],["11","xy","∅","1.5","∅","∅","∅","∅","∅","∅"],["21","xy","∅","1.5","∅","∅","∅","∅","∅","∅"],["30","z","∅","1.5","∅","∅","∅","∅","∅","∅"]]}
insert into t (b) values ('abcd')
--> {"error":"22001"}
insert into t (b) select name from emp
--> {"error":"22001"}
insert into t (e) values ('abcd')
--> {"error":"22001"}
insert into t (c) values (1000)
--> {"error":"22003"}
insert into t (c) select pay * 10 from emp
--> {"error":"22003"}
insert into t (a) values ('x')
--> {"error":"22P02"}
insert into t (a) values ('1'::text)
--> {"error":"42804"}
insert into t (a) values (true)
--> {"error":"42804"}
insert into t (a) values (3000000000)
--> {"error":"22003"}
insert into t (a) values (1, 2)
--> {"error":"42601"}
insert into t (a, b) values (1)
--> {"error":"42601"}
insert into t (a, a) values (1, 2)
--> {"error":"42701"}
insert into t (nope) values (1)
--> {"error":"42703"}
insert into t (a) values (a)
--> {"error":"42703"}
insert into t (a) values (count(*))
--> {"error":"42803"}
insert into t (h) values ('{')
--> {"error":"22P02"}

update emp set pay = pay * 1.005, bonus = bonus / 2, name = upper(name) where dept = 1
update emp e set (dept, score) = (e.id, default) where id = 4
update emp set (name, pay) = (select name, budget from dept where id = emp.dept) where id in (3, 4)
update emp set score = d.budget from dept d, n where d.id = emp.dept and n.i = d.id
with w as (select 5 x) update emp set tags = tags || 'z'::text, hired = seen from w where id = x
select * from emp
--> {"columns":["id integer","dept integer","name text","pay numeric(8,2)","bonus numeric","score double precision","hired date","seen timestamp with time zone","tags text[]"],"rows":[["4","4","∅","∅","12","∅","∅","∅","∅"],["1","1","ANN","100.60","0.75000000000000000000","1000.5","2020-01-31","2024-03-10 06:30:00+00","{a,b}"],["2","1","BOB","201.25","∅","1000.5","2021-06-15","2024-11-03 05:30:00+00","{}"],["3","2","ops","250.00","0.125","250","2021-06-16","2024-11-03 06:30:00+00","{b,NULL}"],["5","2","émile","50.00","-3","250","2024-07-01","2024-07-01 23:30:00+00","{c,z}"]]}
update emp set id = 1, id = 2
--> {"error":"42601"}
update emp set nope = 1
--> {"error":"42703"}
update emp set id = name
--> {"error":"42804"}
update emp set id = max(id)
--> {"error":"42803"}
update emp set id = 1 from emp
--> {"error":"42712"}
update emp set (id, dept) = (1, 2, 3)
--> {"error":"42601"}
delete from emp using n where n.i = emp.id
delete from emp e where e.id = (select max(id) from emp)
select id from emp
--> {"columns":["id integer"],"rows":[["4"],["3"]]}
delete from emp
select id from emp
--> {"columns":["id integer"]}

create table copied as select id, name, code, budget, budget * 2 twice, budget / 4 quarter, 'x' x, null nothing, array[budget] list from dept
select * from copied
--> {"columns":["id integer","name character varying(10)","code character(4)","budget numeric(12,2)","twice numeric","quarter numeric","x text","nothing text","list numeric(12,2)[]"],"rows":[["1","sales","SA  ","1000.50","2001.00","250.1250000000000000","x","∅","{1000.50}"],["2","ops","OPS ","250.00","500.00","62.5000000000000000","x","∅","{250.00}"],["3","idle","∅","∅","∅","∅","x","∅","{NULL}"]]}
create view v (a) as select id, name, budget / 2 as half, 'k' k from dept where id < 3
create view w as with dept as (select * from v) select dept.*, (select count(*) from n) from dept
select * from w
--> {"columns":["a integer","name character varying(10)","half numeric","k text","count bigint"],"rows":[["1","sales","500.2500000000000000","k","4"],["2","ops","125.0000000000000000","k","4"]]}
with dept as (select 1), v as (select 2) select a from w
--> {"columns":["a integer"],"rows":[["1"],["2"]]}
select (select max(a) from w where half > id) from dept
--> {"columns":["max integer"],"rows":[["2"],["2"],["2"]]}
create view base as select 1 a union all select 1
create view above as select public.base.*, (select count(*) from (select distinct * from base) s) from base natural join (select 2 b) x, emp tablesample system (100) right join n on false
create or replace view base as select 1 a, 5 b union all select 1, 6
select * from above
--> {"columns":["a integer","count bigint"],"rows":[["1","1"],["1","1"],["1","1"],["1","1"],["1","1"],["1","1"],["1","1"],["1","1"]]}
create view bad as select 1 a, 2 a
--> {"error":"42701"}
create view bad (a, b) as select 1
--> {"error":"42601"}
create view bad as select * from nope
--> {"error":"42P01"}
create table bad (a int default 'x')
--> {"error":"22P02"}
create table bad (a int default true)
--> {"error":"42804"}
create table bad (a int default (select 1))
--> {"error":"0A000"}
create table bad (a int default b)
--> {"error":"0A000"}
create table bad (a nope)
--> {"error":"42704"}
create table bad (a varchar(0))
--> {"error":"22023"}
create table bad (a numeric(1001))
--> {"error":"22023"}
create table bad (a money)
--! {"error":"0A000"}
