package functions

import (
	"cmp"
	"strconv"
	"strings"

	"hyades/internal/base/numeric"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
)

// scalarFor checks that a value can be cast to a type, which is boolean or a number's.
func (v value) scalarFor(typeName string) error {
	want := "number"
	if typeName == "boolean" {
		want = "boolean"
	}
	if v != "null" && v.kind() != want {
		return invalid("cannot cast jsonb %s to type %s", v.kind(), typeName)
	}
	return nil
}

// jsonbScalar gives the text to read as the type that it is given the name of.
func jsonbScalar(settings []string) (udf.Kernel, error) {
	typeName := settings[0]
	return func(in []udf.Value, out *udf.Result) error {
		out.Text, out.Null = in[0].Text, in[0].Text == "null"
		return value(in[0].Text).scalarFor(typeName)
	}, nil
}

// jsonbInteger is jsonbScalar for an integer type. It gives the rounded number.
func jsonbInteger(settings []string) (udf.Kernel, error) {
	typeName := settings[0]
	return func(in []udf.Value, out *udf.Result) (err error) {
		text := in[0].Text
		out.Null = text == "null"
		if err := value(text).scalarFor(typeName); err != nil || out.Null {
			return err
		}
		if strings.Contains(text, ".") {
			x, _ := numeric.Parse(text) // jsonb has only plain decimals
			text = x.Round(0, numeric.HalfAway).String()
		}
		out.Int, err = strconv.ParseInt(text, 10, 64)
		if err != nil {
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", typeName)
		}
		return nil
	}, nil
}

// canonicalNumbers drops the zeros that end a fraction, so that equal documents have equal text.
func canonicalNumbers(s string) string {
	if !mayEndAFractionInZero(s) {
		return s
	}
	var out strings.Builder
	copied := 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			i = closingQuote(s, i)
		case '.':
			end := i + 1 + leadingDigits(s[i+1:])
			out.WriteString(s[copied:i])
			out.WriteString(strings.TrimSuffix(strings.TrimRight(s[i:end], "0"), "."))
			copied = end
		}
	}
	out.WriteString(s[copied:])
	return out.String()
}

// mayEndAFractionInZero is a quick test that takes no notice of strings.
func mayEndAFractionInZero(s string) bool {
	for {
		point := strings.IndexByte(s, '.')
		if point < 0 {
			return false
		}
		last := point + leadingDigits(s[point+1:])
		if s[last] == '0' {
			return true
		}
		s = s[last+1:]
	}
}

func jsonbContains(account *scratch.Account, _ []string) (udf.Kernel, error) {
	return func(in []udf.Value, out *udf.Result) error {
		if err := chargeFor(account, in[0].Text, in[1].Text); err != nil {
			return err
		}
		whole, part := value(canonicalNumbers(in[0].Text)), value(canonicalNumbers(in[1].Text))
		if whole.isArray() && !part.isContainer() { // only at the top
			part = "[" + part + "]"
		}
		out.SetBool(whole.contains(account, part))
		return account.Err()
	}, nil
}

// contains gives up, with false, once the statement has ended.
func (v value) contains(account *scratch.Account, part value) bool {
	if !part.isContainer() || v == "" || v[0] != part[0] {
		return v == part
	}
	if account.Err() != nil {
		return false
	}
	find := v.member
	if len(part) > shortText/8 { // it may have too many members to search for each
		index := map[value]value{}
		for key, member := range v.members() {
			index[cmp.Or(key, member)] = member
		}
		find = func(spelling value) value { return index[spelling] }
	}
	for key, member := range part.members() {
		if find(cmp.Or(key, member)).contains(account, member) {
			continue
		}
		if key != "" || !member.isContainer() || !v.anyContains(account, member) {
			return false
		}
	}
	return true
}

func (v value) anyContains(account *scratch.Account, part value) bool {
	for _, member := range v.members() {
		if member.contains(account, part) {
			return true
		}
	}
	return false
}

func jsonbPretty(account *scratch.Account, args []string) (string, error) {
	out := &output{account: account}
	value(args[0]).writePretty(out, 0)
	return out.text.String(), cmp.Or(out.err, account.Err())
}

func (v value) writePretty(out *output, indent int) {
	const step = 4
	if !v.isContainer() {
		out.write(string(v))
		return
	}
	out.write(string(v[:1]))
	separator := "\n"
	for key, member := range v.members() {
		if out.err != nil || out.account.Err() != nil {
			return
		}
		out.write(separator)
		out.pad(indent + step)
		if key != "" {
			out.write(string(key), ": ")
		}
		member.writePretty(out, indent+step)
		separator = ",\n"
	}
	out.write("\n")
	out.pad(indent)
	out.write(string(v[len(v)-1:]))
}
