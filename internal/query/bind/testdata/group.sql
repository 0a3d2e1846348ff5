select dept, count(*), count(pay), sum(pay), avg(pay), min(name), max(hired) from emp group by dept
--> {"columns":["dept integer","count bigint","count bigint","sum numeric","avg numeric","min text","max date"],"rows":[["∅","1","0","∅","∅","Dee","∅"],["2","2","2","250.25","125.1250000000000000","cy","2021-06-16"],["1","2","2","300.35","150.1750000000000000","ann","2021-06-15"]]}
select count(*), sum(id), avg(id), min(id), array_agg(id), string_agg(name, ',') from emp where false
--> {"columns":["count bigint","sum bigint","avg numeric","min integer","array_agg integer[]","string_agg text"],"rows":[["0","∅","∅","∅","∅","∅"]]}
select sum(i), sum(j), sum(k), avg(i), avg(j), avg(k), sum(k) / count(*), sum(j) / count(*), sum(j::real), avg(j::real), sum(j::float8) from n
--> {"columns":["sum bigint","sum bigint","sum numeric","avg numeric","avg numeric","avg numeric","?column? numeric","?column? bigint","sum real","avg double precision","sum double precision"],"rows":[["5","23","9007199254741086","1.6666666666666667","7.6666666666666667","3002399751580362.0000","2251799813685271.5000","5","23","7.666666666666667","23"]]}
select sum(bonus), avg(bonus), sum(pay / 3), avg(pay / 7), min(pay / 3) from emp
--> {"columns":["sum numeric","avg numeric","sum numeric","avg numeric","min numeric"],"rows":[["10.625","2.6562500000000000","183.5333333333333334","19.6642857142857143","16.6666666666666667"]]}
select min(name), max(code), min(budget) from dept
--> {"columns":["min text","max character","min numeric"],"rows":[["idle","SA  ","250.00"]]}
select max(tags), min(seen), max('a') from emp
--> {"columns":["max text[]","min timestamp with time zone","max text"],"rows":[["{c}","2024-03-10 06:30:00+00","a"]]}
select dept + 1, (dept + 1) * 2 from emp group by dept + 1
--> {"columns":["?column? integer","?column? integer"],"rows":[["∅","∅"],["3","6"],["2","4"]]}
select dept, dept + id, (dept + id) + dept from emp group by dept + id, dept
--> {"columns":["dept integer","?column? integer","?column? integer"],"rows":[["∅","∅","∅"],["2","7","9"],["1","3","4"],["2","5","7"],["1","2","3"]]}
select emp.dept from emp group by dept
--> {"columns":["dept integer"],"rows":[["∅"],["2"],["1"]]}
select dept from emp group by dept + 1
--> {"error":"42803"}
select name, count(*) from emp
--> {"error":"42803"}
select * from dept group by 1, 2, 3, 4
--> {"columns":["id integer","name character varying(10)","code character(4)","budget numeric(12,2)"],"rows":[["2","ops","OPS ","250.00"],["1","sales","SA  ","1000.50"],["3","idle","∅","∅"]]}
select * from dept group by id
--> {"error":"42803"}
select upper(name) u from emp group by u order by u
--> {"columns":["u text"],"rows":[["ANN"],["BOB"],["CY"],["DEE"],["ÉMILE"]]}
select id as dept from emp group by dept
--> {"error":"42803"}
select 'x', 1, null, count(*) from emp group by 1, 2, 3
--> {"columns":["?column? text","?column? integer","?column? text","count bigint"],"rows":[["x","1","∅","5"]]}
select 'x', count(*) from emp where false group by 1
--> {"columns":["?column? text","count bigint"]}
select name::text, name, code::text, code || 'x' from dept group by name, code
--> {"columns":["name text","name character varying(10)","code text","?column? text"],"rows":[["idle","idle","∅","∅"],["ops","ops","OPS","OPSx"],["sales","sales","SA","SAx"]]}
select count(*) from emp group by 'x'
--> {"error":"42601"}
select count(*) from emp group by 1
--> {"error":"42803"}
select 1 from emp group by count(*)
--> {"error":"42803"}
select 1 from emp where count(*) > 0
--> {"error":"42803"}
select sum(count(*)) from emp
--> {"error":"42803"}
select 1 from emp having true
--> {"columns":["?column? integer"],"rows":[["1"]]}
select 1 from emp having id > 0
--> {"error":"42803"}
select 1 from emp order by count(*)
--> {"columns":["?column? integer"],"rows":[["1"]]}
select dept from emp group by dept having sum(pay) > 260 or dept is null
--> {"columns":["dept integer"],"rows":[["∅"],["1"]]}
select dept from emp group by dept order by sum(pay) desc, max(id)
--> {"columns":["dept integer"],"rows":[["∅"],["1"],["2"]]}
select (select name from dept where id = dept), count(*) from emp group by (select name from dept where id = dept)
--> {"columns":["name character varying(10)","count bigint"],"rows":[["ops","2"],["sales","2"],["∅","1"]]}
select (select name from dept where id = dept), count(*) from emp group by dept, 1
--> {"columns":["name character varying(10)","count bigint"],"rows":[["sales","2"],["ops","2"],["∅","1"]]}
select pay / 3, (pay / 3) * 3, count(*) from emp group by pay / 3
--> {"columns":["?column? numeric","?column? numeric","count bigint"],"rows":[["∅","∅","1"],["33.3666666666666667","100.1000000000000001","1"],["16.6666666666666667","50.0000000000000001","1"],["66.7500000000000000","200.2500000000000000","2"]]}
select extract(year from hired), date_trunc('month', hired), count(*) from emp group by 1, date_trunc('month', hired)
--> {"columns":["extract numeric","date_trunc timestamp with time zone","count bigint"],"rows":[["∅","∅","1"],["2021","2021-06-01 00:00:00+00","2"],["2020","2020-01-01 00:00:00+00","1"],["1999","1999-12-01 00:00:00+00","1"]]}
select case when pay > 100 then 'high' else 'low' end, count(*) from emp group by case when pay > 100 then 'high' else 'low' end
--> {"columns":["case text","count bigint"],"rows":[["high","3"],["low","2"]]}
select count(*) from (select random() from emp group by 1) s
--> {"columns":["count bigint"],"rows":[["5"]]}
select count(*) from emp group by (dept, pay)
--> {"columns":["count bigint"],"rows":[["1"],["1"],["1"],["1"],["1"]]}
select count(*) from emp group by ()
--> {"columns":["count bigint"],"rows":[["5"]]}
select count(*) from emp group by '{}'::json
--> {"error":"42883"}

