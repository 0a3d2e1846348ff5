-- Constants and casts.
select 1, -1, 2147483647, 2147483648, -2147483648, 9223372036854775807, 9223372036854775808, -9223372036854775808, 1.50, .5, 5., 1e3, 1.5e-3, 0x1F, 0xFFFFFFFFFF, 1_000
--> {"columns":["?column? integer","?column? integer","?column? integer","?column? bigint","?column? integer","?column? bigint","?column? numeric","?column? bigint","?column? numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric","?column? integer","?column? bigint","?column? integer"],"rows":[["1","-1","2147483647","2147483648","-2147483648","9223372036854775807","9223372036854775808","-9223372036854775808","1.50","0.5","5","1000","0.0015","31","1099511627775","1000"]]}
select 1e100, 1e-100, 3.14159265358979323846264338327950288419716939937510, 99999999999999999999999999999999999999
--> {"columns":["?column? numeric","?column? numeric","?column? numeric","?column? numeric"],"rows":[["10000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000","0.0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001","3.14159265358979323846264338327950288419716939937510","99999999999999999999999999999999999999"]]}
select 1234567890123456789012345678901234567890
--> {"columns":["?column? numeric"],"rows":[["1234567890123456789012345678901234567890"]]}
select 'NaN'::numeric
--! {"error":"0A000"}
select 1.5::int, 2.5::int, -2.5::int, 2.5::float8::int, 3.5::real::int2, (5 / 2.0)::int, (0.35 / 0.1)::int, ' 12 '::int, true::int, 2::bool, 0::bool
--> {"columns":["int4 integer","int4 integer","?column? integer","int4 integer","int2 smallint","int4 integer","int4 integer","int4 integer","int4 integer","bool boolean","bool boolean"],"rows":[["2","3","-3","2","4","3","4","12","1","t","f"]]}
select 1.005::numeric(10,2), 1.005::float8::numeric(10,2), (201 / 200.0)::numeric(10,2), 5::numeric(4,1), 0.1::real::numeric, 1.5::numeric(50,10)::text, '1.25'::numeric(3,1), 0.5::numeric(1,1)::text
--> {"columns":["numeric numeric(10,2)","numeric numeric(10,2)","numeric numeric(10,2)","numeric numeric(4,1)","numeric numeric","text text","numeric numeric(3,1)","text text"],"rows":[["1.01","1.01","1.01","5.0","0.1","1.5000000000","1.3","0.5"]]}
select pay::int, pay::float8, pay::real, pay::numeric(6,1), pay::numeric, score::numeric, score::numeric(3,0), pay::text, (pay / 8)::text::numeric, score::text, score::real::text from emp
--> {"columns":["pay integer","pay double precision","pay real","pay numeric(6,1)","pay numeric","score numeric","score numeric(3,0)","pay text","numeric numeric","score text","score text"],"rows":[["100","100.1","100.1","100.1","100.10","0.5","1","100.10","12.5125000000000000","0.5","0.5"],["200","200.25","200.25","200.3","200.25","1.5","2","200.25","25.0312500000000000","1.5","1.5"],["200","200.25","200.25","200.3","200.25","∅","∅","200.25","25.0312500000000000","∅","∅"],["∅","∅","∅","∅","∅","-2.5","-3","∅","∅","-2.5","-2.5"],["50","50","50","50.0","50.00","2.5","3","50.00","6.2500000000000000","2.5","2.5"]]}
select x::int, x::int8, x::numeric, x::numeric(5,1), x::float8, x::real, x::int2 from (values (' 12'), ('-0'), ('1_0'), (null)) t(x)
--> {"error":"22P02"}
select x::numeric, x::numeric(30,3), x::float8 from (values ('1.2345'), ('1e3'), ('-.5')) t(x)
--> {"columns":["x numeric","x numeric(30,3)","x double precision"],"rows":[["1.2345","1.235","1.2345"],["1000","1000.000","1000"],["-0.5","-0.500","-0.5"]]}
select x::numeric from (values ('12345678901234567890')) t(x)
--> {"columns":["x numeric"],"rows":[["12345678901234567890"]]}
select x::int from (values ('1.5')) t(x)
--> {"error":"22P02"}
select x::int2 from (values ('40000')) t(x)
--> {"error":"22003"}
select x::bool from (values ('on'), ('N'), (' true ')) t(x)
--> {"columns":["x boolean"],"rows":[["t"],["f"],["t"]]}
select 1e15::float8::text, 1e14::float8::text, 100::float8::text, 1e-5::float8::text, 'nan'::float8::text, '-inf'::real::text, 1234567::real::text, (-0.0::float8)::text
--> {"columns":["text text","text text","text text","text text","text text","text text","text text","text text"],"rows":[["1e+15","100000000000000","100","1e-05","NaN","-Infinity","1.234567e+06","-0"]]}
select 40000::int2
--> {"error":"22003"}
select 1e10::int
--> {"error":"22003"}
select 'inf'::float8::int
--> {"error":"22003"}
select 1234.5::numeric(4,2)
--> {"error":"22003"}
select pay::numeric(4,2) from emp
--> {"error":"22003"}
select 1e300::float8::real
--> {"error":"22003"}
select true::int8
--> {"error":"42846"}
select 1::date
--> {"error":"42846"}
select int4(1.5), float8(1), text(1), date('2024-01-02')
--> {"columns":["int4 integer","float8 double precision","text text","date date"],"rows":[["2","1","1","2024-01-02"]]}

