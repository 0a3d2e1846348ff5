-- The functions that work on the engine's vectors, at the edges of their fast paths.

-- Casts from text.
select x::int2, x::int4, x::int8, x::float4, x::float8, x::numeric, x::numeric(6,1) from (values ('1'), ('-0'), (' +12 '), ('007'), ('-32768'), (null)) t(x)
--> {"columns":["x smallint","x integer","x bigint","x real","x double precision","x numeric","x numeric(6,1)"],"rows":[["1","1","1","1","1","1","1.0"],["0","0","0","-0","-0","0","0.0"],["12","12","12","12","12","12","12.0"],["7","7","7","7","7","7","7.0"],["-32768","-32768","-32768","-32768","-32768","-32768","-32768.0"],["∅","∅","∅","∅","∅","∅","∅"]]}
select x::numeric, x::numeric = 0, x::numeric < 0.1, x::numeric(5,2), x::numeric(50,1), x::float8, x::float4 from (values ('0.00'), ('-0.00'), ('-00.050'), ('1.'), ('.5'), ('999.994'), ('1e2'), ('-12.500')) t(x)
--> {"columns":["x numeric","?column? boolean","?column? boolean","x numeric(5,2)","x numeric(50,1)","x double precision","x real"],"rows":[["0.00","t","t","0.00","0.0","0","0"],["0.00","t","t","0.00","0.0","-0","-0"],["-0.050","f","t","-0.05","-0.1","-0.05","-0.05"],["1","f","f","1.00","1.0","1","1"],["0.5","f","f","0.50","0.5","0.5","0.5"],["999.994","f","f","999.99","1000.0","999.994","999.994"],["100","f","f","100.00","100.0","100","100"],["-12.500","f","t","-12.50","-12.5","-12.5","-12.5"]]}
select x::numeric from (values ('1234567890123456789012345678.10'), ('-1234567890123456789012345678.10'), ('-3'), ('0x10'), ('1_000')) t(x) order by 1
--> {"columns":["x numeric"],"rows":[["-1234567890123456789012345678.10"],["-3"],["16"],["1000"],["1234567890123456789012345678.10"]]}
select x::numeric(5,2) from (values ('999.995')) t(x)
--> {"error":"22003"}
select x::numeric from (values ('1.2.3')) t(x)
--> {"error":"22P02"}
select x::numeric from (values ('a1')) t(x)
--> {"error":"22P02"}
select x::int2 from (values ('32768')) t(x)
--> {"error":"22003"}
select x::int4 from (values ('1.0')) t(x)
--> {"error":"22P02"}
select x::int8 from (values ('9223372036854775807'), ('-9223372036854775808'), ('0b11')) t(x)
--> {"columns":["x bigint"],"rows":[["9223372036854775807"],["-9223372036854775808"],["3"]]}
select x::float4, x::float8, x::float4::text, x::float8::text from (values ('NaN'), ('-inf'), ('1e-40'), ('16777217'), ('0.1'), ('-0')) t(x)
--> {"columns":["x real","x double precision","x text","x text"],"rows":[["NaN","NaN","NaN","NaN"],["-Infinity","-Infinity","-Infinity","-Infinity"],["1e-40","1e-40","1e-40","1e-40"],["1.6777216e+07","16777217","1.6777216e+07","16777217"],["0.1","0.1","0.1","0.1"],["-0","-0","-0","-0"]]}
select x::float4 from (values ('1e39')) t(x)
--> {"error":"22003"}
select x::bool from (values ('t'), (' NO '), ('on'), ('0')) t(x)
--> {"columns":["x boolean"],"rows":[["t"],["f"],["t"],["f"]]}
select x::bool from (values ('o')) t(x)
--> {"error":"22P02"}
select x::date, x::timestamp, x::timestamptz, x::timestamp::text, x::timestamptz::text from (values ('2024-02-29 23:59:59.5+02'), ('infinity'), ('-infinity'), ('0001-12-31 BC'), ('12345-01-02 03:04'), ('4714-11-24 BC')) t(x)
--> {"columns":["x date","x timestamp without time zone","x timestamp with time zone","x text","x text"],"rows":[["2024-02-29","2024-02-29 23:59:59.5","2024-02-29 21:59:59.5+00","2024-02-29 23:59:59.5","2024-02-29 21:59:59.5+00"],["infinity","infinity","infinity","infinity","infinity"],["-infinity","-infinity","-infinity","-infinity","-infinity"],["0001-12-31 BC","0001-12-31 00:00:00 BC","0001-12-31 00:00:00+00 BC","0001-12-31 00:00:00 BC","0001-12-31 00:00:00+00 BC"],["12345-01-02","12345-01-02 03:04:00","12345-01-02 03:04:00+00","12345-01-02 03:04:00","12345-01-02 03:04:00+00"],["4714-11-24 BC","4714-11-24 00:00:00 BC","4714-11-24 00:00:00+00 BC","4714-11-24 00:00:00 BC","4714-11-24 00:00:00+00 BC"]]}
select x::date from (values ('2023-02-29')) t(x)
--> {"error":"22008"}
select x::time, x::interval, x::interval::text from (values ('24:00:00'), ('01:02:03.456')) t(x)
--> {"columns":["x time without time zone","x interval","x text"],"rows":[["24:00:00","24:00:00","24:00:00"],["01:02:03.456","01:02:03.456","01:02:03.456"]]}
select x::interval from (values ('-1 year 2 days -03:00:00.5')) t(x)
--> {"columns":["x interval"],"rows":[["-1 years +2 days -03:00:00.5"]]}
select x::uuid, x::bytea from (values ('{A0EEBC99-9C0B4EF8-BB6D6BB9-BD380A11}'), ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11')) t(x)
--> {"columns":["x uuid","x bytea"],"rows":[["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","\\x7b41304545424339392d39433042344546382d42423644364242392d42443338304131317d"],["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","\\x61306565626339392d396330622d346566382d626236642d366262396264333830613131"]]}
select x::bytea, substr(x::bytea, 0, 2), substr(x::bytea, 2), substr(x::bytea, 2147483647, 2147483647), substr(x::bytea, -5), encode(x::bytea, 'HEX') from (values ('\xff00fe0102030405060708090a0b0c0d'), ('')) t(x)
--> {"columns":["x bytea","substr bytea","substr bytea","substr bytea","substr bytea","encode text"],"rows":[["\\xff00fe0102030405060708090a0b0c0d","\\xff","\\x00fe0102030405060708090a0b0c0d","\\x","\\xff00fe0102030405060708090a0b0c0d","ff00fe0102030405060708090a0b0c0d"],["\\x","\\x","\\x","\\x","\\x",""]]}
select substr(x, 1, -1) from (values ('ab'::bytea)) t(x)
--> {"error":"22011"}

-- Seconds since 1970.
select extract(epoch from x), extract(epoch from x::timestamptz), extract(epoch from x) * 1000, extract(epoch from x)::int8 from (values (timestamp '1969-12-31 23:59:59.999999'), ('4714-11-24 BC'), ('294246-12-31 23:59:59'), ('2024-01-01'), (null)) t(x)
--> {"columns":["extract numeric","extract numeric","?column? numeric","extract bigint"],"rows":[["-0.000001","-0.000001","-0.001000","0"],["-210866803200.000000","-210866803200.000000","-210866803200000.000000","-210866803200"],["9223371244799.000000","9223371244799.000000","9223371244799000.000000","9223371244799"],["1704067200.000000","1704067200.000000","1704067200000.000000","1704067200"],["∅","∅","∅","∅"]]}
select extract(epoch from x), extract(epoch from -x) from (values (interval '178000000 years 11 mons 2000000000 days 01:00'), ('-1 mons 1 days -00:00:00.000001'), ('1 day -25:00'), ('0'), (null)) t(x)
--> {"columns":["extract numeric","extract numeric"],"rows":[["5790052828515600.000000","-5790052828515600.000000"],["-2505600.000001","2505600.000001"],["-3600.000000","3600.000000"],["0.000000","0.000000"],["∅","∅"]]}

-- Formats.
select to_char(x, 'YYYY-MM-DD HH24:MI:SS.MS US FF1'), to_char(x, 'Y,YYY YYY Y IYYY-IW-ID IDDD DDD J CC Q W WW D SSSS'), to_char(x, 'Month|MON|day|Dy|RM|FMMonth|FMDDth|HH12 a.m. BC'), to_char(x, '') from (values (timestamp '2024-12-30 00:05:09.001002'), ('0001-01-01 12:00 BC'), ('0099-05-03'), ('12345-09-11 23:59'), ('1969-12-31 23:59:59.9'), ('infinity'), ('-infinity'), (null)) t(x)
--> {"columns":["to_char text","to_char text","to_char text","to_char text"],"rows":[["2024-12-30 00:05:09.001 001002 0","2,024 024 4 2025-01-1 001 365 2460675 21 4 5 53 2 309","December |DEC|monday   |Mon|XII |December|30th|12 a.m. AD","∅"],["0001-01-01 12:00:00.000 000000 0","0,001 001 1 0002-52-6 363 001 1721060 -01 1 1 01 7 43200","January  |JAN|saturday |Sat|I   |January|1st|12 p.m. BC","∅"],["0099-05-03 00:00:00.000 000000 0","0,099 099 9 0099-18-7 126 123 1757342 01 2 1 18 1 0","May      |MAY|sunday   |Sun|V   |May|3rd|12 a.m. AD","∅"],["12345-09-11 23:59:00.000 000000 0","12,345 345 5 12345-37-2 254 254 6230232 124 3 2 37 3 86340","September|SEP|tuesday  |Tue|IX  |September|11th|11 p.m. AD","∅"],["1969-12-31 23:59:59.900 900000 9","1,969 969 9 1970-01-3 003 365 2440587 20 4 5 53 4 86399","December |DEC|wednesday|Wed|XII |December|31st|11 p.m. AD","∅"],["∅","∅","∅","∅"],["∅","∅","∅","∅"],["∅","∅","∅","∅"]]}
select to_char(timestamp '2024-03-04 05:06:07', f), to_char(interval '-1 year -2 mons -3 days -04:05:06.7', f) from (values ('YYYY'), ('YYYY'), ('FMMM/DD "at" HH24:MI'), (''), (null), ('SS.MS')) t(f)
--> {"columns":["to_char text","to_char text"],"rows":[["2024","-0001"],["2024","-0001"],["3/04 at 05:06","-2/-3 at -04:-05"],["∅","∅"],["∅","∅"],["07.000","-06.-700"]]}
select to_char(x, 'Day') from (values (interval '1 day')) t(x)
--> {"error":"22007"}
select to_date(x, 'YYYY-MM-DD'), to_timestamp(x, 'YYYY-MM-DD') from (values ('2024-02-29'), ('0000-01-01'), ('2024-00-00'), ('2024/02/03'), ('2024-2-003'), ('-024-01-02'), ('12345-1-02'), ('2024-01- 2'), ('9999-12-31'), (''), (null)) t(x)
--> {"columns":["to_date date","to_timestamp timestamp with time zone"],"rows":[["2024-02-29","2024-02-29 00:00:00+00"],["0001-01-01 BC","0001-01-01 00:00:00+00 BC"],["2024-01-01","2024-01-01 00:00:00+00"],["2024-02-03","2024-02-03 00:00:00+00"],["2024-02-03","2024-02-03 00:00:00+00"],["0024-01-02 BC","0024-01-02 00:00:00+00 BC"],["12345-01-02","12345-01-02 00:00:00+00"],["2024-01-02","2024-01-02 00:00:00+00"],["9999-12-31","9999-12-31 00:00:00+00"],["0001-01-01 BC","0001-01-01 00:00:00+00 BC"],["∅","∅"]]}
select to_date(x, 'YYYY-MM-DD') from (values ('2023-02-29')) t(x)
--> {"error":"22008"}
select to_date(x, 'YYYY-MM-DD') from (values ('2023-13-01')) t(x)
--> {"error":"22008"}
select to_date(x, 'YYYY-MM-DD') from (values ('2023-01-xx')) t(x)
--> {"error":"22007"}
select to_timestamp(x, 'YYYYMMDD"T"HH24MISS'), to_date(left(x, 6), 'YYYYMM') from (values ('20240229T235959'), ('00010101T000000')) t(x)
--> {"columns":["to_timestamp timestamp with time zone","to_date date"],"rows":[["2024-02-29 23:59:59+00","2024-02-01"],["0001-01-01 00:00:00+00","0001-01-01"]]}
select to_timestamp(x, 'DD.MM.YYYY HH24:MI') from (values ('01.02.2024 24:00')) t(x)
--> {"error":"22008"}
select to_timestamp(x, f) from (values ('2024-01-02 03 +05', 'YYYY-MM-DD HH24 TZH'), ('2024-01-02 03', 'YYYY-MM-DD HH24'), ('3 feb 24 EST', 'DD Mon YY TZ'), ('2024 7', 'IYYY IW')) t(x, f)
--> {"columns":["to_timestamp timestamp with time zone"],"rows":[["2024-01-01 22:00:00+00"],["2024-01-02 03:00:00+00"],["2024-02-03 05:00:00+00"],["2024-02-12 00:00:00+00"]]}
set timezone = 'America/Sao_Paulo'
select to_char(x, 'YYYY-MM-DD HH24:MI TZ OF TZH:TZM FMOF') from (values (date '2018-11-04'), ('2018-02-18'), ('1900-01-01'), ('0044-03-15 BC'), ('infinity'), (null)) t(x)
--> {"columns":["to_char text"],"rows":[["2018-11-04 01:00 -02 -02 -02:00 -2"],["2018-02-18 00:00 -03 -03 -03:00 -3"],["1900-01-01 00:00 LMT -03:06 -03:06 -3:06"],["0044-03-15 00:00 LMT -03:06 -03:06 -3:06"],["∅"],["∅"]]}
select to_timestamp(x, 'YYYY-MM-DD HH24:MI') from (values ('2018-11-04 00:30'), ('2018-02-17 23:30')) t(x)
--> {"columns":["to_timestamp timestamp with time zone"],"rows":[["2018-11-04 01:30:00-02"],["2018-02-17 23:30:00-03"]]}
select to_char(x, 'YYYY') from (values (date '300000-01-01')) t(x)
--> {"error":"22008"}
set timezone = 'UTC'
select timestamp '2024-07-01 12:00' at time zone z, timestamptz '2024-07-01 12:00+00' at time zone z from (values ('Europe/Paris'), ('Europe/Paris'), ('EST'), (null), ('MSK')) t(z)
--> {"columns":["timezone timestamp with time zone","timezone timestamp without time zone"],"rows":[["2024-07-01 10:00:00+00","2024-07-01 14:00:00"],["2024-07-01 10:00:00+00","2024-07-01 14:00:00"],["2024-07-01 17:00:00+00","2024-07-01 07:00:00"],["∅","∅"],["2024-07-01 09:00:00+00","2024-07-01 15:00:00"]]}

-- JSON.
select d -> 'a', d ->> 'a', d::jsonb -> 'a', d::jsonb ->> 'a', d ->> 'q"\', d::jsonb ->> 'q"\', d::jsonb ? 'q"\', d::jsonb ->> 0, d::jsonb #>> '{b,-1,a}' from (values (json '{"a":1,"a":1.50}'), ('{"\u0061":"\ud83d\ude04\/\n\\u0041","q\"\\":"]}\"\\"}'), ('{"b":[{"a":"}"},{"a":1e3}],"a":null}'), ('["a"]'), ('"q\"\\"'), (' 12 '), ('{}')) t(d)
--> {"columns":["?column? json","?column? text","?column? jsonb","?column? text","?column? text","?column? text","?column? boolean","?column? text","?column? text"],"rows":[["1.50","1.50","1.50","1.50","∅","∅","f","∅","∅"],["\"\\ud83d\\ude04\\/\\n\\\\u0041\"","😄/\n\\u0041","\"😄/\\n\\\\u0041\"","😄/\n\\u0041","]}\"\\","]}\"\\","t","∅","∅"],["null","∅","null","∅","∅","∅","f","∅","1000"],["∅","∅","∅","∅","∅","∅","f","a","∅"],["∅","∅","∅","∅","∅","∅","t","q\"\\","∅"],["∅","∅","∅","∅","∅","∅","f","12","∅"],["∅","∅","∅","∅","∅","∅","f","∅","∅"]]}
select jsonb '{"a":1,"b":[5,6],"0":2}' -> k, jsonb '[7,8,9]' -> i, jsonb '{"b":[5,6]}' #> array[k, i::text] from (values ('a', 0), ('b', -1), ('0', 3), (null, null)) t(k, i)
--> {"columns":["?column? jsonb","?column? jsonb","?column? jsonb"],"rows":[["1","7","∅"],["[5, 6]","9","6"],["2","∅","∅"],["∅","∅","∅"]]}
select d @> '{"a":1.5}', d @> '{"s":"1.50"}', d @> '{"n":[10]}', d = '{"a":1.5,"s":"1.50","n":[10.0]}' from (values (jsonb '{"a":1.500,"s":"1.50","n":[10]}'), ('{"a":15,"s":"1.5","n":[1.0]}')) t(d)
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","t","t"],["f","f","f","f"]]}
select d @> (select jsonb_agg(g) from generate_series(1, 60) g), d @> (select jsonb_agg(g) from generate_series(1, 81) g) from (select jsonb_agg(81 - g) from generate_series(1, 80) g) t(d)
--> {"columns":["?column? boolean","?column? boolean"],"rows":[["t","f"]]}
select json_build_object('a', x, 'b', null), json_build_array(x, null, 1), json_build_array(), jsonb_build_object(), row_to_json(t) from (values (E'q"\\\n\x01/é'), (null)) t(x)
--> {"columns":["json_build_object json","json_build_array json","json_build_array json","jsonb_build_object jsonb","row_to_json json"],"rows":[["{\"a\" : \"q\\\"\\\\\\n\\u0001/é\", \"b\" : null}","[\"q\\\"\\\\\\n\\u0001/é\", null, 1]","[]","{}","{\"x\":\"q\\\"\\\\\\n\\u0001/é\"}"],["{\"a\" : null, \"b\" : null}","[null, null, 1]","[]","{}","{\"x\":null}"]]}
select k, v from jsonb_each_text('{"a\"":"x\ny","b":null,"c":{"d":"\""}}') t(k, v)
--> {"columns":["k text","v text"],"rows":[["b","∅"],["c","{\"d\": \"\\\"\"}"],["a\"","x\ny"]]}

-- Patterns that need no automaton.
select substring(x from '(\d+)'), regexp_replace(x, '[0-9]*', '#', 'g'), regexp_match(x, '^(\w*) ?(\d{1,2})?'), regexp_match(x, '(é+)(\d*)$'), regexp_count(x, '^.'), regexp_instr(x, '\d', 2, 2) from (values ('ab 123 éé45'), (''), ('é'), ('7')) t(x)
--> {"columns":["substring text","regexp_replace text","regexp_match text[]","regexp_match text[]","regexp_count integer","regexp_instr integer"],"rows":[["123","#a#b# ## #é#é##","{ab,12}","{éé,45}","1","5"],["∅","#","{\"\",NULL}","∅","0","0"],["∅","#é#","{é,NULL}","{é,\"\"}","1","0"],["7","##","{7,NULL}","∅","1","0"]]}

-- Many rows of few values, and of many.
select count(distinct to_char(date '2024-01-01' + g % 40, 'FMDay, DD FMMonth')), count((case when g % 3 > 0 then jsonb '{"a":"a value that is not short"}' when g % 2 = 0 then '{}' end) ->> 'a'), md5(string_agg(to_char(timestamp '2024-01-01' + g * interval '61 minutes', 'Day Month DD HH24:MI'), '' order by g)) from generate_series(1, 5000) g
--> {"columns":["count bigint","count bigint","md5 text"],"rows":[["40","3334","e497b8cd1f193713f5c4f69cc1d91904"]]}

-- Patterns that the engine can extract, and some like them that it cannot.
select substring(x from '^https?://(?:www\.)?([^/]+)/.*$'), regexp_replace(x, '^https?://(?:www\.)?([^/]+)/.*$', '[\1]'), substring(x from 'id=(.*?)&'), substring(x from '(?:a|ab)$'), substring(x from 'a|ab'), regexp_replace(x, 'I.*?&', '', 'i'), regexp_replace(x, 'i(.*?)&', '\&\0\2\\\x'), regexp_replace(x, '.*?', '-'), regexp_replace(x, 'i.*?&', '', 'g') from (values ('http://www.é.org/?id=&id=2&ab'), (E'https://www./\nid=a\nb&'), ('ab'), (''), (null)) t(x)
--> {"columns":["substring text","regexp_replace text","substring text","substring text","substring text","regexp_replace text","regexp_replace text","regexp_replace text","regexp_replace text"],"rows":[["é.org","[é.org]","","ab","ab","http://www.é.org/?id=2&ab","http://www.é.org/?id=&\\0\\\\xid=2&ab","-http://www.é.org/?id=&id=2&ab","http://www.é.org/?ab"],["www.","[www.]","a\nb","∅","a","https://www./\n","https://www./\nid=a\nb&\\0\\\\x","-https://www./\nid=a\nb&","https://www./\n"],["∅","ab","∅","ab","ab","ab","ab","-ab","ab"],["∅","","∅","∅","∅","","","-",""],["∅","∅","∅","∅","∅","∅","∅","∅","∅"]]}

-- Arrays as text.
select array_to_string(a, ', '), array_to_string(a, ''), a::text from (values (array['a b', null, '', 'NULL', 'q"\']), ('{}'), ('{NULL}'), (null)) t(a)
--> {"columns":["array_to_string text","array_to_string text","a text"],"rows":[["a b, , NULL, q\"\\","a bNULLq\"\\","{\"a b\",NULL,\"\",\"NULL\",\"q\\\"\\\\\"}"],["","","{}"],["","","{NULL}"],["∅","∅","∅"]]}

-- Logarithms and powers that are settled by an estimate, and some that are not.
select ln(x), log(x), log(2.5, x), log(1.01, x), exp(x % 70), exp(-x % 70), power(x, 2.5), power(x, -0.5) from (values (1::numeric), (100), (0.25), (1.0001), (999.99), (0.00000000000000000003), (123456789012345678901234567890)) t(x)
--> {"columns":["ln numeric","log numeric","log numeric","log numeric","exp numeric","exp numeric","power numeric","power numeric"],"rows":[["0.0000000000000000","0.0000000000000000","0.0000000000000000","0.00000000000000","2.7182818284590452","0.3678794411714423","1.0000000000000000","1.0000000000000000"],["4.6051701859880914","2.0000000000000000","5.0258831894641201","462.81578511752226","10686474581524.462","0.00000000000009357622968840175","100000.00000000000","0.10000000000000000"],["-1.3862943611198906","-0.6020599913279624","-1.5129415947320601","-139.32143378714978","1.2840254166877415","0.7788007830714049","0.03125000000000000","2.0000000000000000"],["0.00009999500033330834","0.00004342727686266964","0.00010913021037414773","0.010049414618356229","2.7185536702337533","0.3678426550666611","1.0002500187503125","0.9999500037496875"],["6.9077452789321367","2.9999956570334661","7.5388138705749326","694.22267267955033","480337721.05634550","0.000000002081868560730204","31621986.038198012","0.03162293471675267"],["-44.95308957121280398896","-19.52287874528033756270","-49.05985404792541121515","-4517.74822712555365111832","1.00000000000000000003","0.99999999999999999997","0.0000000000000000000000000000000000000000000000001558845726811990","5773502691.89625764509148780502"],["66.985688719142977","29.091514977212700","73.105278040008492","6732.0061722184267","1.0000000000000000","1.0000000000000000","5355344864463636050341500875679108240733789286358004226592447765894169793.1","0.000000000000002846049906958766"]]}

-- Changes to jsonb, which keep its order of keys.
select x || y from (values (jsonb '{"b":1,"dd":2,"\n":3}'), ('{}'), ('[]'), ('[1,"["]'), ('"{"')) a(x), (values (jsonb '{"a":0,"b":[],"c":5,"\"":6,"é":7,"eee":8}'), ('{"dd":null}'), ('{}'), ('[]'), ('2')) b(y)
--> {"columns":["?column? jsonb"],"rows":[["{\"\\n\": 3, \"\\\"\": 6, \"a\": 0, \"b\": [], \"c\": 5, \"dd\": 2, \"é\": 7, \"eee\": 8}"],["{\"\\n\": 3, \"b\": 1, \"dd\": null}"],["{\"\\n\": 3, \"b\": 1, \"dd\": 2}"],["[{\"\\n\": 3, \"b\": 1, \"dd\": 2}]"],["[{\"\\n\": 3, \"b\": 1, \"dd\": 2}, 2]"],["{\"\\\"\": 6, \"a\": 0, \"b\": [], \"c\": 5, \"é\": 7, \"eee\": 8}"],["{\"dd\": null}"],["{}"],["[{}]"],["[{}, 2]"],["[{\"\\\"\": 6, \"a\": 0, \"b\": [], \"c\": 5, \"é\": 7, \"eee\": 8}]"],["[{\"dd\": null}]"],["[{}]"],["[]"],["[2]"],["[1, \"[\", {\"\\\"\": 6, \"a\": 0, \"b\": [], \"c\": 5, \"é\": 7, \"eee\": 8}]"],["[1, \"[\", {\"dd\": null}]"],["[1, \"[\", {}]"],["[1, \"[\"]"],["[1, \"[\", 2]"],["[\"{\", {\"\\\"\": 6, \"a\": 0, \"b\": [], \"c\": 5, \"é\": 7, \"eee\": 8}]"],["[\"{\", {\"dd\": null}]"],["[\"{\", {}]"],["[\"{\"]"],["[\"{\", 2]"]]}
select jsonb_set(d, p, '{"n":1}'), jsonb_set(d, p, '9', false), d #- p from (values (jsonb '{"b":[1,{"c":2}],"dd":{},"\n\n":[]}')) a(d), (values ('{a}'::text[]), ('{b}'), ('{c}'), ('{zzz}'), ('{b,-1,c}'), ('{b,1,"\""}'), ('{b,-2}'), ('{b,-3}'), ('{b,2}'), ('{b,0,x}'), ('{dd,x}'), ('{x,y}'), (array[E'\n\n', '-1']), (array[E'\n\n', '0']), ('{}'), ('{x,NULL}')) b(p)
--> {"columns":["jsonb_set jsonb","jsonb_set jsonb","?column? jsonb"],"rows":[["{\"a\": {\"n\": 1}, \"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": {\"n\": 1}, \"\\n\\n\": [], \"dd\": {}}","{\"b\": 9, \"\\n\\n\": [], \"dd\": {}}","{\"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"c\": {\"n\": 1}, \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}, \"zzz\": {\"n\": 1}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": {\"n\": 1}}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 9}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"\\\"\": {\"n\": 1}, \"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [{\"n\": 1}, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [9, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [{\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [{\"n\": 1}, 1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}, {\"n\": 1}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {\"x\": {\"n\": 1}}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [{\"n\": 1}], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [{\"n\": 1}], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"],["{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}","{\"b\": [1, {\"c\": 2}], \"\\n\\n\": [], \"dd\": {}}"]]}
select jsonb_set(d, '{b,x}', '1') from (values (jsonb '{"b":[1]}')) t(d)
--> {"error":"22P02"}
select jsonb_set(d, '{b,NULL}', '1') from (values (jsonb '{"b":1}')) t(d)
--> {"error":"22004"}
select d - 'a', d - '{a,NULL,1}'::text[], d - 0, d - -3, d - 3 from (values (jsonb '["a",1,"a"]'), ('[]'), ('[["a"]]')) t(d)
--> {"columns":["?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb"],"rows":[["[1]","[1]","[1, \"a\"]","[1, \"a\"]","[\"a\", 1, \"a\"]"],["[]","[]","[]","[]","[]"],["[[\"a\"]]","[[\"a\"]]","[]","[[\"a\"]]","[[\"a\"]]"]]}
select d::int2, d::int8, d::numeric, d::float4 from (values (jsonb '2.5'), ('-2.5'), ('-0.4'), ('1e2'), ('null')) t(d)
--> {"columns":["d smallint","d bigint","d numeric","d real"],"rows":[["3","3","2.5","2.5"],["-3","-3","-2.5","-2.5"],["0","0","-0.4","-0.4"],["100","100","100","100"],["∅","∅","∅","∅"]]}
select d::int8 from (values (jsonb '9223372036854775807.5')) t(d)
--> {"error":"22003"}
select d::int4 from (values (jsonb '2147483648')) t(d)
--> {"error":"22003"}
select to_json(a), to_jsonb(a), to_hex(a[1]) from (values (array[-1, null]), ('{}'), ('{0}'), (null)) t(a)
--> {"columns":["to_json json","to_jsonb jsonb","to_hex text"],"rows":[["[-1,null]","[-1, null]","ffffffff"],["[]","[]","∅"],["[0]","[0]","0"],["∅","∅","∅"]]}

-- Small operands.
select x / y, sqrt(abs(x)) from (values (1::numeric, 3::numeric), (-2, 3.000), (0, 7), (9999.9999, -0.00001), (0.00000000000000001, 999999999999999999), (999999999999999999, 0.00000000000000007), (1e18, 7), (6.25, 6.25)) t(x, y)
--> {"columns":["?column? numeric","sqrt numeric"],"rows":[["0.33333333333333333333","1.000000000000000"],["-0.66666666666666666667","1.414213562373095"],["0.00000000000000000000","0.000000000000000"],["-999999990.00000000","99.999999499999999"],["0.0000000000000000000000000000000000100000000000000000","0.0000000031622776601683793"],["14285714285714285700000000000000000.00000000000000000","1000000000.0000000"],["142857142857142857","1000000000.0000000"],["1.00000000000000000000","2.500000000000000"]]}
select gcd(x, y), lcm(x % 1000, y) from (values (-12::int8, 18::int8), (0, 0), (-9223372036854775808, 6), (null, 1)) t(x, y)
--> {"columns":["gcd bigint","lcm bigint"],"rows":[["6","36"],["0","0"],["2","2424"],["∅","∅"]]}
select lcm(x, x - 1) from (values (9223372036854775807)) t(x)
--> {"error":"22003"}
select lcm(x, 2::int8) from (values (-4611686018427387904)) t(x)
--> {"columns":["lcm bigint"],"rows":[["4611686018427387904"]]}
select to_char(timestamp '2024-03-05', 'TMDD TMMM TMMonth| TMDay| TMRM| FMDD')
--> {"columns":["to_char text"],"rows":[["05 03 March| Tuesday| III | 5"]]}
select to_number('€1,234.50', '9,999.99'), to_number('€1234', '9999'), to_number('€1234', 'L9999')
--> {"columns":["to_number numeric","to_number numeric","to_number numeric"],"rows":[["123","1","1234"]]}
select to_date('100', 'DDD')
--> {"error":"22007"}
select to_date('0000-01', 'YYYY-WW')
--> {"error":"22007"}
select to_date('2024-02-09', 'IYYY-IW-ID'), to_date('2024-02-00', 'IYYY-IW-ID'), to_date('2024-02-7', 'IYYY-IW-ID')
--> {"columns":["to_date date","to_date date","to_date date"],"rows":[["2024-01-14","2024-01-14","2024-01-14"]]}
