package bind

import (
	"strings"

	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

func init() {
	for _, subject := range []string{"text", "bpchar"} {
		custom("~~ ~~* !~~ !~~*("+subject+",text)", like)
		custom("~ ~* !~ !~*("+subject+",text)", func(b *binder, c *call) expr {
			flags := ""
			if strings.HasSuffix(c.name, "*") {
				flags = "i"
			}
			return negatedIf(c.name[0] == '!', b.matches(b.shown(c.written[0]), c.args[1], text(flags)))
		})
	}
	// The parser writes these for ESCAPE and SIMILAR TO.
	custom("like_escape(text,text)", func(b *binder, c *call) expr { return b.folded("pg_like_escape", c.args...) })
	custom("similar_to_escape(text)", func(b *binder, c *call) expr { return b.folded("pg_similar", c.args[0], text(`\`)) })
	custom("similar_to_escape(text,text)", func(b *binder, c *call) expr { return b.folded("pg_similar", c.args...) })

	custom("regexp_like(text,text)", func(b *binder, c *call) expr { return b.matches(c.args[0], c.args[1], text("")) })
	custom("regexp_like(text,text,text)", func(b *binder, c *call) expr { return b.matches(c.args[0], c.args[1], c.args[2]) })
	custom("substring(text,text)", regexpSubstring)
	custom("regexp_replace(text,text,text)", regexpReplace)
	custom("regexp_replace(text,text,text,text)", regexpReplace)
	custom("substring(text,text,text)", func(b *binder, c *call) expr {
		return b.builtin(textType, "pg_regexp_substring", c.args[0], b.folded("pg_similar", c.args[1:]...))
	})
	for _, params := range []string{"int4", "int4,int4", "int4,int4,text"} {
		inGo("regexp_replace(text,text,text,"+params+") text", "pg_regexp_replace_from")
	}
	// Each of these takes any leading part of its optional arguments.
	for _, f := range []struct{ name, required, optional, result string }{
		{"regexp_match", "text,text", "text", "text[]"},
		{"regexp_split_to_array", "text,text", "text", "text[]"},
		{"regexp_count", "text,text", "int4 text", "int4"},
		{"regexp_substr", "text,text", "int4 int4 text int4", "text"},
		{"regexp_instr", "text,text", "int4 int4 int4 text int4", "int4"},
	} {
		params := append([]string{f.required}, strings.Fields(f.optional)...)
		for n := range params {
			inGo(f.name+"("+strings.Join(params[:n+1], ",")+") "+f.result, "pg_"+f.name)
		}
	}
	for _, params := range []string{"(text,text)", "(text,text,text)"} {
		returning("regexp_split_to_table"+params, func(b *binder, c *call) *rowSet {
			return setOf(b.apply("regexp_split_to_array", c.args...), "")
		})
		returning("regexp_matches"+params, func(b *binder, c *call) *rowSet {
			all := nestedList(b.builtin(textType, "pg_regexp_matches", c.args...))
			return &rowSet{list: all, columns: func(element tree.Scalar) []column {
				return []column{{"", expr{node: element, dataType: textType.array()}}}
			}}
		})
	}
}

func like(b *binder, c *call) expr {
	subject, pattern := c.args[0], c.args[1]
	known, isKnown := pattern.known()
	// The padding of a CHAR(n) cannot matter to a pattern that ends in % and can match no space otherwise.
	if !isKnown || !strings.HasSuffix(known, "%") || strings.ContainsAny(known, `\ _`) {
		subject = b.shown(c.written[0])
	}
	word := " LIKE "
	if strings.HasSuffix(c.name, "*") {
		word = " ILIKE "
	}
	if c.name[0] == '!' {
		word = " NOT" + word
	}
	if isKnown && !strings.Contains(known, `\`) {
		return typed(boolType, "($1"+word+"$2)", subject, pattern)
	}
	return typed(boolType, "($1"+word+`$2 ESCAPE '\')`, subject, b.folded("pg_like_escape", pattern, text(`\`)))
}

// nativeExtraction is functions.NativeExtraction for a pattern and flags that are known.
func nativeExtraction(pattern, flags expr) (native expr, groups int, ok bool) {
	p, patternKnown := pattern.known()
	f, flagsKnown := flags.known()
	if !patternKnown || !flagsKnown {
		return expr{}, 0, false
	}
	p, groups, ok = functions.NativeExtraction(p, f)
	return text(p), groups, ok
}

func regexpSubstring(b *binder, c *call) expr {
	if native, groups, ok := nativeExtraction(c.args[1], text("")); ok {
		return b.expand(textType, "CASE WHEN regexp_matches($1, $2) THEN regexp_extract($1, $2, $3) END", c.args[0], native, integer(min(groups, 1)))
	}
	return b.builtin(textType, "pg_regexp_substring", c.args...)
}

func regexpReplace(b *binder, c *call) expr {
	if native, groups, ok := nativeExtraction(c.args[1], append(c.args, text(""))[3]); ok {
		if replacement, known := c.args[2].known(); known && functions.IsNativeReplacement(replacement, groups) {
			return named(textType, "regexp_replace", c.args[0], native, text(replacement))
		}
	}
	return b.builtin(textType, "pg_regexp_replace", c.args...)
}

// matches leaves a regular expression to the engine when it can say the same in the engine's syntax.
func (b *binder) matches(subject, pattern, flags expr) expr {
	p, patternKnown := pattern.known()
	if f, flagsKnown := flags.known(); patternKnown && flagsKnown {
		native, ok, err := functions.NativePattern(p, f)
		b.must(err)
		if ok {
			return named(boolType, "regexp_matches", subject, text(native))
		}
	}
	return b.builtin(boolType, "pg_regexp_like", subject, pattern, flags)
}