-- Operators.
select i + i, i + j, i + k, i * 2, j - 1.5, j * 1.5::real, 1.5::real + 1.5::real, 1.5::real + 1.5, j / 3, j % 3, k / -2, k % -1, -i, +j, @j, mod(j, 4) from n
--> {"columns":["?column? smallint","?column? integer","?column? bigint","?column? integer","?column? numeric","?column? double precision","?column? real","?column? double precision","?column? integer","?column? integer","?column? bigint","?column? bigint","?column? smallint","?column? integer","?column? integer","mod integer"],"rows":[["2","11","101","2","8.5","15","3","3","3","1","-50","0","-1","10","10","2"],["4","22","9007199254740995","4","18.5","30","3","3","6","2","-4503599627370496","0","-2","20","20","0"],["4","-5","-5","4","-8.5","-10.5","3","3","-2","-1","3","0","-2","-7","7","-3"],["∅","∅","∅","∅","∅","∅","3","3","∅","∅","∅","∅","∅","∅","∅","∅"]]}
select 32767::int2 + 1, 1 + '2', '2' * 1.5, null + 1, 7 / 2, -7 / 2, 7 / 2.0, 7.5 % 2, -7.5 % 2, (-2147483648) % -1, div(7, 2), div(-7.5, 0.2), 10 / 4.0 % 1
--> {"columns":["?column? integer","?column? integer","?column? numeric","?column? integer","?column? integer","?column? integer","?column? numeric","?column? numeric","?column? numeric","?column? integer","div numeric","div numeric","?column? numeric"],"rows":[["32768","3","3.0","∅","3","-3","3.5000000000000000","1.5","-1.5","0","3","-37","0.5000000000000000"]]}
select 32767::int2 + 1::int2
--> {"error":"22003"}
select 9223372036854775807 + 1
--> {"error":"22003"}
select -(-2147483648)
--> {"columns":["?column? bigint"],"rows":[["2147483648"]]}
select (-2147483648) / -1
--> {"error":"22003"}
select abs(-2147483648)
--> {"error":"22003"}
select 1 / 0
--> {"error":"22012"}
select 1.5 / 0
--> {"error":"22012"}
select 1.5 % 0
--> {"error":"22012"}
select div(1, 0)
--> {"error":"22012"}
select 1::float8 / 0
--> {"error":"22012"}
select '1' + '2'
--> {"error":"42725"}
select 1 + true
--> {"error":"42883"}
select 1 + 'a'
--> {"error":"22P02"}
select 1.5::float8 % 2
--> {"error":"42883"}
select case when id > 100 then 1 / (id - id) else 0 end from dept
--> {"columns":["case integer"],"rows":[["0"],["0"],["0"]]}
select coalesce(id, 1 / (id - id)), coalesce(id + 1, 1 / (id - id)), coalesce(null, budget, id * 2) from dept
--> {"columns":["coalesce integer","coalesce integer","coalesce numeric"],"rows":[["1","2","1000.50"],["2","3","250.00"],["3","4","6"]]}
select 5 & 3, 5 | 3, 5 # 3, ~5, 1 << 31, 1 << 33, -8 >> 1, -1 << 2, 1::int2 << 15, -4::int2 >> 1, 1::int8 << 63, 1::int8 >> 64, gcd(12, -18), lcm(4, 6), gcd(4::int8, 6), lcm(4::int8, 6), factorial(20)
--> {"columns":["?column? integer","?column? integer","?column? integer","?column? integer","?column? integer","?column? integer","?column? integer","?column? integer","?column? smallint","?column? smallint","?column? bigint","?column? bigint","gcd integer","lcm integer","gcd bigint","lcm bigint","factorial numeric"],"rows":[["1","7","6","-6","-2147483648","2","-4","-4","-32768","-2","-9223372036854775808","1","6","12","2","12","2432902008176640000"]]}

