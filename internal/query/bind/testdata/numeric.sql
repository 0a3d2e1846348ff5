-- Quotients, averages and casts have every digit that PostgreSQL gives.
select round(12345678901234.56 / 1, 2), floor(1700000000999999999 / 1000.0), (1 / 3.0) * (2 / 7.0)
--> {"columns":["round numeric","floor numeric","?column? numeric"],"rows":[["12345678901234.56","1700000000999999","0.0952380952380952380957142857142857142857"]]}
select round(x / 1, 2), floor(y / 1000.0), (one / 3.0) * (2 * one / 7.0) from (values (12345678901234.56, 1700000000999999999, 1)) v(x, y, one)
--> {"columns":["round numeric","floor numeric","?column? numeric"],"rows":[["12345678901234.56","1700000000999999","0.0952380952380952380957142857142857142857"]]}
select avg(x) from (values (12345678901234567.89)) v(x)
--> {"columns":["avg numeric"],"rows":[["12345678901234567.8900"]]}
select (j ->> 'ts')::numeric, (j -> 'ts')::numeric from (values ('{"ts": 1650974314.622093}'::jsonb)) v(j)
--> {"columns":["numeric numeric","numeric numeric"],"rows":[["1650974314.622093","1650974314.622093"]]}
select avg(k), stddev(k), var_pop(k), avg(j), stddev_pop(i), sum(k) / count(*) from n
--> {"columns":["avg numeric","stddev numeric","var_pop numeric","avg numeric","stddev_pop numeric","?column? numeric"],"rows":[["3002399751580362.0000","5200308914369282","18028808536579080453479294160989","7.6666666666666667","0.47140452079103168293","2251799813685271.5000"]]}
select x::float8, x::real from (values (9007199254740993.0000001), (0.1234567890123456789), (16777217.00000001)) v(x)
--> {"columns":["x double precision","x real"],"rows":[["9.007199254740994e+15","9.007199e+15"],["0.12345678901234568","0.12345679"],["16777217.00000001","1.6777218e+07"]]}
select round(x / 8, 2), (x / 8)::numeric(20,2), x / 3 * 3 = 1, x / 8 >= 0.125, round(x / 200 * 100) from (values (1), (-1), (0.9999999999999999999), (1e15 + 1), (null)) v(x)
--> {"columns":["round numeric","numeric numeric(20,2)","?column? boolean","?column? boolean","round numeric"],"rows":[["0.13","0.13","f","t","1"],["-0.13","-0.13","f","f","-1"],["0.12","0.12","f","f","1"],["125000000000000.13","125000000000000.13","f","t","500000000000001"],["∅","∅","∅","∅","∅"]]}
select round(1.0 / x, 2) from (values (0)) v(x)
--> {"error":"22012"}
select 1.0 / x > 0 from (values (0)) v(x)
--> {"error":"22012"}
select exp(1e-400)
--> {"columns":["exp numeric"],"rows":[["1.0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001"]]}
select g, sum(x / 100.0)::text, avg(x / 8.0)::text from (values (1, 0), (1, 1234567), (2, 0), (3, 900000), (3, -5), (4, null)) v(g, x) group by g
--> {"columns":["g integer","sum text","avg text"],"rows":[["1","12345.67000000000000000000","77160.43750000000000000000"],["3","8999.95000000000000000000","56249.68750000000000000000"],["4","∅","∅"],["2","0.00000000000000000000","0.00000000000000000000"]]}
select sum(x / 100.0) from (values (1000000000000000001), (1000000000000000004)) v(x)
--> {"columns":["sum numeric"],"rows":[["20000000000000000.0500"]]}
select sum(x)::numeric(38,0) from (values (6e37), (6e37)) v(x)
--> {"error":"22003"}