select dept, pay, count(*), grouping(dept), grouping(dept, pay) from emp group by rollup (dept, pay)
--> {"columns":["dept integer","pay numeric(8,2)","count bigint","grouping integer","grouping integer"],"rows":[["∅","∅","5","1","3"],["∅","∅","1","0","0"],["1","200.25","1","0","0"],["2","200.25","1","0","0"],["1","100.10","1","0","0"],["2","50.00","1","0","0"],["∅","∅","1","0","1"],["2","∅","2","0","1"],["1","∅","2","0","1"]]}
select dept, pay, count(*) from emp group by cube (dept, pay)
--> {"columns":["dept integer","pay numeric(8,2)","count bigint"],"rows":[["∅","∅","5"],["∅","∅","1"],["1","200.25","1"],["2","200.25","1"],["1","100.10","1"],["2","50.00","1"],["∅","∅","1"],["2","∅","2"],["1","∅","2"],["∅","∅","1"],["∅","100.10","1"],["∅","200.25","2"],["∅","50.00","1"]]}
select dept, pay, id, count(*) from emp group by id, rollup ((dept, pay))
--> {"columns":["dept integer","pay numeric(8,2)","id integer","count bigint"],"rows":[["1","200.25","2","1"],["2","200.25","3","1"],["2","50.00","5","1"],["∅","∅","4","1"],["1","100.10","1","1"],["∅","∅","3","1"],["∅","∅","5","1"],["∅","∅","4","1"],["∅","∅","2","1"],["∅","∅","1","1"]]}
select dept, pay, sum(dept) from emp group by grouping sets (dept, (dept), (pay), (), rollup (pay))
--> {"columns":["dept integer","pay numeric(8,2)","sum bigint"],"rows":[["∅","∅","6"],["∅","∅","6"],["∅","∅","∅"],["2","∅","4"],["1","∅","2"],["∅","∅","∅"],["2","∅","4"],["1","∅","2"],["∅","∅","∅"],["∅","100.10","1"],["∅","200.25","3"],["∅","50.00","2"],["∅","∅","∅"],["∅","100.10","1"],["∅","200.25","3"],["∅","50.00","2"]]}
select dept, count(*) from emp group by distinct rollup (dept), rollup (dept)
--> {"columns":["dept integer","count bigint"],"rows":[["∅","5"],["∅","1"],["2","2"],["1","2"]]}
select dept + 1, coalesce(dept + 1, 0), grouping(dept + 1) from emp group by rollup (1) order by 3, 1
--> {"columns":["?column? integer","coalesce integer","grouping integer"],"rows":[["2","2","0"],["3","3","0"],["∅","0","0"],["∅","0","1"]]}
select 'all' a, count(*) from emp group by rollup (a)
--> {"columns":["a text","count bigint"],"rows":[["∅","5"],["all","5"]]}
select count(*) from emp where false group by rollup (dept)
--> {"columns":["count bigint"],"rows":[["0"]]}
select dept from emp group by rollup (dept) having dept is null and grouping(dept) = 1
--> {"columns":["dept integer"],"rows":[["∅"]]}
select dept, grouping(dept) from emp group by dept
--> {"columns":["dept integer","grouping integer"],"rows":[["∅","0"],["2","0"],["1","0"]]}
select grouping(id) from emp group by dept
--> {"error":"42803"}
select name, name::text, count(*) from dept group by grouping sets ((name), (name::text))
--> {"columns":["name character varying(10)","name text","count bigint"],"rows":[["idle","∅","1"],["sales","∅","1"],["ops","∅","1"],["∅","idle","1"],["∅","sales","1"],["∅","ops","1"]]}