-- NUMERIC is exact. See also numeric.sql.
select 0.1 + 0.2, 1.10 * 2.20, 99999999.99::numeric(10,2) * 99999999.99::numeric(10,2), 9223372036854775807 * 1.5, 0.000000001 * 0.000000001 * 0.000000001 * 0.000000001 * 0.000000001
--> {"columns":["?column? numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric"],"rows":[["0.3","2.4200","9999999998000000.0001","13835058055282163710.5","0.000000000000000000000000000000000000000000001"]]}
select pay * pay * pay, pay * (1 - 0.05), bonus * bonus + pay, pay - bonus, pay * 1000000000000 from emp
--> {"columns":["?column? numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric"],"rows":[["1003003.001000","95.0950","102.35","98.60","100100000000000.00"],["8030037.515625","190.2375","∅","∅","200250000000000.00"],["8030037.515625","190.2375","200.265625","200.125","200250000000000.00"],["∅","∅","∅","∅","∅"],["125000.000000","47.5000","59.00","53.00","50000000000000.00"]]}
select x * y, x * (1 + y) from (values (9999999999999.99::numeric(15,2), 9999.999999::numeric(10,6))) t(x, y)
--> {"columns":["?column? numeric","?column? numeric"],"rows":[["99999999989999900.00000001","100009999989999899.99000001"]]}
select 0.3 / 0.1 = 3, floor(0.3 / 0.1), ceil(0.7 / 0.1), trunc(0.29 / 0.01), 0.3 / 0.1 in (3, 4), 0.3 / 0.1 between 3 and 3, nullif(0.3 / 0.1, 3)
--> {"columns":["?column? boolean","floor numeric","ceil numeric","trunc numeric","?column? boolean","?column? boolean","nullif numeric"],"rows":[["t","3","7","29","t","t","∅"]]}
select round((201 / 200.0 - 1) * 100, 0), 301 / 300.0 - 1, 1 - 299 / 300.0, 1 / 3.0 / 7, 2 * (1 / 3.0), 201 / 200.0 - 1 / 1.0
--> {"columns":["round numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric","?column? numeric"],"rows":[["1","0.0033333333333333","0.00333333333333333333","0.04761904761904761905","0.66666666666666666666","0.00500000000000000000"]]}
select round(q - 1, 2), q - 1 from (select 201 / 200.0 q) t
--> {"columns":["round numeric","?column? numeric"],"rows":[["0.01","0.0050000000000000"]]}
select round(avg(x), 2), round(sum(x) / count(*), 2), avg(x)::numeric(5,2), trunc(avg(x), 3) from (values (1.00), (1.01)) t(x)
--> {"columns":["round numeric","round numeric","avg numeric(5,2)","trunc numeric"],"rows":[["1.01","1.01","1.01","1.005"]]}
select coalesce(null, 1, 2.50), greatest(1, 2.555, 1e20), least(0.001, 99999999999999999999999999999999999), case when false then 1 / 3.0 else 2 end, greatest(null, 1), least(null, null)
--> {"columns":["coalesce numeric","greatest numeric","least numeric","case numeric","greatest integer","least text"],"rows":[["1","100000000000000000000","0.001","2","1","∅"]]}
select 0.1::real = 0.1, 0.1::float8 = 0.1, 16777217::real = 16777217, 1 = 1.0, 9007199254740993 = 9007199254740993.0, 9007199254740993 > 9007199254740992.5, 0.1::real in (0.1, 0.2), 0.1::real in (0.1), 'nan'::float8 > 'inf'
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["f","t","f","t","t","t","t","f","t"]]}
select 99999999999999999999999999999999999999 * 10
--> {"columns":["?column? numeric"],"rows":[["999999999999999999999999999999999999990"]]}

