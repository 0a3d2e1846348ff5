select 'a' || 'b', 'a' || 1, 1.50 || 'a', 'a' || true, 'a' || null, 'a' || date '2024-01-02', 'a'::varchar || 'b'::char(3), 'a' || '{}'::jsonb, concat('a', null, 1, true, 'b'::char(2), array[1], 1.5::float8), concat_ws('-', 'a', null, 1), concat_ws(null, 'a')
--> {"error":"22P02"}
select 1 || 2
--> {"error":"42883"}
select length('héllo'), char_length('a '::char(4)), character_length(''), octet_length('héllo'), octet_length('a'::char(4)), bit_length('é'), lower('ÉA'), upper('éßa'), initcap('hello wORLD é1a o''neil'), reverse('abc'), reverse(U&'e\0301a'), ascii('é'), ascii(''), chr(233)
--> {"columns":["length integer","char_length integer","character_length integer","octet_length integer","octet_length integer","bit_length integer","lower text","upper text","initcap text","reverse text","reverse text","ascii integer","ascii integer","chr text"],"rows":[["5","1","0","6","4","16","éa","ÉßA","Hello World É1a O'Neil","cba","áe","233","0","é"]]}
select chr(0)
--> {"error":"54000"}
select chr(-1)
--> {"error":"22023"}
select position('b' in 'abc'), strpos('éb', 'b'), strpos('a', ''), starts_with('ab', 'a'), 'ab' ^@ 'b', replace('aba', 'a', 'xx'), replace('a', '', 'x'), translate('abcé', 'aéb', 'xy'), translate('aa', 'aa', 'xy'), repeat('ab', 2), repeat('a', -1), md5('a'), to_hex(255), to_hex(-1), to_hex(-1::int8)
--> {"columns":["position integer","strpos integer","strpos integer","starts_with boolean","?column? boolean","replace text","replace text","translate text","translate text","repeat text","repeat text","md5 text","to_hex text","to_hex text","to_hex text"],"rows":[["2","2","1","t","f","xxbxx","a","xcy","xx","abab","","0cc175b9c0f1b6a831c399e269772661","ff","ffffffff","ffffffffffffffff"]]}
select repeat('abcd', 1000000000)
--> {"error":"54000"}
select lpad('a', 2000000000)
--> {"error":"54000"}
select substr('abcdef', 0, 3), substr('abcdef', -2), substr('abcdef', -5, 2), substr('héllo', 2, 2), substring('abcdef' from 2 for 3), substring('abcdef' for 2), substring('abc' from 2), substr('abc', 2, 2147483647), substr('abc', 0, null), substr(null, 1, -1)
--> {"columns":["substr text","substr text","substr text","substr text","substring text","substring text","substring text","substr text","substr text","substr text"],"rows":[["ab","abcdef","","él","bcd","ab","bc","bc","∅","∅"]]}
select substr(name, id - 2, id), substr(name, dept), left(name, id - 3), right(name, id - 3), lpad(name, id * 2 - 3, 'xy'), rpad(name, id), lpad(name, id, ''), split_part(name, 'n', id - 6), split_part(name, '', -1) from emp
--> {"columns":["substr text","substr text","left text","right text","lpad text","rpad text","lpad text","split_part text","split_part text"],"rows":[["","ann","a","n","","a","a","","ann"],["b","bob","bo","ob","b","bo","bo","","bob"],["cy","y","","","xcy","cy ","cy","","cy"],["ee","∅","D","e","xyDee","Dee ","Dee","","Dee"],["ile","mile","ém","le","xyémile","émile","émile","émile","émile"]]}
select substr('abc', 1, -1)
--> {"error":"22011"}
select overlay('abcdef' placing 'X' from 2), overlay('abcdef' placing 'XY' from 2 for 0), overlay('abc' placing 'X' from 5 for 2), overlay('abc' placing 'X' from 2 for -5)
--> {"columns":["overlay text","overlay text","overlay text","overlay text"],"rows":[["aXcdef","aXYbcdef","abcX","aXabc"]]}
select overlay('abc' placing 'X' from 0)
--> {"error":"22011"}
select trim('  a '), trim(both 'xy' from 'xyaxy'), trim(leading 'x' from 'xax'), trim(trailing from ' a '), btrim(E'\ta '), ltrim(' a'), rtrim('a' || chr(160)), ltrim('abc', ''), rtrim('aéé', 'é'), split_part('a,b,c', ',', 2), split_part('a,b', ',', -1), split_part('a', ',', 3)
--> {"columns":["btrim text","btrim text","ltrim text","rtrim text","btrim text","ltrim text","rtrim text","ltrim text","rtrim text","split_part text","split_part text","split_part text"],"rows":[["a","a","ax"," a","\ta","a","a ","abc","a","b","b",""]]}
select split_part('a', ',', 0)
--> {"error":"22023"}
select format('%s has %s%%', 'Ann', 3), format('%I %L %L %s', 'A b', 'it''s', null, null), format('%2$s %1$s %s', 1, true), format('|%5s|%-5s|%*s|%*2$s|', 'a', 3, -3, 'c', 'd'), format('x'), format(null, 1)
--> {"columns":["format text","format text","format text","format text","format text","format text"],"rows":[["Ann has 3%","\"A b\" 'it''s' NULL ","t 1 t","|    a|3    |c  | -3|","x","∅"]]}
select format('%s')
--> {"error":"22023"}
select format('%d', 1)
--> {"error":"22023"}
select format('%I', null)
--> {"error":"22004"}
select quote_ident('a'), quote_ident('select'), quote_ident('A"b'), quote_ident('name'), quote_ident('int'), quote_ident(''), quote_literal('a''\'), quote_literal(1), quote_literal(null), quote_nullable(null), quote_nullable(true)
--> {"columns":["quote_ident text","quote_ident text","quote_ident text","quote_ident text","quote_ident text","quote_ident text","quote_literal text","quote_literal text","quote_literal text","quote_nullable text","quote_nullable text"],"rows":[["a","\"select\"","\"A\"\"b\"","name","\"int\"","\"\"","E'a''\\\\'","'1'","∅","NULL","'true'"]]}

-- Lengths, and CHAR(n).
select 'abc'::varchar(2), 'abc'::char, 12345::varchar(2), 'a'::char(3), 'a  b'::char(3) = 'a', 'a  '::varchar(5), true::char(2), array['abc']::varchar(2)[], 'a'::char(2)::char(3), 'a '::char(2)::varchar
--> {"columns":["varchar character varying(2)","bpchar character(1)","varchar character varying(2)","bpchar character(3)","?column? boolean","varchar character varying(5)","bpchar character(2)","array character varying(2)[]","bpchar character(3)","varchar character varying"],"rows":[["ab","a","12","a  ","t","a  ","tr","{ab}","a  ","a"]]}
select code = 'SA', code = 'SA  ', code = 'SA '::text, code = 'SA '::varchar, code in ('SA ', 'x'), code < 'SA!', code like 'SA', code like 'SA%', code like 'SA__', code like '%A', code ~ 'A$', '[' || code || ']', concat(code, '|'), upper(code), coalesce(code, code), array[code], to_json(code), lag(code) over (order by id) from dept
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? text","concat text","upper text","coalesce character(4)","array character(4)[]","to_json json","lag character"],"rows":[["t","t","f","t","t","t","f","t","t","f","f","[SA]","SA  |","SA","SA  ","{\"SA  \"}","\"SA  \"","∅"],["f","f","f","f","f","t","f","f","f","f","f","[OPS]","OPS |","OPS","OPS ","{\"OPS \"}","\"OPS \"","SA  "],["∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","∅","|","∅","∅","{NULL}","∅","OPS "]]}
select 'a' < 'B', 'é' > 'z', 'a ' = 'a', 'a' collate "C" < 'b'
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["f","t","f","t"]]}
select 'a' collate "de_DE"
--! {"error":"0A000"}