-- A bare column holds any mixture, and each value keeps its scale.
create table bare (id int, n numeric, a numeric[], big numeric(60,25))
insert into bare values (1, 1.2345678901234567e-12, '{1.0,1e40}', 1 / 3.0), (2, 12345678901, '{}', 1e34), (3, 1e100, null, -0.5), (4, -1e-100, '{null,2}', null), (5, 1.50, '{1}', 0), (6, 1.5, '{1.00}', 2)
select max(n), min(n), count(distinct n), sum(n), avg(n), stddev(n), sum(big), avg(distinct big) from bare
--> {"columns":["max numeric","min numeric","count bigint","sum numeric","avg numeric","stddev numeric","sum numeric","avg numeric"],"rows":[["10000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000","-0.0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001","5","10000000000000000000000000000000000000000000000000000000000000000000000000000000000000000012345678904.0000000000012345678901234566999999999999999999999999999999999999999999999999999999999999999999999999","1666666666666666666666666666666666666666666666666666666666666666666666666666666666666666668724279817.3333333333335390946483539094500000000000000000000000000000000000000000000000000000000000000000000000","4082482904638630163662140124509818986609912467761116880721154278751600629095525044233099054166379929.92956873227795449878892110112833938249929775862454088035529357294061707267767414329366229859353545318528011420682116305148466295170851268066901821588646780009647571439544095923167639636926879643318330","10000000000000000000000000000000001.8333333333333333333300000","2000000000000000000000000000000000.3666666666666666666660000"]]}
select n::text, (n / 3)::text, big::text, big, a::text, to_jsonb(n), to_char(n, '999.999') from bare order by n, id
--> {"columns":["n text","text text","big text","big numeric(60,25)","a text","to_jsonb jsonb","to_char text"],"rows":[["-0.0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001","-0.000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000033333333333333333333","∅","∅","{NULL,2}","-0.0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001","    .000"],["0.0000000000012345678901234567","0.00000000000041152263004115223333","0.3333333333333333333300000","0.3333333333333333333300000","{1.0,10000000000000000000000000000000000000000}","0.0000000000012345678901234567","    .000"],["1.5","0.50000000000000000000","2.0000000000000000000000000","2.0000000000000000000000000","{1.00}","1.5","   1.500"],["1.50","0.50000000000000000000","0.0000000000000000000000000","0.0000000000000000000000000","{1}","1.50","   1.500"],["10000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000","3333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333333","-0.5000000000000000000000000","-0.5000000000000000000000000","∅","10000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"," ###.###"],["12345678901","4115226300.33333333","10000000000000000000000000000000000.0000000000000000000000000","10000000000000000000000000000000000.0000000000000000000000000","{}","12345678901"," ###.###"]]}
select id, a @> '{1}', a && array[1.000], array_position(a, 1), array_remove(a, 1), array_replace(a, 1, 2), array_sort(a || -1.5), 1 = any(a), a = '{1}', width_bucket(1.0, array[0.5, n / n]) from bare
--> {"columns":["id integer","?column? boolean","?column? boolean","array_position integer","array_remove numeric[]","array_replace numeric[]","array_sort numeric[]","?column? boolean","?column? boolean","width_bucket integer"],"rows":[["1","t","t","1","{10000000000000000000000000000000000000000}","{2,10000000000000000000000000000000000000000}","{-1.5,1.0,10000000000000000000000000000000000000000}","t","f","2"],["2","f","f","∅","{}","{}","{-1.5}","f","f","2"],["3","∅","∅","∅","∅","∅","{-1.5}","∅","∅","2"],["4","f","f","∅","{NULL,2}","{NULL,2}","{-1.5,2,NULL}","∅","f","2"],["5","t","t","1","{}","{2}","{-1.5,1}","t","t","2"],["6","t","t","1","{}","{2}","{-1.5,1.00}","t","t","2"]]}
select mode() within group (order by n), percentile_disc(0.5) within group (order by n desc) from bare
--> {"columns":["mode numeric","percentile_disc numeric"],"rows":[["1.50","1.50"]]}
select id, count(*) over (order by n range between 1.5 preceding and current row) from bare where id in (2, 5, 6)
--> {"columns":["id integer","count bigint"],"rows":[["5","2"],["6","2"],["2","1"]]}
select count(*) over (order by n range 1 preceding) from bare
--! {"error":"0A000"}
insert into bare (big) values (1e35)
--> {"error":"22003"}
insert into bare (n) values ('Infinity')
--! {"error":"0A000"}
select 1.5::numeric(50,10), '1e-60'::numeric(80,70), x::numeric(39,1) from (values (1e37)) v(x)
--> {"columns":["numeric numeric(50,10)","numeric numeric(80,70)","x numeric(39,1)"],"rows":[["1.5000000000","0.0000000000000000000000000000000000000000000000000000000000010000000000","10000000000000000000000000000000000000.0"]]}