-- Functions.
select round(2.5), round(-2.5), round(2.5::float8), round(7), round(1.005, 2), round(1234, -2), round(99.5, -2), round(1.5, 3), round(9.99, 1), round(1 / 3.0, 30), round(1250 / 1.0, -2), round(1.5, null)
--> {"columns":["round numeric","round numeric","round double precision","round double precision","round numeric","round numeric","round numeric","round numeric","round numeric","round numeric","round numeric","round numeric"],"rows":[["3","-3","2","7","1.01","1200","100","1.500","10.0","0.333333333333333333330000000000","1300","∅"]]}
select trunc(1.789), trunc(-1.789, 1), trunc(1789, -2), trunc(1.9::float8), floor(-1.5), ceil(-1.5), ceiling(9.1), floor(1), ceil(1.5::real), ceiling(1.5::float8), floor(1.5::float8), sign(-2.5), sign(2), abs(-1.5), abs(-1::real), abs(-1::int2)
--> {"columns":["trunc numeric","trunc numeric","trunc numeric","trunc double precision","floor numeric","ceil numeric","ceiling numeric","floor double precision","ceil double precision","ceiling double precision","floor double precision","sign numeric","sign double precision","abs numeric","abs real","abs smallint"],"rows":[["1","-1.7","1700","1","-2","-1","10","1","2","2","1","-1","1","1.5","1","1"]]}
select round(pay, id - 3), trunc(pay / 7, id - 2) from emp
--> {"columns":["round numeric","trunc numeric"],"rows":[["100","10"],["200","28"],["200","28.6"],["∅","∅"],["50.00","7.142"]]}
select round(1.5::float8, 1)
--> {"error":"42883"}
select sqrt(2), sqrt(2.0), |/ 9, ||/ 27, cbrt(8), ln(2), ln(2.0), log(100), log(100.0), log10(1000), log10(0.1), log(2, 8), exp(1), exp(1.0), 2 ^ 10, 2.0 ^ 0.5, power(1.1, 2), power(2, -1), pow(2.0, 100), pow(2, 3), 2.0 ^ 2, pi()
--> {"columns":["sqrt double precision","sqrt numeric","?column? double precision","?column? double precision","cbrt double precision","ln double precision","ln numeric","log double precision","log numeric","log10 double precision","log10 numeric","log numeric","exp double precision","exp numeric","?column? double precision","?column? numeric","power numeric","power double precision","pow numeric","pow double precision","?column? numeric","pi double precision"],"rows":[["1.4142135623730951","1.414213562373095","3","3.0000000000000004","2","0.6931471805599453","0.6931471805599453","2","2.0000000000000000","3","-1.0000000000000000","3.0000000000000000","2.718281828459045","2.7182818284590452","1024","1.4142135623730950","1.2100000000000000","0.5","1267650600228229401496703205376.0","8","4.0000000000000000","3.141592653589793"]]}
select sin(1), cos(1), tan(1), cot(1), cot(0), asin(0.5), acos(0.5), atan(1), atan2(1, 2), sinh(1), cosh(1), tanh(1), asinh(1), acosh(2), atanh(0.5), degrees(1), radians(90)
--> {"columns":["sin double precision","cos double precision","tan double precision","cot double precision","cot double precision","asin double precision","acos double precision","atan double precision","atan2 double precision","sinh double precision","cosh double precision","tanh double precision","asinh double precision","acosh double precision","atanh double precision","degrees double precision","radians double precision"],"rows":[["0.8414709848078965","0.5403023058681398","1.5574077246549023","0.6420926159343306","Infinity","0.5235987755982989","1.0471975511965979","0.7853981633974483","0.4636476090008061","1.1752011936438014","1.5430806348152437","0.7615941559557649","0.881373587019543","1.3169578969248166","0.5493061443340548","57.29577951308232","1.5707963267948966"]]}
select sqrt(-1)
--> {"error":"2201F"}
select ln(0)
--> {"error":"2201E"}
select log(-1.0)
--> {"error":"2201E"}
select log(1, 2)
--> {"error":"22012"}
select exp(1000)
--> {"error":"22003"}
select 0 ^ -1
--> {"error":"2201F"}
select (-8) ^ 0.5
--> {"error":"2201F"}
select 10 ^ 400
--> {"error":"22003"}
select asin(2)
--> {"error":"22003"}
select acosh(0)
--> {"error":"22003"}
select atanh(2)
--> {"error":"22003"}
select width_bucket(35, 0, 100, 10), width_bucket(0.3, 0, 1, 10), width_bucket(-1, 0, 1.0, 2), width_bucket(1, 0, 1.0, 2), width_bucket(3, 10, 0, 5), width_bucket(3::float8, 10, 0, 5), width_bucket(null::float8, 0, 1, 1), width_bucket(5, array[1, 5, 9])
--> {"columns":["width_bucket integer","width_bucket integer","width_bucket integer","width_bucket integer","width_bucket integer","width_bucket integer","width_bucket integer","width_bucket integer"],"rows":[["4","4","0","3","4","4","∅","2"]]}
select width_bucket(1, 0, 0, 1)
--> {"error":"2201G"}
select width_bucket(1.0, 0, 1, 0)
--> {"error":"2201G"}
select random() between 0 and 1, random(3, 3), random(1, 2::bigint) in (1, 2), length(gen_random_uuid()::text), uuidv4() <> uuidv4(), uuidv7() is null, pg_sleep(0)
--> {"columns":["?column? boolean","random integer","?column? boolean","length integer","?column? boolean","?column? boolean","pg_sleep text"],"rows":[["t","3","t","36","t","f",""]]}
select isnan('nan'), log2(8)
--! {"columns":["isnan boolean","log2 double precision"],"rows":[["t","3"]]}