select count(distinct pay), sum(distinct pay), avg(distinct dept), count(distinct (dept, pay)), count(distinct tags) from emp
--> {"columns":["count bigint","sum numeric","avg numeric","count bigint","count bigint"],"rows":[["3","350.35","1.5000000000000000","5","4"]]}
select count(*) filter (where pay > 100), sum(pay) filter (where dept = 2), count(e.*), count(e) from emp e
--> {"columns":["count bigint","sum numeric","count bigint","count bigint"],"rows":[["3","250.25","5","5"]]}
select array_agg(name order by pay desc, id), array_agg(distinct dept), array_agg(distinct dept order by dept desc) from emp
--> {"columns":["array_agg text[]","array_agg integer[]","array_agg integer[]"],"rows":[["{Dee,bob,cy,ann,émile}","{1,2,NULL}","{NULL,2,1}"]]}
select string_agg(name, ', ' order by id desc), string_agg(distinct dept::text, '-'), string_agg(name, null order by id), string_agg(name, dept::text order by id) from emp
--> {"columns":["string_agg text","string_agg text","string_agg text","string_agg text"],"rows":[["émile, Dee, cy, bob, ann","1-2","annbobcyDeeémile","ann1bob2cyDee2émile"]]}
select string_agg(distinct name, ',' order by name desc), string_agg(code, '|' order by id) from dept
--> {"columns":["string_agg text","string_agg text"],"rows":[["sales,ops,idle","SA|OPS"]]}
select array_agg(distinct dept order by pay) from emp
--> {"error":"42P10"}
select string_agg(id, ',') from emp
--> {"error":"42883"}
select sum(name) from emp
--> {"error":"42883"}
select sum('1')
--> {"error":"42725"}
select lower(distinct name) from emp
--> {"error":"42809"}
select count() from emp
--> {"error":"42809"}
select bool_and(pay > 60), bool_or(pay > 60), every(id > 0), bit_and(id), bit_or(id), bit_xor(id), any_value(1) from emp
--> {"columns":["bool_and boolean","bool_or boolean","every boolean","bit_and integer","bit_or integer","bit_xor integer","any_value integer"],"rows":[["f","t","t","0","7","1","1"]]}
select stddev(pay), stddev_samp(id), stddev_pop(score), variance(id), var_samp(score), var_pop(pay) from emp
--> {"columns":["stddev numeric","stddev_samp numeric","stddev_pop double precision","variance numeric","var_samp double precision","var_pop numeric"],"rows":[["75.1222226330753165","1.5811388300841897","1.8708286933869707","2.5000000000000000","4.666666666666667","4232.5112500000000000"]]}
select stddev(pay), var_pop(pay), corr(id, id), regr_slope(id, id), regr_intercept(id, id), regr_r2(id, id), covar_samp(id, id) from emp where id = 1
--> {"columns":["stddev numeric","var_pop numeric","corr double precision","regr_slope double precision","regr_intercept double precision","regr_r2 double precision","covar_samp double precision"],"rows":[["∅","0","∅","∅","∅","∅","∅"]]}
select corr(pay, id), covar_pop(pay, id), covar_samp(pay, id), regr_count(pay, id), regr_slope(pay, id), regr_intercept(pay, id), regr_r2(pay, id), regr_avgx(pay, id), regr_avgy(pay, id), regr_sxx(pay, id), regr_syy(pay, id), regr_sxy(pay, id) from emp
--> {"columns":["corr double precision","covar_pop double precision","covar_samp double precision","regr_count bigint","regr_slope double precision","regr_intercept double precision","regr_r2 double precision","regr_avgx double precision","regr_avgy double precision","regr_sxx double precision","regr_syy double precision","regr_sxy double precision"],"rows":[["-0.42298144625467987","-40.7","-54.26666666666667","4","-18.60571428571429","188.8157142857143","0.17891330387570065","2.75","137.65","8.75","16930.045","-162.8"]]}
select sum(x), avg(x), min(x) from (values (interval '1 month 1 day'), ('25 hours'), ('-0.5 seconds'), (null)) t(x)
--> {"columns":["sum interval","avg interval","min interval"],"rows":[["1 mon 1 day 24:59:59.5","10 days 16:19:59.833333","-00:00:00.5"]]}
select sum(x), avg(x) from (values (null::interval)) t(x)
--> {"columns":["sum interval","avg interval"],"rows":[["∅","∅"]]}
select percentile_cont(0.5) within group (order by pay), percentile_cont(0.3) within group (order by id desc), percentile_cont(array[0.25, 0.5]) within group (order by id) from emp
--> {"columns":["percentile_cont double precision","percentile_cont double precision","percentile_cont double precision[]"],"rows":[["150.175","3.8","{2,3}"]]}
select percentile_disc(0.5) within group (order by pay), percentile_disc(0.4) within group (order by name), percentile_disc(0.41) within group (order by id), percentile_disc(0.4) within group (order by id desc), percentile_disc(array[0, 0.2, 0.6, 1]) within group (order by id) from emp
--> {"columns":["percentile_disc numeric","percentile_disc text","percentile_disc integer","percentile_disc integer","percentile_disc integer[]"],"rows":[["100.10","ann","3","4","{1,1,3,5}"]]}
select percentile_cont(0.25) within group (order by x) from (values (interval '1 day'), ('2 days')) t(x)
--> {"columns":["percentile_cont interval"],"rows":[["1 day 06:00:00"]]}
select percentile_cont(null::float8) within group (order by id), percentile_cont(0.5) within group (order by id) filter (where id > 3) from emp
--> {"columns":["percentile_cont double precision","percentile_cont double precision"],"rows":[["∅","4.5"]]}
select percentile_cont(1.5) within group (order by id) from emp
--> {"error":"22003"}
select mode() within group (order by dept), mode() within group (order by dept desc), mode() within group (order by pay) from emp
--> {"columns":["mode integer","mode integer","mode numeric"],"rows":[["1","2","200.25"]]}
select median(id), median(pay), median(hired), mad(id), arg_max(name, id), arg_min(name, pay), max_by(id, name), min_by(id, hired), approx_count_distinct(dept), count_if(id > 3) from emp
--! {"columns":["median double precision","median numeric","median timestamp without time zone","mad double precision","arg_max text","arg_min text","max_by integer","min_by integer","approx_count_distinct bigint","count_if bigint"],"rows":[["3","150.175","2020-10-07 12:00:00","1","émile","émile","5","5","2","2"]]}
select quantile_cont(id, 0.125), quantile_disc(name, 1), approx_quantile(id, 1), product(id), skewness(id), kurtosis(id), kurtosis_pop(id), entropy(id % 2) filter (where id < 5) from emp
--! {"columns":["quantile_cont double precision","quantile_disc text","approx_quantile double precision","product double precision","skewness double precision","kurtosis double precision","kurtosis_pop double precision","entropy double precision"],"rows":[["1.5","émile","5","120","0","-1.2","-1.3","1"]]}

