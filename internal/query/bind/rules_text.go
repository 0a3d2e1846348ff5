package bind

import (
	"strconv"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

func init() { defineText(); defineSlices(); defineBytes() }

// bounded returns a template for a count that fails if it would make too large a value. The
// check must be inside the call, which the engine may evaluate early whatever CASE is around it.
func bounded(size, count string) string {
	return tooLargeIf(size+" > "+largestValue(), count)
}

func tooLargeIf(condition, otherwise string) string {
	return guarded(condition, sqlerr.ProgramLimitExceeded, "requested length too large", otherwise)
}

// largestValue bounds what the engine's functions make, since some build a value outside any limit before they store it.
func largestValue() string { return strconv.Itoa(min(pgvalue.MaxValueSize, scratch.Limit())) }

func replace(b *binder, c *call) expr {
	from, fromKnown := c.args[1].known()
	if to, toKnown := c.args[2].known(); toKnown && (len(to) <= 1 || fromKnown && len(to) <= len(from)) {
		return named(textType, "replace", c.args...)
	}
	// The matches are counted only if there could be too many.
	const growth = "(strlen($1) - strlen(replace($1, $2, ''))) // greatest(strlen($2), 1) * (strlen($3) - strlen($2))"
	tooLarge := "CASE WHEN strlen($1) * strlen($3) > " + largestValue() + " THEN strlen($1) + " + growth + " > " + largestValue() + " END"
	return b.expand(textType, "replace($1, $2, "+tooLargeIf(tooLarge, "$3")+")", c.args...)
}

func defineText() {
	plain("||(text,text) text", "($1 || $2)")
	concatenate := func(b *binder, c *call) expr {
		return typed(textType, "($1 || $2)", b.convert(c.args[0], textType), b.convert(c.args[1], textType))
	}
	custom("||(text,scalar)", concatenate)
	custom("||(scalar,text)", concatenate)
	custom("concat(any...)", func(b *binder, c *call) expr { return named(textType, "concat", lists.Map(c.args, b.shown)...) })
	custom("concat_ws(text,any...)", func(b *binder, c *call) expr { return named(textType, "concat_ws", lists.Map(c.args, b.shown)...) })
	format := func(b *binder, c *call) expr {
		return b.builtin(textType, "pg_format", c.args[0], b.list(textType.array(), lists.Map(c.args[1:], b.shown)))
	}
	custom("format(text)", format)
	custom("format(text,any...)", format)

	plain("length char_length character_length(text) int4", "CAST(length($1) AS INTEGER)")
	plain("octet_length(text) int4", "CAST(strlen($1) AS INTEGER)")
	custom("octet_length(bpchar)", func(b *binder, c *call) expr { return b.apply("octet_length", b.shown(c.written[0])) })
	plain("bit_length(text) int4", "CAST(strlen($1) * 8 AS INTEGER)")
	plain("lower(text) text", "lower($1)")
	plain("upper(text) text", "CASE WHEN contains($1, 'ß') THEN pg_upper($1) ELSE upper($1) END") // the engine would make it ẞ
	inGo("initcap(text) text", "pg_initcap")
	plain("reverse(text) text", "CASE WHEN strlen($1) = length($1) THEN reverse($1) ELSE pg_reverse($1) END") // the engine keeps graphemes whole
	plain("ascii(text) int4", "ascii($1)")
	inGo("chr(int4) text", "pg_chr")
	plain("strpos position(text,text) int4", "CAST(strpos($1, $2) AS INTEGER)")
	plain("starts_with ^@(text,text) bool", "starts_with($1, $2)")
	custom("replace(text,text,text)", replace)
	plain("translate(text,text,text) text", "translate($1, $2, $3)")
	custom("repeat(text,int4)", func(b *binder, c *call) expr {
		return b.expand(textType, "repeat($1, "+bounded("strlen($1) * $2", "$2")+")", c.args...)
	})
	plain("md5(text) text", "md5($1)")
	plain("to_hex(int4) text", "lower(to_hex(CAST($1 AS BIGINT) & 4294967295))")
	plain("to_hex(int8) text", "lower(to_hex($1))")
	inGo("quote_ident(text) text", "pg_quote_ident")
	custom("quote_literal quote_nullable(any)", func(b *binder, c *call) expr {
		quoted := b.builtin(textType, "pg_quote_literal", b.convert(c.args[0], textType))
		if c.name == "quote_nullable" {
			return typed(textType, "COALESCE($1, 'NULL')", quoted)
		}
		return quoted
	})
}

func defineSlices() {
	// The engine counts a start below 1 from the end, and its trim takes more than spaces.
	custom("substr substring(text,int4)", func(b *binder, c *call) expr {
		if n, _ := c.args[1].knownInt(); n > 0 {
			return named(textType, "substr", c.args...)
		}
		return b.expand(textType, "substr($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END)", c.args...)
	})
	custom("substr substring(text,int4,int4)", func(b *binder, c *call) expr {
		start, _ := c.args[1].knownInt()
		if count, ok := c.args[2].knownInt(); ok && start > 0 && count >= 0 {
			return named(textType, "substr", c.args...)
		}
		return b.expand(textType, "CASE WHEN $3 IS NOT NULL THEN "+
			guarded("$3 < 0 AND $1 IS NOT NULL AND $2 IS NOT NULL", sqlerr.SubstringError, "negative substring length not allowed",
				"CASE WHEN $2 < 1 THEN left($1, greatest(0, CAST($2 AS BIGINT) + $3 - 1)) ELSE substr($1, $2, $3) END")+" END", c.args...)
	})
	overlay := func(count string) string {
		return guarded("$3 < 1 AND $1 || $2 || "+count+" IS NOT NULL", sqlerr.SubstringError, "negative substring length not allowed",
			"left($1, $3 - 1) || $2 || substr($1, CASE WHEN $3 + "+count+" < 1 THEN 1 ELSE $3 + "+count+" END)")
	}
	plain("overlay(text,text,int4) text", overlay("length($2)"))
	plain("overlay(text,text,int4,int4) text", overlay("$4"))
	refused("reverse(bytea)", "reverse of a bytea value")
	plain("left(text,int4) text", "left($1, $2)")
	plain("right(text,int4) text", "right($1, CASE WHEN $2 = -2147483648 THEN 2147483647 ELSE $2 END)") // PostgreSQL's negation of it wraps
	plain("ltrim rtrim(text) text", "$0($1, ' ')")
	plain("ltrim rtrim(text,text) text", "$0($1, $2)")
	plain("btrim(text) text", "trim($1, ' ')")
	plain("btrim(text,text) text", "trim($1, $2)")
	pad := func(b *binder, c *call) expr {
		args := append(c.args, text(" "))[:3]
		fill, _ := args[2].known()
		if n, ok := args[1].knownInt(); ok && fill != "" && 0 <= n && n <= maxLength {
			return named(textType, c.name, args...)
		}
		return b.expand(textType, "CASE WHEN $3 = '' THEN left($1, CASE WHEN $2 < 0 THEN 0 ELSE $2 END) ELSE "+c.name+"($1, "+bounded("CAST($2 AS BIGINT) * strlen($3) // greatest(length($3), 1)", "$2")+", $3) END", args...)
	}
	custom("lpad rpad(text,int4)", pad)
	custom("lpad rpad(text,int4,text)", pad)
	custom("split_part(text,text,int4)", func(b *binder, c *call) expr {
		separator, _ := c.args[1].known()
		if n, _ := c.args[2].knownInt(); n != 0 && separator != "" {
			return named(textType, "split_part", c.args...)
		}
		return b.builtin(textType, "pg_split_part", c.args...)
	})
}

func defineBytes() {
	plain("||(bytea,bytea) bytea", "($1 || $2)")
	plain("length octet_length(bytea) int4", "CAST(octet_length($1) AS INTEGER)")
	plain("bit_length(bytea) int4", "CAST(octet_length($1) * 8 AS INTEGER)")
	inGo("substr substring(bytea,int4) bytea", "pg_bytes_from")
	inGo("substr substring(bytea,int4,int4) bytea", "pg_bytes_from_for")
	plain("md5(bytea) text", "md5($1)")
	plain("sha256(bytea) bytea", "unhex(sha256($1))")
	inGo("encode(bytea,text) text", "pg_encode")
	inGo("decode(text,text) bytea", "pg_decode")
	custom("convert_to(text,text)", func(b *binder, c *call) expr {
		return named(of(schema.Bytea), "encode", b.inUTF8(c))
	})
	custom("convert_from(bytea,text)", func(b *binder, c *call) expr {
		return b.builtin(textType, "pg_from_utf8", b.inUTF8(c))
	})
}

// inUTF8 checks the encoding that a call names, and returns the value to convert.
func (b *binder) inUTF8(c *call) expr {
	name, ok := b.setting(c, 1)
	if !ok {
		return nullFrom(c.args[0], c.args[0].dataType)
	}
	if strings.ToUpper(strings.ReplaceAll(name, "-", "")) != "UTF8" {
		b.unsupported(`the encoding "%s"`, name)
	}
	return c.args[0]
}