-- A volatile argument is evaluated once.
select count(*) from generate_series(1, 200) where nullif(random(0, 1), 1) = 1 or case random(0, 1) when 0 then 0 when 1 then 1 end is null or random(0, 1) <> all (array(select 0 union select 1)) or random(0, 1) not in (0, 1)
--> {"columns":["count bigint"],"rows":[["0"]]}

-- Predicates.
select 1 in (1, null), 2 in (1, null), 2 not in (1, null), 1 in (1.0, '2'), 'a' in ('a'), null in (1), 1 is distinct from null, null is not distinct from null, 1.0 is distinct from 1, '{}'::json is distinct from null
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","∅","∅","t","t","∅","t","t","f","t"]]}
select 1 in (true)
--> {"error":"42883"}
select 1 = true
--> {"error":"42883"}
select '1'::text = 1
--> {"error":"42883"}
select 2 between 1 and 3, 2 not between 1 and 3, 2 between symmetric 3 and 1, 2 not between symmetric 3 and null, '2' between 1 and 2.5, (1, 2) between (1, 1) and (1, 3)
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","f","t","∅","t","t"]]}
select true and null, false and null, true or null, not null, null is true, null is not false, null::bool is unknown, 't' is not unknown, true > false
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["∅","f","t","∅","f","t","t","t","t"]]}
select 1 and true
--> {"error":"42804"}
select (1, null) = (1, 2), (1, null) = (2, 2), (1, null) <> (2, 2), (1, 2) < (1, 3), (1, null) < (2, 0), (1, null) <= (1, 0), (null, 1) > (1, 2), (1, 2) >= (1, 2), (1, 2) in ((1, 2), (3, 4)), (1, null) in ((1, 2)), (1, null) is not distinct from (1, null), (1, null) is null, (1, null) is not null, (null, null) is null, (row(1, 2)).f2
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","f2 integer"],"rows":[["∅","f","t","t","t","∅","∅","t","t","∅","t","f","f","t","2"]]}
select (1, 2) = (1, 2, 3)
--> {"error":"42601"}
select (1, 2)
--! {"error":"0A000"}
select case id when 1 then 'a' when 2.0 then 'b' end, case when id > 1 then id else 0.5 end, case (select 1) when 1 then (select 2) when 2 then 3 end, nullif(id, 2), nullif(id, 2.0), nullif(id::int2, 2::int8), nullif(name, 'ops'), nullif(code, 'SA'), nullif('a', name) from dept
--> {"columns":["case text","case numeric","case integer","nullif integer","nullif numeric","nullif smallint","nullif text","nullif character(4)","nullif text"],"rows":[["a","0.5","2","1","1","1","sales","∅","a"],["b","2","2","∅","∅","∅","∅","OPS ","a"],["∅","3","2","3","3","3","idle","∅","a"]]}
select case when true then 1 else 'a' end
--> {"error":"22P02"}
select case when true then 1 else 'a'::text end
--> {"error":"42804"}
select coalesce(1, true)
--> {"error":"42804"}
select num_nulls(1, null, 'a'), num_nonnulls(1, null), pg_typeof(1.5), pg_typeof(1 + 1::int8), pg_typeof('a'), pg_typeof(array['a'::varchar(2)])
--> {"columns":["num_nulls integer","num_nonnulls integer","pg_typeof regtype","pg_typeof regtype","pg_typeof regtype","pg_typeof regtype"],"rows":[["1","1","numeric","bigint","unknown","character varying[]"]]}