-- Results that outgrow the engine's types.
select sum(x), avg(x), sum(-x), sum(x * x) from (values (9e37), (9e37), (9e37)) v(x)
--> {"columns":["sum numeric","avg numeric","sum numeric","sum numeric"],"rows":[["270000000000000000000000000000000000000","90000000000000000000000000000000000000","-270000000000000000000000000000000000000","24300000000000000000000000000000000000000000000000000000000000000000000000000"]]}
select x + x, x * x, round(x, -1), x - 0.5 from (values (99999999999999999999999999999999999999)) v(x)
--> {"columns":["?column? numeric","?column? numeric","round numeric","?column? numeric"],"rows":[["199999999999999999999999999999999999998","9999999999999999999999999999999999999800000000000000000000000000000000000001","100000000000000000000000000000000000000","99999999999999999999999999999999999998.5"]]}
select x + x, x * (1 + y) from (values (9999999999999999.99::numeric(18,2), 0.5::numeric(2,2))) v(x, y)
--> {"columns":["?column? numeric","?column? numeric"],"rows":[["19999999999999999.98","14999999999999999.9850"]]}
select factorial(40), 2::numeric ^ 200, exp(100.0), 1e-30 * 1e-30, 10.0 ^ -50, 1.0000001 ^ 1000000000, (-1.5) ^ 3, 0.0 ^ 0.5, 0.0 ^ 0
--> {"columns":["factorial numeric","?column? numeric","exp numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric"],"rows":[["815915283247897734345611269596115894272000000000","1606938044258990275541962092341162602522202993782792835301376","26881171418161354484126255515800135873611118.8","0.000000000000000000000000000000000000000000000000000000000001","0.000000000000000000000000000000000000000000000000010000000000000000","26881037012649238105056003014775037465638377.7515747","-3.3750000000000000","0.0000000000000000","1.0000000000000000"]]}
select 1e131071 * 10
--> {"error":"22003"}
select 10::numeric ^ 131073
--> {"error":"22003"}
select exp(6000.0)
--> {"error":"22003"}
select factorial(40000)
--> {"error":"22003"}
select 1e131072
--> {"error":"22003"}
select length((1e131071 + 1e-16383)::text), exp(-6000.0), (0.5 ^ 100000.5)
--> {"columns":["length integer","exp numeric","?column? numeric"],"rows":[["147456","0.0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000","0.0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"]]}
select exp(5000.0)
--! {"error":"54000"}
with recursive r(i, x) as (select 1, 1::numeric union all select i + 1, x * 1000000007 from r where i < 8) select x from r
--> {"columns":["x numeric"],"rows":[["1"],["1000000007"],["1000000014000000049"],["1000000021000000147000000343"],["1000000028000000294000001372000002401"],["1000000035000000490000003430000012005000016807"],["1000000042000000735000006860000036015000100842000117649"],["1000000049000001029000012005000084035000352947000823543000823543"]]}
with recursive r(i, x) as (select 1, 1000.00 union all select i + 1, x * 1.05 from r where i < 25) select max(x) from r
--> {"columns":["max numeric"],"rows":[["3225.09994371369982543650825398451089859008789062500000"]]}
with recursive r(x) as (select 1.0 union select x * 1.0 from r) select count(*) from r
--> {"columns":["count bigint"],"rows":[["1"]]}
select * from generate_series(0, 1, 1 / 3.0), generate_series(1e40, 1e40 + 1) g
--> {"columns":["generate_series numeric","g numeric"],"rows":[["0","10000000000000000000000000000000000000000"],["0.33333333333333333333","10000000000000000000000000000000000000000"],["0.66666666666666666666","10000000000000000000000000000000000000000"],["0.99999999999999999999","10000000000000000000000000000000000000000"],["0","10000000000000000000000000000000000000001"],["0.33333333333333333333","10000000000000000000000000000000000000001"],["0.66666666666666666666","10000000000000000000000000000000000000001"],["0.99999999999999999999","10000000000000000000000000000000000000001"]]}
select * from generate_series(1, 2, 0.0)
--> {"error":"22023"}
select trim_scale(variance(x) * 1e1000) from (values (0), (3e-500), (-3e-500), (4e-500 - 1e-16383), (-4e-500 + 1e-16383)) v(x)
--> {"columns":["trim_scale numeric"],"rows":[["12"]]}
select variance(9e70000 + x) from generate_series(1, 3) x
--> {"columns":["variance numeric"],"rows":[["1.00000000000000000000"]]}
select width_bucket(10.5::float8, -1.797e308::float8, 1.797e308::float8, 2)
--> {"columns":["width_bucket integer"],"rows":[["2"]]}