-- Bytes and UUIDs.
select '\x4142'::bytea, 'a\\\000'::bytea || 'b', length('\x4142'::bytea), octet_length('é'::bytea), '\x00ff'::bytea::text, md5('a'::bytea), sha256('a'), '\xff'::bytea > '\x00', x::bytea from (values ('\x4a')) t(x)
--> {"columns":["bytea bytea","?column? bytea","length integer","octet_length integer","text text","md5 text","sha256 bytea","?column? boolean","x bytea"],"rows":[["\\x4142","\\x615c0062","2","2","\\x00ff","0cc175b9c0f1b6a831c399e269772661","\\xca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb","t","\\x4a"]]}
select encode('a\000\\\377', 'escape'), encode('abc', 'hex'), encode(repeat('a', 60)::bytea, 'base64'), encode(repeat('a', 57)::bytea, 'base64'), decode('YW Jj', 'base64'), decode('4A', 'hex'), decode('a\101', 'escape'), convert_to('é', 'UTF8'), convert_from('\xc3a9', 'utf-8')
--> {"columns":["encode text","encode text","encode text","encode text","decode bytea","decode bytea","decode bytea","convert_to bytea","convert_from text"],"rows":[["a\\000\\\\\\377","616263","YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh\nYWFh","YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh\n","\\x616263","\\x4a","\\x6141","\\xc3a9","é"]]}
select decode('4', 'hex')
--> {"error":"22023"}
select convert_from('\xff', 'UTF8')
--> {"error":"22021"}
select x::uuid, x::uuid::text, x::uuid < 'ffeebc99-9c0b-4ef8-bb6d-6bb9bd380a11', x::uuid > '00eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' from (values ('{A0EEBC999C0B4EF8BB6D6BB9BD380A11}')) t(x)
--> {"columns":["x uuid","x text","?column? boolean","?column? boolean"],"rows":[["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","t","t"]]}
select x::uuid from (values ('nope')) t(x)
--> {"error":"22P02"}

