create table pad (id int, a char(2), b char(5), v varchar(6), t text, own bpchar)
insert into pad values (1, 'a', 'a', 'a ', 'a ', 'a  '), (2, null, 'bb', 'bb', 'bb', 'bb'), (3, 'é', null, null, null, 'a'::char(2))

-- Values of different lengths each keep their padding.
select coalesce(a, b), coalesce(a, 'zzz  '), case when id = 1 then a else b end, greatest(a, b, 'b  '), concat(coalesce(null::char(9), a), '|'), greatest(a, b), least(b, a) from pad order by id
--> {"columns":["coalesce character","coalesce character","b character","greatest character","concat text","greatest character","least character"],"rows":[["a ","a ","a ","b  ","a |","a ","a    "],["bb   ","zzz  ","bb   ","bb   ","|","bb   ","bb   "],["é ","é ","∅","é ","é |","é ","é "]]}
select a from pad union all select b from pad union all select own from pad
--> {"columns":["a character"],"rows":[["a "],["∅"],["é "],["a    "],["bb   "],["∅"],["a  "],["bb"],["a "]]}
select * from (values ('a'::char(2)), ('b'::char(4)), ('c ')) v(x)
--> {"columns":["x character"],"rows":[["a "],["b   "],["c "]]}
select 'ab  '::bpchar, octet_length('ab  '::bpchar), concat('ab  '::bpchar, '|'), 'ab  '::bpchar like 'ab', 'ab  '::bpchar || '|', '{"a ",b}'::bpchar[], ' '::bpchar
--> {"columns":["bpchar character","octet_length integer","concat text","?column? boolean","?column? text","bpchar character[]","bpchar character"],"rows":[["ab  ","4","ab  |","f","ab|","{\"a \",b}"," "]]}
select t::bpchar, v::bpchar, id::bpchar, own, octet_length(own), length(own), to_json(own), own::char(2), own::varchar, own::name, own::bytea, own like '% ', own ~ ' $' from pad order by id
--> {"columns":["t character","v character","id character","own character","octet_length integer","length integer","to_json json","own character(2)","own character varying","own name","own bytea","?column? boolean","?column? boolean"],"rows":[["a ","a ","1","a  ","3","1","\"a  \"","a ","a","a","\\x612020","t","t"],["bb","bb","2","bb","2","2","\"bb\"","bb","bb","bb","\\x6262","f","f"],["∅","∅","3","a ","2","1","\"a \"","a ","a","a","\\x6120","t","t"]]}
select array[a, b], array[b] || own, array[b]::bpchar[], array[own]::text[], array[own]::char(3)[], array[a, b]::text from pad order by id
--> {"columns":["array character[]","?column? character[]","array character[]","array text[]","array character(3)[]","array text"],"rows":[["{\"a \",\"a    \"}","{\"a    \",\"a  \"}","{\"a    \"}","{a}","{\"a  \"}","{\"a \",\"a    \"}"],["{NULL,\"bb   \"}","{\"bb   \",bb}","{\"bb   \"}","{bb}","{\"bb \"}","{NULL,\"bb   \"}"],["{\"é \",NULL}","{NULL,\"a \"}","{NULL}","{a}","{\"a  \"}","{\"é \",NULL}"]]}
select array_agg(b order by id), array_agg(own order by id), json_agg(own order by id), string_agg(own, ',' order by id), max(b) from pad
--> {"columns":["array_agg character[]","array_agg character[]","json_agg json","string_agg text","max character"],"rows":[["{\"a    \",\"bb   \",NULL}","{\"a  \",bb,\"a \"}","[\"a  \", \"bb\", \"a \"]","a,bb,a","bb   "]]}
select lag(b, 1, 'x ') over (order by id), (select coalesce(q.a, q.b) from pad q where q.id = pad.id) from pad order by id
--> {"columns":["lag character","coalesce character"],"rows":[["x ","a "],["a    ","bb   "],["bb   ","é "]]}
with recursive r(x, n) as (select 'a '::bpchar, 1 union all select b, n + 1 from r, pad where id = n) select * from r order by n
--> {"columns":["x character","n integer"],"rows":[["a ","1"],["a    ","2"],["bb   ","3"],["∅","4"]]}