-- Scales that a CASE or a list would make equal still decide a quotient's digits.
select x / 3, x::text from (values (100000000000000000000), (0.25)) v(x)
--> {"columns":["?column? numeric","x text"],"rows":[["33333333333333333333","100000000000000000000"],["0.08333333333333333333","0.25"]]}
select (coalesce(budget, 0) + 1e20) / 7 from dept
--> {"columns":["?column? numeric"],"rows":[["14285714285714285857.21"],["14285714285714285750.00"],["14285714285714285714"]]}
select x / 7 from (select distinct x from (values (1.0000000000000000000000000), (2.5)) v(x)) t
--> {"columns":["?column? numeric"],"rows":[["0.1428571428571428571428571"],["0.35714285714285714286"]]}
select avg(distinct x), variance(distinct x) from (values (1.0000000000000000000000000), (2.5), (-2.5), (2.5)) v(x)
--> {"columns":["avg numeric","variance numeric"],"rows":[["0.3333333333333333333333333","6.58333333333333333333333333333333333333333333333333"]]}
select scale(x), min_scale(x), trim_scale(x)::text from (values (1.50), (2), (0.000)) v(x)
--> {"columns":["scale integer","min_scale integer","trim_scale text"],"rows":[["2","1","1.5"],["0","0","2"],["3","0","0"]]}

-- A volatile argument is evaluated once.
select avg(case when random() < 0.5 then 1 end), var_pop(case when random() < 0.5 then 1.5 end), sum(random(0, 1) / 3.0) % (1 / 3.0) from generate_series(1, 200)
--> {"columns":["avg numeric","var_pop numeric","?column? numeric"],"rows":[["1.00000000000000000000","0","0.00000000000000000000"]]}
select count(*) from (select x, lag(x) over () as before from (select random()::numeric as x from generate_series(1, 50) order by 1) s) t where x < before
--> {"columns":["count bigint"],"rows":[["0"]]}

select corr(id, (select corr(id, (select corr(id, (select corr(id, pay) from emp) * id * id) from emp) * pay) from emp) * id * id) from dept
--> {"columns":["corr double precision"],"rows":[["0.989743318610787"]]}
select avg((select avg((select avg((select avg(id) from emp) + id) from emp) + id) from emp) + id) from dept
--> {"columns":["avg numeric"],"rows":[["11.0000000000000000"]]}

