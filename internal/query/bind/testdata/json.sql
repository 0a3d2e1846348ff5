select '{"b":1, "a":2.50}'::json, '{"b":1,"a":1e2,"b":3}'::jsonb, x::json, x::jsonb, x::json::jsonb::json, x::jsonb::text from (values (' {"z": [1,2], "aa":null} ')) t(x)
--> {"columns":["json json","jsonb jsonb","x json","x jsonb","x json","x text"],"rows":[["{\"b\":1, \"a\":2.50}","{\"a\": 100, \"b\": 3}"," {\"z\": [1,2], \"aa\":null} ","{\"z\": [1, 2], \"aa\": null}","{\"z\": [1, 2], \"aa\": null}","{\"z\": [1, 2], \"aa\": null}"]]}
select x::json from (values ('{')) t(x)
--> {"error":"22P02"}
select d -> 'a', d ->> 'a', d -> 0, d ->> -1, d -> 'a' -> 'b', d #> '{a,b,1}', d #>> '{a,b,-1}', d #> '{}', d #>> '{0}', d #> '{NULL}', json_typeof(d), json_extract_path(d, 'a', 'b'), json_extract_path_text(d, 'a') from (values (json '{"a" : { "b":[1.50, "x\ny"] }}'), ('[10,"é\u00e9",null]'), ('{"a":null}'), ('{"a":1,"a":"2"}'), ('"s"'), ('1'), (null)) t(d)
--> {"columns":["?column? json","?column? text","?column? json","?column? text","?column? json","?column? json","?column? text","?column? json","?column? text","?column? json","json_typeof text","json_extract_path json","json_extract_path_text text"],"rows":[["{ \"b\":[1.50, \"x\\ny\"] }","{ \"b\":[1.50, \"x\\ny\"] }","∅","∅","[1.50, \"x\\ny\"]","\"x\\ny\"","x\ny","{\"a\" : { \"b\":[1.50, \"x\\ny\"] }}","∅","∅","object","[1.50, \"x\\ny\"]","{ \"b\":[1.50, \"x\\ny\"] }"],["∅","∅","10","∅","∅","∅","∅","[10,\"é\\u00e9\",null]","10","∅","array","∅","∅"],["null","∅","∅","∅","∅","∅","∅","{\"a\":null}","∅","∅","object","∅","∅"],["\"2\"","2","∅","∅","∅","∅","∅","{\"a\":1,\"a\":\"2\"}","∅","∅","object","∅","2"],["∅","∅","∅","∅","∅","∅","∅","\"s\"","∅","∅","string","∅","∅"],["∅","∅","∅","∅","∅","∅","∅","1","∅","∅","number","∅","∅"],["∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅"]]}
select d -> 'a', d ->> 'a', d -> 0, d ->> -1, d #> '{a,b,1}', d #>> '{}', d['a']['b'][0], jsonb_typeof(d), jsonb_extract_path(d, 'a'), jsonb_extract_path_text(d, '1'), d ? 'a', d ?| '{x,a}', d ?& '{a,x}', d ?& '{}', jsonb_exists(d, 's'), jsonb_pretty(d), jsonb_strip_nulls(d) from (values (jsonb '{"a":{"b":[1.50,"x"],"c":null,"d":{}}}'), ('[10,"a",null]'), ('"s"'), ('true'), ('null')) t(d)
--> {"columns":["?column? jsonb","?column? text","?column? jsonb","?column? text","?column? jsonb","?column? text","d jsonb","jsonb_typeof text","jsonb_extract_path jsonb","jsonb_extract_path_text text","?column? boolean","?column? boolean","?column? boolean","?column? boolean","jsonb_exists boolean","jsonb_pretty text","jsonb_strip_nulls jsonb"],"rows":[["{\"b\": [1.50, \"x\"], \"c\": null, \"d\": {}}","{\"b\": [1.50, \"x\"], \"c\": null, \"d\": {}}","∅","∅","\"x\"","{\"a\": {\"b\": [1.50, \"x\"], \"c\": null, \"d\": {}}}","1.50","object","{\"b\": [1.50, \"x\"], \"c\": null, \"d\": {}}","∅","t","t","f","t","f","{\n    \"a\": {\n        \"b\": [\n            1.50,\n            \"x\"\n        ],\n        \"c\": null,\n        \"d\": {\n        }\n    }\n}","{\"a\": {\"b\": [1.50, \"x\"], \"d\": {}}}"],["∅","∅","10","∅","∅","[10, \"a\", null]","∅","array","∅","a","t","t","f","t","f","[\n    10,\n    \"a\",\n    null\n]","[10, \"a\", null]"],["∅","∅","\"s\"","s","∅","s","∅","string","∅","∅","f","f","f","t","t","\"s\"","\"s\""],["∅","∅","true","true","∅","true","∅","boolean","∅","∅","f","f","f","t","f","true","true"],["∅","∅","null","∅","∅","∅","∅","null","∅","∅","f","f","f","t","f","null","null"]]}
select '{"a":1,"b":[1,2]}'::jsonb @> '{"b":[2]}', '[1,[2,3]]'::jsonb @> '[[3]]', '[1,[2]]'::jsonb @> '[2]', '[1]'::jsonb @> '1.0', '{"a":[1]}'::jsonb @> '{"a":1}', '{}'::jsonb <@ '{"a":1}', '[]'::jsonb @> '{}', '1'::jsonb @> '[1]', '[{"a":1,"b":2}]'::jsonb @> '[{"a":1}]', '{"a":1.0}'::jsonb = '{"a": 1}', '"1.0"'::jsonb = '"1"', '10'::jsonb <> '1'
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","f","t","f","t","f","f","t","t","f","t"]]}
select '{"a":1}'::jsonb || '{"b":2,"a":3}', '[1]'::jsonb || '2', '1'::jsonb || '{"a":1}', '{"a":1,"b":2}'::jsonb - 'a', '["a",1]'::jsonb - 'a', '[1,2]'::jsonb - -1, '{"a":1,"b":2}'::jsonb - '{a,b}'::text[], '{"a":{"b":[1,2]}}'::jsonb #- '{a,b,0}', '[1]'::jsonb - 5
--> {"columns":["?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb","?column? jsonb"],"rows":[["{\"a\": 3, \"b\": 2}","[1, 2]","[1, {\"a\": 1}]","{\"b\": 2}","[1]","[1]","{}","{\"a\": {\"b\": [2]}}","[1]"]]}
select jsonb_set('{"a":[1]}', '{a,0}', '2'), jsonb_set('{"a":1}', '{b}', '[]'), jsonb_set('{"a":1}', '{b}', '1', false), jsonb_set('[1]', '{5}', '2'), jsonb_set('[1]', '{-5}', '2'), jsonb_set('{}', '{a,b}', '1'), json_strip_nulls('{"a": null, "b": [null, {"c":null}]}')
--> {"columns":["jsonb_set jsonb","jsonb_set jsonb","jsonb_set jsonb","jsonb_set jsonb","jsonb_set jsonb","jsonb_set jsonb","json_strip_nulls json"],"rows":[["{\"a\": [2]}","{\"a\": 1, \"b\": []}","{\"a\": 1}","[1, 2]","[2, 1]","{}","{\"b\":[null,{}]}"]]}
select '1.5'::jsonb::numeric, '1.5'::jsonb::int, '1.5'::jsonb::float8, 'true'::jsonb::bool, 'null'::jsonb::int, '1.25'::jsonb::numeric(3,1), json_array_length('[1,[2]]'), jsonb_array_length('[]')
--> {"columns":["numeric numeric","int4 integer","float8 double precision","bool boolean","int4 integer","numeric numeric(3,1)","json_array_length integer","jsonb_array_length integer"],"rows":[["1.5","2","1.5","t","∅","1.3","2","0"]]}
select '"1"'::jsonb::int
--> {"error":"22023"}
select '1'::jsonb - 'a'
--> {"error":"22023"}
select json_array_length('{}')
--> {"error":"22023"}
select '{}'::json = '{}'::json
--> {"error":"42883"}
select '1'::jsonb < '2'
--! {"error":"0A000"}
select count(*) from (select distinct x from (values (jsonb '{"a":1}'), ('{"a": 1}')) t(x)) s
--> {"columns":["count bigint"],"rows":[["1"]]}
select * from json_array_elements('[1, {"a" : 2}, null]')
--> {"columns":["value json"],"rows":[["1"],["{\"a\" : 2}"],["null"]]}
select * from jsonb_array_elements_text('[1, "a", null]') with ordinality
--> {"columns":["value text","ordinality bigint"],"rows":[["1","1"],["a","2"],["∅","3"]]}
select e, e.value from jsonb_array_elements('[1]') e
--> {"columns":["e jsonb","value jsonb"],"rows":[["1","1"]]}
select * from json_each('{"b":1,"a":"x"}'), jsonb_each_text('{"k":null,"l":"v"}') t(k, v)
--> {"columns":["key text","value json","k text","v text"],"rows":[["b","1","k","∅"],["b","1","l","v"],["a","\"x\"","k","∅"],["a","\"x\"","l","v"]]}
select * from jsonb_each('{"b":1}'), json_each_text('{"b":[1]}') t, json_array_elements_text('["a"]') u
--> {"columns":["key text","value jsonb","key text","value text","value text"],"rows":[["b","1","b","[1]","a"]]}
select json_object_keys('{"b":1,"a":2}'), jsonb_object_keys('{"b":1}'), jsonb_array_elements('[]')
--> {"columns":["json_object_keys text","jsonb_object_keys text","jsonb_array_elements jsonb"],"rows":[["b","b","∅"],["a","∅","∅"]]}
select * from json_each('[]')
--> {"error":"22023"}
select * from jsonb_array_elements('{}')
--> {"error":"22023"}
select to_json(1.50), to_json('a"\é'::text), to_json(true), to_json(date '2024-01-02'), to_json(timestamp '2024-05-17 10:00:00.5'), to_json(timestamptz '2024-05-17 10:00+00'), to_json(array[1, null]), to_json('nan'::float8), to_json(1e20::float8), to_json(interval '1 day'), to_json(null::int), to_jsonb(array['a', 'b']), array_to_json(array['{"a":1}'::json]), to_json(chr(31)), to_json('\x00'::bytea)
--> {"columns":["to_json json","to_json json","to_json json","to_json json","to_json json","to_json json","to_json json","to_json json","to_json json","to_json json","to_json json","to_jsonb jsonb","array_to_json json","to_json json","to_json json"],"rows":[["1.50","\"a\\\"\\\\é\"","true","\"2024-01-02\"","\"2024-05-17T10:00:00.5\"","\"2024-05-17T10:00:00+00:00\"","[1,null]","\"NaN\"","1e+20","\"1 day\"","∅","[\"a\", \"b\"]","[{\"a\":1}]","\"\\u001f\"","\"\\\\x00\""]]}
select row_to_json(d), to_jsonb(d), row_to_json(row(id, name)), to_json(d.*) from dept d
--> {"columns":["row_to_json json","to_jsonb jsonb","row_to_json json","to_json json"],"rows":[["{\"id\":1,\"name\":\"sales\",\"code\":\"SA  \",\"budget\":1000.50}","{\"id\": 1, \"code\": \"SA  \", \"name\": \"sales\", \"budget\": 1000.50}","{\"f1\":1,\"f2\":\"sales\"}","{\"id\":1,\"name\":\"sales\",\"code\":\"SA  \",\"budget\":1000.50}"],["{\"id\":2,\"name\":\"ops\",\"code\":\"OPS \",\"budget\":250.00}","{\"id\": 2, \"code\": \"OPS \", \"name\": \"ops\", \"budget\": 250.00}","{\"f1\":2,\"f2\":\"ops\"}","{\"id\":2,\"name\":\"ops\",\"code\":\"OPS \",\"budget\":250.00}"],["{\"id\":3,\"name\":\"idle\",\"code\":null,\"budget\":null}","{\"id\": 3, \"code\": null, \"name\": \"idle\", \"budget\": null}","{\"f1\":3,\"f2\":\"idle\"}","{\"id\":3,\"name\":\"idle\",\"code\":null,\"budget\":null}"]]}
select json_build_object('a', 1, 2, null, 'c', array[1], true, json_build_array()), jsonb_build_object('b', 1, 'a', row(1, 'x')), json_build_object(), json_build_array(1, 'a', null), jsonb_build_array(1.5), jsonb_build_object(), jsonb_build_array()
--> {"columns":["json_build_object json","jsonb_build_object jsonb","json_build_object json","json_build_array json","jsonb_build_array jsonb","jsonb_build_object jsonb","jsonb_build_array jsonb"],"rows":[["{\"a\" : 1, \"2\" : null, \"c\" : [1], \"true\" : []}","{\"a\": {\"f1\": 1, \"f2\": \"x\"}, \"b\": 1}","{}","[1, \"a\", null]","[1.5]","{}","[]"]]}
select json_build_object('a')
--> {"error":"22023"}
select json_build_object(null, 1)
--> {"error":"22004"}
select json_agg(name order by id desc), jsonb_agg(pay order by id), json_agg(distinct dept), json_object_agg(name, dept order by id), jsonb_object_agg(dept, name order by id) filter (where dept is not null), json_agg(id) filter (where false) from emp
--> {"columns":["json_agg json","jsonb_agg jsonb","json_agg json","json_object_agg json","jsonb_object_agg jsonb","json_agg json"],"rows":[["[\"émile\", \"Dee\", \"cy\", \"bob\", \"ann\"]","[100.10, 200.25, 200.25, null, 50.00]","[1, 2, null]","{ \"ann\" : 1, \"bob\" : 1, \"cy\" : 2, \"Dee\" : null, \"émile\" : 2 }","{\"1\": \"bob\", \"2\": \"émile\"}","∅"]]}
select json_agg(d order by id), jsonb_agg(d order by id) from dept d
--> {"columns":["json_agg json","jsonb_agg jsonb"],"rows":[["[{\"id\":1,\"name\":\"sales\",\"code\":\"SA  \",\"budget\":1000.50}, \n {\"id\":2,\"name\":\"ops\",\"code\":\"OPS \",\"budget\":250.00}, \n {\"id\":3,\"name\":\"idle\",\"code\":null,\"budget\":null}]","[{\"id\": 1, \"code\": \"SA  \", \"name\": \"sales\", \"budget\": 1000.50}, {\"id\": 2, \"code\": \"OPS \", \"name\": \"ops\", \"budget\": 250.00}, {\"id\": 3, \"code\": null, \"name\": \"idle\", \"budget\": null}]"]]}
select to_json(d) from emp left join dept d on d.id = dept
--! {"error":"0A000"}
select json_object('a': 1)
--! {"error":"0A000"}

-- Numbers are equal whatever their zeros.
select count(distinct j), count(distinct array[j]) from (values ('{"a":1.0}'::jsonb), ('{"a":1.00}'), ('{"a":1}'), ('{"a":"1.0"}'), ('{"a":10}')) v(j)
--> {"columns":["count bigint","count bigint"],"rows":[["3","3"]]}
select count(*) from (values ('[2.50]'::jsonb), ('[2.5]')) v(j) group by j
--> {"columns":["count bigint"],"rows":[["2"]]}
select count(*) from (select '1.0'::jsonb union select '1') u
--> {"columns":["count bigint"],"rows":[["1"]]}
select j #- array['a', null], jsonb_set(j, '{a,b}', '1', false) from (values ('{}'::jsonb), ('[]')) v(j)
--> {"columns":["?column? jsonb","jsonb_set jsonb"],"rows":[["{}","{}"],["[]","[]"]]}
select c::json from (values ('{}'::char(4))) v(c)
--> {"columns":["c json"],"rows":[["{}  "]]}