-- The padding counts for nothing in a comparison.
select own = a, own = b, own = v, own = t, own = 'a', own in ('a ', 'x'), own = any (array[a, b]), own = any ('{a,bb}'), own < 'a!', own between a and b, nullif(own, 'a') from pad order by id
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","nullif character"],"rows":[["t","t","t","f","t","t","t","t","t","t","∅"],["∅","t","t","t","f","f","t","t","f","∅","bb"],["f","∅","∅","∅","t","t","∅","t","t","f","∅"]]}
select count(distinct own), count(distinct coalesce(a, b)), array_agg(distinct coalesce(a, b)) from pad
--> {"columns":["count bigint","count bigint","array_agg character[]"],"rows":[["2","3","{\"a \",\"bb   \",\"é \"}"]]}
select own::text, count(*) from pad group by own order by own
--> {"columns":["own text","count bigint"],"rows":[["a","2"],["bb","1"]]}
select coalesce(a, b), count(*) from pad group by 1 order by 1
--> {"columns":["coalesce character","count bigint"],"rows":[["a ","1"],["bb   ","1"],["é ","1"]]}
select distinct coalesce(a, b) from pad
--> {"columns":["coalesce character"],"rows":[["a "],["bb   "],["é "]]}
select a from pad where id = 3 union select b from pad
--> {"columns":["a character"],"rows":[["∅"],["a    "],["é "],["bb   "]]}
select count(*) from (select own from pad intersect select b from pad) s
--> {"columns":["count bigint"],"rows":[["2"]]}
select p.id, q.id from pad p join pad q on p.own = q.b order by 1, 2
--> {"columns":["id integer","id integer"],"rows":[["1","1"],["2","2"],["3","1"]]}
select id, rank() over (order by own), count(*) over (partition by own) from pad order by id
--> {"columns":["id integer","rank bigint","count bigint"],"rows":[["1","1","2"],["2","3","1"],["3","1","2"]]}
select array[own] = array[a], array[own] @> array[a], array[own] && array[b], array_position(array[own], 'a'), array_positions(array[own, a], b), array_remove(array[own, 'x '], 'a') from pad order by id
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","array_position integer","array_positions integer[]","array_remove character[]"],"rows":[["t","t","t","1","{1,2}","{\"x \"}"],["f","f","t","∅","{1}","{bb,\"x \"}"],["f","f","f","1","{}","{\"x \"}"]]}
select max(x), min(x) from (values ('a  '::bpchar), (E'a\t')) v(x)
--> {"columns":["max character","min character"],"rows":[["a\t","a  "]]}

-- It is stored.
create table padded as select id, coalesce(a, b) x, max(b) over () y, array[a, b] z from pad
select * from padded order by id
--> {"columns":["id integer","x character","y character","z character[]"],"rows":[["1","a ","bb   ","{\"a \",\"a    \"}"],["2","bb   ","bb   ","{NULL,\"bb   \"}"],["3","é ","bb   ","{\"é \",NULL}"]]}
update pad set a = own, b = own, v = own, t = own, own = b
select * from pad order by id
--> {"columns":["id integer","a character(2)","b character(5)","v character varying(6)","t text","own character"],"rows":[["1","a ","a    ","a","a","a    "],["2","bb","bb   ","bb","bb","bb   "],["3","a ","a    ","a","a","∅"]]}

-- Arrays compare their elements as = does.
select array[j] @> array['1.5'::jsonb], array[j] && array['1.5'::jsonb], array_position(array[j], '1.5'), array_positions(array[j], '1.5'), array_remove(array[j, '2.0'], '1.5'), array_replace(array[j], '1.5', '3.0') from (values ('1.50'::jsonb)) v(j)
--> {"columns":["?column? boolean","?column? boolean","array_position integer","array_positions integer[]","array_remove jsonb[]","array_replace jsonb[]"],"rows":[["t","t","1","{1}","{2.0}","{3.0}"]]}
select array[i] @> array[interval '24 hours'], array[i] <@ array[interval '24 hours'], array[i] && array[interval '24 hours'], array_position(array[i], '24 hours') from (values (interval '1 day')) v(i)
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","array_position integer"],"rows":[["t","t","t","1"]]}
select array_position(array['1'::json], '1')
--> {"error":"42883"}
select 'a'::"char"::int
--! {"error":"0A000"}