-- A float that does not fit is an error; an infinity that was given is not.
select x * 10 from (values (1e308::float8)) v(x)
--> {"error":"22003"}
select x + x from (values (1e308::float8)) v(x)
--> {"error":"22003"}
select -x - x from (values (1e308::float8)) v(x)
--> {"error":"22003"}
select x / 1e-10 from (values (1e308::float8)) v(x)
--> {"error":"22003"}
select x * x from (values (1e-300::float8)) v(x)
--> {"error":"22003"}
select x / 1e300 from (values (1e-300::float8)) v(x)
--> {"error":"22003"}
select x * x from (values (1e30::real)) v(x)
--> {"error":"22003"}
select x * x from (values (1e-30::real)) v(x)
--> {"error":"22003"}
select x::real from (values (1e-300::float8)) v(x)
--> {"error":"22003"}
select x * 2, x - x, 1 / x, x + null, x::real + 1::real from (values ('infinity'::float8), ('nan'), (null)) v(x)
--> {"columns":["?column? double precision","?column? double precision","?column? double precision","?column? double precision","?column? real"],"rows":[["Infinity","NaN","0","∅","Infinity"],["NaN","NaN","NaN","∅","NaN"],["∅","∅","∅","∅","∅"]]}
select x / 0 from (values ('nan'::float8)) v(x)
--> {"columns":["?column? double precision"],"rows":[["NaN"]]}
select power(x, 2) from (values (1e-300::float8)) v(x)
--> {"error":"22003"}
select degrees(x) from (values (1e308::float8)) v(x)
--> {"error":"22003"}
select sum(x) from (values (1e308::float8), (1e308)) v(x)
--> {"error":"22003"}
select avg(x) from (values (1e308::float8), (1e308)) v(x)
--> {"error":"22003"}
select sum(x) from (values (3e38::real), (3e38)) v(x)
--> {"error":"22003"}
select sum(x) over (order by n) from (values (1, 1e308::float8), (2, 1e308)) v(n, x)
--> {"error":"22003"}
select sum(x), avg(x), sum(x) filter (where x < 2), sum(x) filter (where false) from (values (1::float8), ('infinity'), (null)) v(x)
--> {"columns":["sum double precision","avg double precision","sum double precision","sum double precision"],"rows":[["Infinity","Infinity","1","∅"]]}
select sum(nullif(n % 3, 0)::float8 * nullif(n % 7, 0)::float8), count(n::float8 / nullif(n % 5, 0)) from generate_series(1, 5000) n
--> {"columns":["sum double precision","count bigint"],"rows":[["14999","4000"]]}
select 7 % ln(2.0)
--> {"columns":["?column? numeric"],"rows":[["0.0685281944005470"]]}
select x / 60 % 60, x / -8 % 0.5, -x / 3 % 2 from (values (1700000000.25::numeric(12,2))) v(x)
--> {"columns":["?column? numeric","?column? numeric","?column? numeric"],"rows":[["13.337500000000","-0.03125000","-0.75000000"]]}
select ln(2.0) % 0.5
--> {"columns":["?column? numeric"],"rows":[["0.1931471805599453"]]}
select width_bucket(2, array[3, 1])
--! {"error":"0A000"}
select regr_intercept(x, x), regr_intercept(2 * x + 1, nullif(x, 0)), regr_intercept(x, 1) from (values (0::float8), (0.5), (19.75), (1024), (null)) v(x)
--> {"columns":["regr_intercept double precision","regr_intercept double precision","regr_intercept double precision"],"rows":[["0","1","∅"]]}
select sum(x / 2), avg(x / 4), round(sum(x / 3), 2), sum(x / 2) filter (where x > 9), sum(distinct x / 2) from (values (1.01), (2.02), (2.02), (null)) v(x)
--> {"columns":["sum numeric","avg numeric","round numeric","sum numeric","sum numeric"],"rows":[["2.52500000000000000000","0.42083333333333333333","1.68","∅","1.51500000000000000000"]]}

