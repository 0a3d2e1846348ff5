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
insert into t (b) values ('abcd')
insert into t (b) select name from emp
insert into t (e) values ('abcd')
insert into t (c) values (1000)
insert into t (c) select pay * 10 from emp
insert into t (a) values ('x')
insert into t (a) values ('1'::text)
insert into t (a) values (true)
insert into t (a) values (3000000000)
insert into t (a) values (1, 2)
insert into t (a, b) values (1)
insert into t (a, a) values (1, 2)
insert into t (nope) values (1)
insert into t (a) values (a)
insert into t (a) values (count(*))
insert into t (h) values ('{')
insert into t (a) values (1) returning a
--! {"error":"0A000"}

update emp set pay = pay * 1.005, bonus = bonus / 2, name = upper(name) where dept = 1
update emp e set (dept, score) = (e.id, default) where id = 4
update emp set (name, pay) = (select name, budget from dept where id = emp.dept) where id in (3, 4)
update emp set score = d.budget from dept d, n where d.id = emp.dept and n.i = d.id
with w as (select 5 x) update emp set tags = tags || 'z'::text, hired = seen from w where id = x
select * from emp
update emp set id = 1, id = 2
update emp set nope = 1
update emp set id = name
update emp set id = max(id)
update emp set id = 1 from emp
update emp set (id, dept) = (1, 2, 3)
delete from emp using n where n.i = emp.id
delete from emp e where e.id = (select max(id) from emp)
select id from emp
delete from emp
select id from emp

create table copied as select id, name, code, budget, budget * 2 twice, budget / 4 quarter, 'x' x, null nothing, array[budget] list from dept
select * from copied
create view v (a) as select id, name, budget / 2 as half, 'k' k from dept where id < 3
create view w as with dept as (select * from v) select dept.*, (select count(*) from n) from dept
select * from w
with dept as (select 1), v as (select 2) select a from w
select (select max(a) from w where half > id) from dept
create view bad as select 1 a, 2 a
create view bad (a, b) as select 1
create view bad as select * from nope
create table bad (a int default 'x')
create table bad (a int default true)
create table bad (a int default (select 1))
create table bad (a int default b)
create table bad (a nope)
create table bad (a varchar(0))
create table bad (a numeric(50))
--! {"error":"0A000"}
create table bad (a money)
--! {"error":"0A000"}
