-- The first quantifier says whether the whole match is the longest or the shortest.
select substring('id=123&x' from '.*?(\d+)'), substring('id=123&x' from '.*(\d+?)'), substring('xy1234' from 'y*?\d+'), substring('xy1234' from '(?:y*?\d+){1,1}')
--> {"columns":["substring text","substring text","substring text","substring text"],"rows":[["1","3","y1","y1234"]]}
select regexp_match('abc01234xyz', '(.*?)(\d+)(.*)'), regexp_match('abc01234xyz', '(?:(.*?)(\d+)(.*)){1,1}')
--> {"columns":["regexp_match text[]","regexp_match text[]"],"rows":[["{abc,0,\"\"}","{abc,01234,xyz}"]]}
select regexp_replace('<a><b>', '<.*?>', '', 'g'), regexp_replace('x <a><b>', '\s*<.*?>', ''), regexp_replace('<a><b>', '<.*?>|q', '')
--> {"columns":["regexp_replace text","regexp_replace text","regexp_replace text"],"rows":[["","x",""]]}

-- The longest alternative wins, and each part in turn takes what it prefers.
select regexp_match('weeknights', '(week|wee)(night|knights)'), regexp_match('abcd', '(a|ab)(c|bcd)?(d*)'), regexp_match('abab', '(a?(?:ab)?)(.*)')
--> {"columns":["regexp_match text[]","regexp_match text[]","regexp_match text[]"],"rows":[["{wee,knights}","{ab,c,d}","{ab,ab}"]]}
select regexp_match('aab', '(a*)+(b)'), regexp_match('b', '(a*)*b'), regexp_match('b', '(a*?)*b'), regexp_match('ab', '(?:(a)|b)*'), regexp_match('ab', '(a){0}(b)')
--> {"columns":["regexp_match text[]","regexp_match text[]","regexp_match text[]","regexp_match text[]","regexp_match text[]"],"rows":[["{\"\",b}","{\"\"}","{NULL}","{NULL}","{NULL,b}"]]}
select substring('abcdefg' similar 'a*#"%#"g*' escape '#'), substring('abcdefg' similar '%#"d_*#"%' escape '#'), substring('abc' similar 'a#"%' escape '#')
--> {"columns":["substring text","substring text","substring text"],"rows":[["abcdefg","defg","bc"]]}
select '%' similar to '[]%]', 'a' similar to '[^]%]', '_' similar to '[[:alpha:]_]', '.' similar to '[[:alpha:]_]'
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","t","f"]]}

-- Constraints and back references.
select regexp_replace('cat category dog', '\m(cat|category|dog)\M', '[\1]', 'g'), regexp_match('ab', '(?=(a))(ab)'), regexp_substr('a1 b22', '(?<=b)\d|\d\d')
--> {"columns":["regexp_replace text","regexp_match text[]","regexp_substr text"],"rows":[["[cat] [category] [dog]","{ab}","22"]]}
select regexp_match('the the end', '(\w+) \1'), 'aA' ~* '^(a)\1$', 'b' ~ '(a)?b\1*', 'a' ~ '$()|^\1', regexp_match('aabb', '^(?:(.)\1)+$')
--> {"columns":["regexp_match text[]","?column? boolean","?column? boolean","?column? boolean","regexp_match text[]"],"rows":[["{the}","t","f","f","{b}"]]}
select 'xx' ~ '(x)(?=\1)'
--> {"error":"2201B"}
select 'xx' ~ '(x\1)'
--> {"error":"2201B"}

-- Syntax.
select E'a\n' ~ '^[\s\S]+$', E'\n' ~ '\12', 'a' ~ '[\141]', 'aa' ~ '(?x) a { 2 } # two', 'a{,2}' ~ '^a{,2}$', 'नमस्ते' ~ '^\w{4}', 'a' ~* '[[:upper:]]'
--> {"columns":["?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","t","t","t","f","t"]]}
select 'a' ~ 'a**'
--> {"error":"2201B"}
select 'a' ~ '^*'
--> {"error":"2201B"}
select 'a' ~ '[a-c-e]'
--> {"error":"2201B"}
select 'a' ~ '[\w-x]'
--> {"error":"2201B"}

-- A text too long for a search that cannot be cancelled.
select length(m[1]), m[2] from regexp_match(repeat('ab', 60000) || 'c1', '(?:x{200})?((?:ab)*)c(\d)') m
--> {"columns":["length integer","m text"],"rows":[["120000","1"]]}

-- Counted repeats of classes that are large in Unicode.
select x ~ '^[[:alpha:]]{1,255}@[[:alnum:]]{1,255}\.\w{2,255}$', x ~* '^(\w{1,64}[.@]){1,15}\w{2,63}$', x similar to '[[:alpha:]]{1,200}[[:alnum:]_]{0,250}' from (values ('é@b.cd'), ('x')) v(x)
--> {"columns":["?column? boolean","?column? boolean","?column? boolean"],"rows":[["t","t","f"],["f","f","t"]]}