-- Moments of floats have PostgreSQL's digits, however much the values have in common.
select (var_samp(x) = 2.5), var_pop(x)::text, stddev(x)::text, stddev_pop(x::real)::text from (select 1e8::float8 + g from generate_series(1, 5) g) v(x)
--> {"columns":["?column? boolean","var_pop text","stddev text","stddev_pop text"],"rows":[["t","2","1.5811388300841898","3.2"]]}
select variance(x order by x)::text, variance(x order by x desc)::text, variance(distinct floor(x))::text from (select 1e9::float8 + g / 7::float8 from generate_series(1, 20) g) v(x)
--> {"columns":["variance text","variance text","variance text"],"rows":[["0.7142856282399214","0.7142856282399214","1"]]}
select corr(y, x)::text, regr_r2(y, x)::text, regr_slope(y, x)::text, regr_intercept(y, x)::text, covar_pop(y, x)::text, covar_samp(y, x)::text, regr_sxx(y, x)::text, regr_syy(y, x)::text, regr_sxy(y, x)::text, regr_avgx(y, x)::text, regr_avgy(y, x)::text from (select 1.7e9::float8 + g * 0.1::float8, nullif(g * g % 17, 4) / 3::float8 from generate_series(1, 50) g) v(x, y)
--> {"columns":["corr text","regr_r2 text","regr_slope text","regr_intercept text","covar_pop text","covar_samp text","regr_sxx text","regr_syy text","regr_sxy text","regr_avgx text","regr_avgy text"],"rows":[["4.7313343942965406e-08","2.2385525150653417e-15","6.3264785972831e-08","-104.641045406047","1.2944840211869357e-07","1.3245883007494227e-07","90.0300159976601","160.96969696969694","5.695729693222518e-06","1700000002.55","2.9090909090909087"]]}
select g, var_samp(1e8::float8 + g) over (order by g rows 2 preceding), corr(g, g * g) over (order by g rows between 3 following and 4 following), var_pop(g::float8) over () from generate_series(1, 5) g
--> {"columns":["g integer","var_samp double precision","corr double precision","var_pop double precision"],"rows":[["1","∅","1","2"],["2","0.5","∅","2"],["3","1","∅","2"],["4","1","∅","2"],["5","1","∅","2"]]}
select var_pop(x) from (values (1e200::float8), (-1e200)) v(x)
--> {"error":"22003"}
select regr_sxy(x, 1) from (values (1e308::float8), (1e308)) v(x)
--> {"error":"22003"}
select var_pop(x), regr_sxx(1, x), regr_syy(1, x), regr_avgx(1, x), corr(x, x) from (values ('inf'::float8), (1)) v(x)
--> {"columns":["var_pop double precision","regr_sxx double precision","regr_syy double precision","regr_avgx double precision","corr double precision"],"rows":[["NaN","NaN","0","Infinity","NaN"]]}
select atan2(0::float8, -id), atan2('-0'::float8, -id), 0::float8 * id, '-0'::float8 * id, '-0'::real * id::real, 0::real * id::real from emp where id = 1
--> {"columns":["atan2 double precision","atan2 double precision","?column? double precision","?column? double precision","?column? real","?column? real"],"rows":[["3.141592653589793","-3.141592653589793","0","-0","-0","0"]]}
