select array[1, 2.5], array['a b', null, 'c'], array[1, '2'], array[]::int[], array[1.55]::numeric(3,1)[], '{1, NULL}'::int[], '{1.5,2.25}'::numeric[], array[1]::text, array[1.5]::int[], array[date '2024-01-01'], array[true]::text, array[1 / 4.0], array[null], array['1']::int[], '{}'::numeric[]
--> {"columns":["array numeric[]","array text[]","array integer[]","array integer[]","array numeric(3,1)[]","int4 integer[]","numeric numeric[]","array text","array integer[]","array date[]","array text","array numeric[]","array text[]","array integer[]","numeric numeric[]"],"rows":[["{1,2.5}","{\"a b\",NULL,c}","{1,2}","{}","{1.6}","{1,NULL}","{1.5,2.25}","{1}","{2}","{2024-01-01}","{t}","{0.25000000000000000000}","{NULL}","{1}","{}"]]}
select x::int[], x::text[], x::numeric(4,1)[], x::int[]::float8[]::text from (values ('{1,NULL, 2}'), ('{}'), (null)) t(x)
--> {"columns":["x integer[]","x text[]","x numeric(4,1)[]","x text"],"rows":[["{1,NULL,2}","{1,NULL,2}","{1.0,NULL,2.0}","{1,NULL,2}"],["{}","{}","{}","{}"],["∅","∅","∅","∅"]]}
select array[]
--> {"error":"42P18"}
select array[1, 'a']
--> {"error":"22P02"}
select array[1, true]
--> {"error":"42804"}
select '{1'::int[]
--> {"error":"22P02"}
select array[[1], [2]]
--! {"error":"0A000"}
select tags[1], tags[0], tags[-1], tags[null], tags[1:1], tags[2:], tags[:1], tags[-5:5], tags[2:1], tags[1:-1], tags[id], tags[1.4], tags[null:1] from emp
--> {"columns":["tags text","tags text","tags text","tags text","tags text[]","tags text[]","tags text[]","tags text[]","tags text[]","tags text[]","tags text","tags text","tags text[]"],"rows":[["a","∅","∅","∅","{a}","{b}","{a}","{a,b}","{}","{}","a","a","∅"],["∅","∅","∅","∅","{}","{}","{}","{}","{}","{}","∅","∅","∅"],["b","∅","∅","∅","{b}","{NULL}","{b}","{b,NULL}","{}","{}","∅","b","∅"],["∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅"],["c","∅","∅","∅","{c}","{}","{c}","{c}","{}","{}","∅","c","∅"]]}
select id[1] from emp
--> {"error":"42804"}
select cardinality(tags), array_length(tags, 1), array_length(tags, 2), array_lower(tags, 1), array_upper(tags, 1), array_ndims(tags), array_dims(tags), array_position(tags, 'b'), array_position(tags, null), array_positions(tags, 'b'), array_remove(tags, 'b'), array_remove(tags, null), array_replace(tags, null, 'z'), array_reverse(tags), array_sort(tags) from emp
--> {"columns":["cardinality integer","array_length integer","array_length integer","array_lower integer","array_upper integer","array_ndims integer","array_dims text","array_position integer","array_position integer","array_positions integer[]","array_remove text[]","array_remove text[]","array_replace text[]","array_reverse text[]","array_sort text[]"],"rows":[["2","2","∅","1","2","1","[1:2]","2","∅","{2}","{a}","{a,b}","{a,b}","{b,a}","{a,b}"],["0","∅","∅","∅","∅","∅","∅","∅","∅","{}","{}","{}","{}","{}","{}"],["2","2","∅","1","2","1","[1:2]","1","2","{1}","{NULL}","{b}","{b,z}","{NULL,b}","{b,NULL}"],["∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅"],["1","1","∅","1","1","1","[1:1]","∅","∅","{}","{c}","{c}","{c}","{c}","{c}"]]}
select tags || tags, tags || 'z'::text, 'z'::text || tags, tags || '{z}', tags || null, array_append(tags, null), array_prepend('z', tags), array_cat(tags, null), array_to_string(tags, ','), array_to_string(tags, ',', '*'), array_to_string(tags, null) from emp
--> {"columns":["?column? text[]","?column? text[]","?column? text[]","?column? text[]","?column? text[]","array_append text[]","array_prepend text[]","array_cat text[]","array_to_string text","array_to_string text","array_to_string text"],"rows":[["{a,b,a,b}","{a,b,z}","{z,a,b}","{a,b,z}","{a,b}","{a,b,NULL}","{z,a,b}","{a,b}","a,b","a,b","∅"],["{}","{z}","{z}","{z}","{}","{NULL}","{z}","{}","","","∅"],["{b,NULL,b,NULL}","{b,NULL,z}","{z,b,NULL}","{b,NULL,z}","{b,NULL}","{b,NULL,NULL}","{z,b,NULL}","{b,NULL}","b","b,*","∅"],["∅","{z}","{z}","{z}","∅","{NULL}","{z}","∅","∅","∅","∅"],["{c,c}","{c,z}","{z,c}","{c,z}","{c}","{c,NULL}","{z,c}","{c}","c","c","∅"]]}
select tags @> '{b}', tags <@ '{a,b,NULL}', tags && '{b,z}', tags @> '{}', tags @> '{NULL}', '{NULL}' <@ tags, tags && '{NULL}', tags = '{b,NULL}', tags < '{b}', tags > '{b,z}' from emp
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","t","t","f","f","f","f","t","f"],["f","t","f","t","f","f","f","f","t","f"],["t","f","t","t","f","f","f","t","f","t"],["∅","∅","∅","∅","∅","∅","∅","∅","∅","∅"],["f","f","f","t","f","f","f","f","f","t"]]}
select 'b' = any (tags), 'a' = any (tags), 'a' <> all (tags), 'z' > all (tags), null = any (tags), name = any (tags) from emp
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","f","t","∅","f"],["f","f","t","t","f","f"],["t","∅","∅","∅","∅","∅"],["∅","∅","∅","∅","∅","∅"],["f","f","t","t","∅","f"]]}
select 2 = any ('{1,2}'), 3 = any (array[1, null]), 3 <> all ('{}'), 1.0 = any (array[1]), 1 < any (array[0.5, 1.5]), 1 = all (array[1, 1]), '1' = any (array[1]), 1 = any (null::int[]), 1 = any (null), 'a'::varchar = any ('{a}')
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","∅","t","t","t","t","t","∅","∅","t"]]}
select 1 = any (1)
--> {"error":"42809"}
select 1 + any (array[1])
--> {"error":"42809"}
select array[1] || 2.5, array_to_string(array[1.50, 2.25], '-'), array_to_string(array[true], '')
--> {"columns":["?column? numeric[]","array_to_string text","array_to_string text"],"rows":[["{1,2.5}","1.50-2.25","t"]]}
select string_to_array('a,b,,c', ','), string_to_array('', ','), string_to_array('abc', null), string_to_array('abc', ''), string_to_array('a,*', ',', '*'), string_to_array(null, ','), string_to_array(null, '')
--> {"columns":["string_to_array text[]","string_to_array text[]","string_to_array text[]","string_to_array text[]","string_to_array text[]","string_to_array text[]","string_to_array text[]"],"rows":[["{a,b,\"\",c}","{}","{a,b,c}","{abc}","{a,NULL}","∅","∅"]]}
select string_to_table('a,b', ','), string_to_table('a,*', ',', '*')
--> {"columns":["string_to_table text","string_to_table text"],"rows":[["a","a"],["b","∅"]]}