-- Patterns.
select 'a_b' like 'a\_b', 'axb' like 'a\_b', '50%' like '%\%', 'a\b' like 'a\\b', 'a%' like 'a#%' escape '#', 'a\' like 'a\' escape '', 'a#' like 'a##' escape '#', 'É' ilike 'é', 'é' like '_', 'a' not like 'A', 'a' not ilike 'A', 'ab' like 'a\b', 'A_' ilike 'a\_', 'é' like '\é', 'é_' like '_\_'
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","f","t","t","t","t","t","t","t","t","f","t","t","t","t"]]}
select name like name || '%', name ilike 'A' || '\n%', name like any (array['a%', 'b%']), name not like all (array['a%', null]), name like any (tags), name ~ any ('{^a,^b}') from emp
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","t","f","f","t"],["t","f","t","∅","f","t"],["t","f","f","∅","∅","f"],["t","f","f","∅","∅","f"],["t","f","f","∅","f","f"]]}
select 'ab' like 'a\'
--> {"error":"22025"}
select 'a' like 'a' escape 'xy'
--> {"error":"22025"}
select 1 like '1'
--> {"error":"42883"}
select 'abc' similar to 'a%', 'abc' similar to 'a.c', 'abc' similar to '(a|b)+_', 'a%' similar to 'a#%' escape '#', 'a_' not similar to '[a-c][_]', 'ab' similar to '[[:alpha:]]{2}', substring('foobar' similar '%#"o_b#"%' escape '#'), substring('foobar' from '#"o_b#"%' for '#')
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","substring text","substring text"],"rows":[["t","f","t","t","f","t","oob","∅"]]}
select 'ABC' ~* 'b', 'abc' !~ 'B', 'abc' !~* 'B', 'a cat' ~ '\ycat\y', 'écat' ~ '\mcat', 'foobar' ~ 'foo(?=bar)', 'abab' ~ '^(ab)\1$', E'a\nb' ~ 'a.b', E'a\n' ~ 'a$', E'a\nb' ~ '(?n)^b', 'é' ~ '^\w$', 'é' ~ '[[:alpha:]]', 'a]' ~ '[]]', 'a-' ~ '[a-]{2}', 'a.b' ~ '***=a.b', 'a b' ~ '(?x)a \  b # c', 'A' ~ '\x41', '{' ~ '{', '5' ~ '[\d.]', 'a' ~ ''
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","f","t","f","t","t","t","f","t","t","t","t","t","t","t","t","t","t","t"]]}
select name ~ ('^' || left(name, 1)), regexp_like(name, '^D', 'i'), regexp_like(name, 'n{2}') from emp
--> {"columns":["?column? boolean","regexp_like boolean","regexp_like boolean"],"rows":[["t","f","t"],["t","f","f"],["t","f","f"],["t","t","f"],["t","f","f"]]}
select 'a' ~ '('
--> {"error":"2201B"}
select 'a' ~ '\q'
--> {"error":"2201B"}
select 'a' ~ '[a'
--> {"error":"2201B"}
select 'a' ~ '*a'
--> {"error":"2201B"}
select 'a' ~ 'a{2,1}'
--> {"error":"2201B"}
select regexp_like('a', 'a', 'g')
--> {"error":"22023"}
select regexp_like('a', 'a', 'z')
--> {"error":"22023"}
select substring('order-123' from '[0-9]+'), substring('ab' from 'a(b)'), substring('ab' from 'x'), substring('abcd' from 'a|ab|abc'), substring('aXbXc' from '^(.*?)X'), substring('a' from '(x)?a')
--> {"columns":["substring text","substring text","substring text","substring text","substring text","substring text"],"rows":[["123","b","∅","abc","a","∅"]]}
select regexp_replace('a1b2', '\d', '#'), regexp_replace('a1b2', '\d', '#', 'g'), regexp_replace('John Smith', '(\w+) (\w+)', '\2, \1'), regexp_replace('abc', 'B', '[\&\\\q\3]', 'i'), regexp_replace('abc', '', '-', 'g'), regexp_replace('baac', 'a*', '-', 'g'), regexp_replace('1234567', '(\d)(?=(\d{3})+$)', '\1,', 'g'), regexp_replace('aaa', '^a', 'b', 'g'), regexp_replace('é é', '\yé', 'x', 'g')
--> {"columns":["regexp_replace text","regexp_replace text","regexp_replace text","regexp_replace text","regexp_replace text","regexp_replace text","regexp_replace text","regexp_replace text","regexp_replace text"],"rows":[["a#b2","a#b#","Smith, John","a[b\\\\q]c","-a-b-c-","-b--c-","1,234,567","baa","x x"]]}
select regexp_replace('abab', 'a', 'x', 2), regexp_replace('ababab', 'a', 'x', 1, 2), regexp_replace('abAb', 'a', 'x', 2, 0, 'i')
--> {"columns":["regexp_replace text","regexp_replace text","regexp_replace text"],"rows":[["abxb","abxbab","abxb"]]}
select regexp_match('order-123', '([a-z]+)-(\d+)'), regexp_match('ab', 'B', 'i'), regexp_match('a', 'x'), regexp_match('a', '(x)?a'), (regexp_match('a1', '\d'))[1]
--> {"columns":["regexp_match text[]","regexp_match text[]","regexp_match text[]","regexp_match text[]","regexp_match text"],"rows":[["{order,123}","{b}","∅","{NULL}","1"]]}
select regexp_matches('a1b2', '([a-z])(\d)', 'g')
--> {"columns":["regexp_matches text[]"],"rows":[["{a,1}"],["{b,2}"]]}
select * from regexp_matches('a1b2', '\d') m
--> {"columns":["m text[]"],"rows":[["{1}"]]}
select regexp_split_to_array('a b  c', '\s+'), regexp_split_to_array('abc', ''), regexp_split_to_array(',a,', ','), regexp_split_to_array('', ','), regexp_split_to_array('a b', '\s*'), regexp_split_to_array('aXb', 'x', 'i')
--> {"columns":["regexp_split_to_array text[]","regexp_split_to_array text[]","regexp_split_to_array text[]","regexp_split_to_array text[]","regexp_split_to_array text[]","regexp_split_to_array text[]"],"rows":[["{a,b,c}","{a,b,c}","{\"\",a,\"\"}","{\"\"}","{a,b}","{a,b}"]]}
select regexp_split_to_table('a,b', ','), regexp_split_to_table('aXbxc', 'x', 'i')
--> {"columns":["regexp_split_to_table text","regexp_split_to_table text"],"rows":[["a","a"],["b","b"],["∅","c"]]}
select regexp_count('ababa', 'a'), regexp_count('ababa', 'A', 2, 'i'), regexp_substr('a1b22', '\d+'), regexp_substr('a1b22', '\d+', 1, 2), regexp_substr('a1b22', '([a-z])(\d+)', 2, 1, '', 2), regexp_substr('a', 'x'), regexp_instr('éa1', '\d'), regexp_instr('a1b22', '\d+', 1, 2, 1), regexp_instr('a', 'x'), regexp_instr('ab', 'a(b)', 1, 1, 0, '', 1)
--> {"columns":["regexp_count integer","regexp_count integer","regexp_substr text","regexp_substr text","regexp_substr text","regexp_substr text","regexp_instr integer","regexp_instr integer","regexp_instr integer","regexp_instr integer"],"rows":[["3","2","1","22","22","∅","3","6","0","2"]]}