-- The variance of floats is NaN if any is not finite.
select var_pop('nan'::float8), var_samp('nan'::float8), stddev_pop('inf'::real), stddev('-inf'::float8)
--> {"columns":["var_pop double precision","var_samp double precision","stddev_pop double precision","stddev double precision"],"rows":[["NaN","∅","NaN","∅"]]}
select variance(x), stddev(x), var_pop(x) filter (where x < 3), stddev(distinct x) from (values (1::float8), (2), ('nan'), (null)) v(x)
--> {"columns":["variance double precision","stddev double precision","var_pop double precision","stddev double precision"],"rows":[["NaN","NaN","0.25","NaN"]]}
select var_pop(x) over (order by n rows 1 preceding) from (values (1, 1::float8), (2, 'inf'), (3, 2), (4, 4)) v(n, x)
--> {"columns":["var_pop double precision"],"rows":[["0"],["NaN"],["NaN"],["1"]]}
select var_pop(x) from (values (1e200::float8), (-1e200)) v(x)
--> {"error":"22003"}
select covar_pop(x, y), covar_samp(x, y), corr(x, y), regr_slope(x, y), regr_intercept(x, y), regr_r2(x, y), regr_sxx(x, y), regr_syy(x, y), regr_sxy(x, y), regr_avgx(x, y), regr_avgy(x, y) from (values (1::float8, 1::float8), (2, 'nan'), (3, 4)) v(x, y)
--> {"columns":["covar_pop double precision","covar_samp double precision","corr double precision","regr_slope double precision","regr_intercept double precision","regr_r2 double precision","regr_sxx double precision","regr_syy double precision","regr_sxy double precision","regr_avgx double precision","regr_avgy double precision"],"rows":[["NaN","NaN","NaN","NaN","NaN","NaN","NaN","2","NaN","NaN","2"]]}
select covar_pop(x, y), covar_samp(x, y), corr(x, y), regr_slope(x, y), regr_intercept(x, y), regr_r2(x, y), regr_sxx(x, y), regr_syy(x, y), regr_sxy(x, y), regr_avgx(x, y), regr_avgy(x, y) from (values (1::float8, 1::float8), ('inf', 2), (3, 4)) v(x, y)
--> {"columns":["covar_pop double precision","covar_samp double precision","corr double precision","regr_slope double precision","regr_intercept double precision","regr_r2 double precision","regr_sxx double precision","regr_syy double precision","regr_sxy double precision","regr_avgx double precision","regr_avgy double precision"],"rows":[["NaN","NaN","NaN","NaN","NaN","NaN","4.666666666666666","NaN","NaN","2.3333333333333335","Infinity"]]}
select covar_pop(x, y), covar_samp(x, y), corr(x, y), regr_slope(x, y), regr_intercept(x, y), regr_r2(x, y), regr_sxx(x, y), regr_syy(x, y), regr_sxy(x, y) from (values (1::float8, 'inf'::float8)) v(x, y)
--> {"columns":["covar_pop double precision","covar_samp double precision","corr double precision","regr_slope double precision","regr_intercept double precision","regr_r2 double precision","regr_sxx double precision","regr_syy double precision","regr_sxy double precision"],"rows":[["NaN","∅","∅","NaN","NaN","1","NaN","0","NaN"]]}
select median(x) from (values (12345678901234567.89), (12345678901234567.90)) v(x)
--! {"columns":["median numeric"],"rows":[["12345678901234567.895"]]}
select mad(x), mad(x / 8), mad(x) filter (where x < 0), mad(distinct x) from (values (12345678901234567.89), (12345678901234567.90), (12345678901234567.90), (12345678901234567.95), (null)) v(x)
--! {"columns":["mad numeric","mad numeric","mad numeric","mad numeric"],"rows":[["0.005","0.0006","∅","0.01"]]}
select mad(x) over (order by x rows 2 preceding) from (values (0.1), (0.2), (0.7)) v(x) order by x
--! {"columns":["mad numeric"],"rows":[["0"],["0.05"],["0.1"]]}

-- Sums that overflow only when their parts are combined.
select stddev(1700000000000000000 + i) over (order by i rows 70 preceding) from generate_series(1, 200) i order by i desc limit 1
--> {"columns":["stddev numeric"],"rows":[["20.6397674405502932"]]}
select sum((9e18 + i)::numeric(38,18)) over (order by i rows 40 preceding) from generate_series(1, 44) i order by i desc limit 1
--> {"columns":["sum numeric"],"rows":[["369000000000000000984.000000000000000000"]]}
select avg(9e36 + i) over (order by i rows 40 preceding), sum((9e36 + i) / 1.0) over (order by i rows 40 preceding) from generate_series(1, 44) i order by i desc limit 1
--> {"columns":["avg numeric","sum numeric"],"rows":[["9000000000000000000000000000000000024","369000000000000000000000000000000000984.0"]]}
select sum(x) from (select 9e36 + i from generate_series(1, 15) i union all select 9e36 - i from generate_series(1, 15) i) s(x)
--> {"columns":["sum numeric"],"rows":[["270000000000000000000000000000000000000"]]}

-- A product of floats that have become numbers neither overflows nor underflows.
select small::numeric * small::numeric * large::numeric * large::numeric > 1, round(small::numeric * small::numeric * large::numeric * large::numeric, 2) from (values (2e-200::float8, 1e200::float8)) v(small, large)
--> {"columns":["?column? boolean","round numeric"],"rows":[["t","4.00"]]}
select large::numeric * 1e30 / (large::numeric * 1e30) > 2 from (values (1e300::float8)) v(large)
--> {"columns":["?column? boolean"],"rows":[["f"]]}