-- Windows.
select id, row_number() over (order by id desc), rank() over w, dense_rank() over w, percent_rank() over w, cume_dist() over w, ntile(2) over (order by id) from emp window w as (order by pay desc)
--> {"columns":["id integer","row_number bigint","rank bigint","dense_rank bigint","percent_rank double precision","cume_dist double precision","ntile integer"],"rows":[["4","2","1","1","0","0.2","2"],["2","4","2","2","0.25","0.6","1"],["3","3","2","2","0.25","0.6","1"],["1","5","4","3","0.75","0.8","1"],["5","1","5","4","1","1","2"]]}
select id, sum(pay) over (partition by dept), sum(id) over (order by pay), avg(id) over (order by id rows 1 preceding), count(*) filter (where id > 1) over () from emp
--> {"columns":["id integer","sum numeric","sum bigint","avg numeric","count bigint"],"rows":[["1","300.35","6","1.00000000000000000000","4"],["2","300.35","11","1.5000000000000000","4"],["5","250.25","5","4.5000000000000000","4"],["3","250.25","11","2.5000000000000000","4"],["4","∅","15","3.5000000000000000","4"]]}
select id, lag(pay) over w, lead(name, 2) over w, lag(id, 1, 0.5) over w, lead(id, -1) over w, lag(id, dept) over w, first_value(name) over w, last_value(name) over w, nth_value(name, 2) over w from emp window w as (order by id)
--> {"columns":["id integer","lag numeric","lead text","lag numeric","lead integer","lag integer","first_value text","last_value text","nth_value text"],"rows":[["1","∅","cy","0.5","∅","∅","ann","ann","∅"],["2","100.10","Dee","1","1","1","ann","bob","bob"],["3","200.25","émile","2","2","1","ann","cy","bob"],["4","200.25","∅","3","3","∅","ann","Dee","bob"],["5","∅","∅","4","4","3","ann","émile","bob"]]}
select id, sum(id) over (w order by id rows between current row and unbounded following) from emp window w as (partition by dept)
--> {"columns":["id integer","sum bigint"],"rows":[["1","3"],["2","2"],["3","8"],["5","5"],["4","4"]]}
select id, array_agg(id) over (order by id rows between 1 following and 2 following), string_agg(name, '') over (order by id rows between 1 preceding and 1 following exclude current row) from emp
--> {"columns":["id integer","array_agg integer[]","string_agg text"],"rows":[["1","{2,3}","bob"],["2","{3,4}","anncy"],["3","{4,5}","bobDee"],["4","{5}","cyémile"],["5","∅","Dee"]]}
select id, sum(id) over (order by pay groups between 1 preceding and current row exclude ties), sum(id) over (order by pay range current row exclude group) from emp
--> {"columns":["id integer","sum bigint","sum bigint"],"rows":[["5","5","∅"],["1","6","∅"],["2","3","∅"],["3","4","∅"],["4","9","∅"]]}
select id, sum(id) over (order by pay range between 50.105 preceding and 100 following), count(*) over (order by id desc range 1 preceding), count(*) over (order by score range between 1 preceding and 1 following) from emp
--> {"columns":["id integer","sum bigint","count bigint","count bigint"],"rows":[["5","6","1","2"],["1","6","2","2"],["3","5","2","1"],["2","5","2","3"],["4","4","2","1"]]}
select id, count(*) over (order by hired range between interval '1 day' preceding and '1 year' following), count(*) over (order by seen range '1 hour' preceding) from emp
--> {"columns":["id integer","count bigint","count bigint"],"rows":[["5","1","1"],["1","1","1"],["2","2","1"],["3","2","2"],["4","1","1"]]}
select dept, sum(pay), sum(sum(pay)) over (order by dept), sum(pay) / sum(sum(pay)) over (), rank() over (order by count(*)) from emp group by dept
--> {"columns":["dept integer","sum numeric","sum numeric","?column? numeric","rank bigint"],"rows":[["1","300.35","300.35","0.54549582273883036687","2"],["2","250.25","550.60","0.45450417726116963313","2"],["∅","∅","550.60","∅","1"]]}
select id from emp order by row_number() over (order by id desc)
--> {"columns":["id integer"],"rows":[["5"],["4"],["3"],["2"],["1"]]}
select distinct count(*) over (partition by dept) from emp
--> {"columns":["count bigint"],"rows":[["1"],["2"]]}
select id, nullif(lag(dept) over (order by id), 1), case rank() over (order by id) when 1 then 'a' when 2 then 'b' end, sum(make_interval(days => id)) over (order by id) from emp
--> {"columns":["id integer","nullif integer","case text","sum interval"],"rows":[["1","∅","a","1 day"],["2","∅","b","3 days"],["3","∅","∅","6 days"],["4","2","∅","10 days"],["5","∅","∅","15 days"]]}
select count(*) over (partition by 1 order by 2) from dept
--> {"columns":["count bigint"],"rows":[["3"],["3"],["3"]]}
select id, row_number() over (partition by hired + 1 order by repeat(name, id), ln(id)) from emp
--> {"columns":["id integer","row_number bigint"],"rows":[["5","1"],["1","1"],["2","1"],["3","1"],["4","1"]]}
select rank() from emp
--> {"error":"42809"}
select 1 from emp where rank() over () > 1
--> {"error":"42P20"}
select sum(rank() over ()) from emp
--> {"error":"42803"}
select sum(rank() over ()) over () from emp
--> {"error":"42P20"}
select rank() over nope from emp
--> {"error":"42704"}
select count(*) over (order by id rows -1 preceding) from emp
--> {"error":"22013"}
select count(*) over (order by id rows null preceding) from emp
--> {"error":"22004"}
select count(*) over (order by id rows id preceding) from emp
--> {"error":"42P10"}
select count(*) over (order by id, dept range 1 preceding) from emp
--> {"error":"42P20"}
select ntile(0) over () from emp
--> {"error":"22014"}
select sum(id) over (), count(*) from emp
--> {"error":"42803"}
select percentile_cont(0.3) within group (order by x), percentile_cont(0.7) within group (order by x desc), percentile_cont(array[0.1, 0.9]) within group (order by x) from (values (1.5::float8), (null), (2.25)) v(x)
--> {"columns":["percentile_cont double precision","percentile_cont double precision","percentile_cont double precision[]"],"rows":[["1.725","1.725","{1.575,2.175}"]]}
select percentile_cont(1) within group (order by x), percentile_cont(0.5) within group (order by x), percentile_cont(0.5) within group (order by x) filter (where false) from (values (1.5::float8), ('inf')) v(x)
--> {"columns":["percentile_cont double precision","percentile_cont double precision","percentile_cont double precision"],"rows":[["Infinity","Infinity","∅"]]}