-- Number formats.
select to_char(x, '999'), to_char(x, '9,999.99'), to_char(x, 'FM9,999.99'), to_char(x, '0000.0'), to_char(x, 'FM990.00'), to_char(x, 'S999'), to_char(x, '999S'), to_char(x, '999MI'), to_char(x, 'MI999'), to_char(x, '999PR'), to_char(x, 'FM999.9PR'), to_char(x, 'SG999'), to_char(x, 'PL999'), to_char(x, 'L9G999D9'), to_char(x, '"$"990.9%'), to_char(x, '.99'), to_char(x, 'FM999th'), to_char(x, '99.'), to_char(x, 'FM$9999.909') from (values (0), (0.5), (-0.004), (12), (-12.345), (1234.5), (99999)) t(x)
--> {"columns":["to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text"],"rows":[["   0","      .00","0."," 0000.0","0.00","  +0","  0+","  0 ","   0","   0 ","0.","+  0","+   0","       .0","$   0.0%"," .##","0th","  0","$.00"],["   1","      .50",".5"," 0000.5","0.50","  +1","  1+","  1 ","   1","   1 ",".5","+  1","+   1","       .5","$   0.5%"," .##","1st","  1","$.50"],["   0","      .00","0."," 0000.0","0.00","  +0","  0+","  0 ","   0","   0 ","0.","+  0","+   0","       .0","$   0.0%"," .##","0th","  0","$-.004"],["  12","    12.00","12."," 0012.0","12.00"," +12"," 12+"," 12 ","  12","  12 ","12.","+ 12","+  12","     12.0","$  12.0%"," .##","12th"," 12","$12.00"],[" -12","   -12.35","-12.35","-0012.3","-12.35"," -12"," 12-"," 12-","- 12"," <12>","<12.3>","- 12","  -12","    -12.3","$ -12.3%","-.##","-12","-12","$-12.345"],[" ###"," 1,234.50","1,234.5"," 1234.5","###.##","+###","###+","### "," ###"," ### ","###.#","+###","+ ###","  1,234.5","$ ###.#%"," .##","###"," ##.","$1234.50"],[" ###"," #,###.##","#,###.##"," ####.#","###.##","+###","###+","### "," ###"," ### ","###.#","+###","+ ###","  #,###.#","$ ###.#%"," .##","###"," ##.","$####.###"]]}
select to_char(5, 'fm00'), to_char(5::int8, '9.9'), to_char(1.25::float8, '9.9'), to_char(-0.01::float8, '9.9'), to_char(1234.567::real, '9999.999'), to_char(1 / 3.0, '0.999'), to_char(1, '')
--> {"columns":["to_char text","to_char text","to_char text","to_char text","to_char text","to_char text","to_char text"],"rows":[["05"," 5.0"," 1.2"," -.0"," 1234.57"," 0.333",""]]}
select to_char(1, '9.9.9')
--> {"error":"42601"}
select to_char(1, 'RN')
--! {"error":"0A000"}
select to_number('1,234.50', '9,999.99'), to_number('-12', '999'), to_number('12,454.8-', '99G999D9S'), to_number('$1,234.567', 'L9,999.99'), to_number('<12>', '999PR'), to_number('12345', '999'), to_number('12-', '99MI'), to_number('42', '9,999'), to_number('1', '')
--> {"columns":["to_number numeric","to_number numeric","to_number numeric","to_number numeric","to_number numeric","to_number numeric","to_number numeric","to_number numeric","to_number numeric"],"rows":[["1234.50","-12","-12454.8","1234.56","-12","123","-12","42","∅"]]}
select to_number(x, f) from (values ('1.5', '9.9')) t(x, f)
--> {"columns":["to_number numeric"],"rows":[["1.5"]]}
select to_number('x', '9')
--> {"error":"22P02"}

-- The session.
select current_user, session_user, user, current_role, current_schema, current_schema(), current_schemas(false), current_schemas(true), current_setting('TimeZone'), current_setting('nope', true), pg_backend_pid() >= 0, version() like 'PostgreSQL %', current_database() = current_catalog, pg_catalog.lower('A'), 1 operator(pg_catalog.+) 1
--> {"columns":["current_user name","session_user name","user name","current_role name","current_schema name","current_schema name","current_schemas name[]","current_schemas name[]","current_setting text","current_setting text","?column? boolean","?column? boolean","?column? boolean","lower text","?column? integer"],"rows":[["postgres","postgres","postgres","postgres","public","public","{public}","{pg_catalog,public}","UTC","∅","t","t","t","a","2"]]}
select current_setting('memory_limit')
--> {"error":"42704"}
select public.lower('A')
--> {"error":"42883"}
select right(s, n), right(s, n + 1) from (values ('abc', (-2147483648)::int)) v(s, n)
--> {"columns":["right text","right text"],"rows":[["abc",""]]}
select 'a' ~ '\x616263'
--! {"error":"0A000"}
