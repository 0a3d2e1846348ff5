package functions

import (
	"cmp"
	"slices"
	"strings"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

func jsonbScalar(args []string) (string, bool, error) {
	v, want := document(args[0]), "number"
	if args[1] == "boolean" {
		want = "boolean"
	}
	if v != "null" && v.kind() != want {
		return "", false, invalid("cannot cast jsonb %s to type %s", v.kind(), args[1])
	}
	return string(v), v != "null", nil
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

// entries returns the text of each member, with its key if it has one.
func (v value) entries() (list []string) {
	for key, member := range v.members() {
		list = append(list, entry(key, member))
	}
	return list
}

func entry(key, member value) string {
	if key == "" {
		return string(member)
	}
	return string(key + ": " + member)
}

// holding returns a container of v's kind with other entries.
func (v value) holding(entries []string) value {
	return v[:1] + value(strings.Join(entries, ", ")) + v[len(v)-1:]
}

func normalized(v value, err error) (string, error) {
	if err != nil {
		return "", err
	}
	normal, err := pgvalue.NormalizeJSONB([]byte(v))
	return string(normal), err
}

func jsonbConcat(args []string) (string, error) {
	x, y := value(args[0]), value(args[1])
	for _, v := range []*value{&x, &y} {
		if !v.isArray() && (args[0][0] != '{' || args[1][0] != '{') {
			*v = "[" + *v + "]"
		}
	}
	return normalized(x.holding(append(x.entries(), y.entries()...)), nil)
}

// jsonbRemove removes by a "key", some "keys", an "index" or a "path".
func jsonbRemove(account *scratch.Account, args []string) (string, error) {
	by, v, steps := args[0], value(args[1]), []*string{&args[2]}
	if by == "keys" || by == "path" {
		steps = unpack(args[2])
	}
	switch {
	case !v.isContainer():
		return "", invalid("cannot delete from scalar")
	case by == "index" && v.isObject():
		return "", invalid("cannot delete from object using integer index")
	case v.isEmpty():
		return args[1], nil
	case by == "index" || by == "path":
		rest, err := v.replace(account, steps, "", false)
		return string(rest), err
	}
	doomed := map[value]bool{}
	for _, name := range steps {
		if name != nil {
			doomed[value(JSONString(*name))] = true
		}
	}
	var kept []string
	for key, member := range v.members() {
		if !doomed[cmp.Or(key, member)] {
			kept = append(kept, entry(key, member))
		}
	}
	return string(v.holding(kept)), nil
}

func jsonbSet(account *scratch.Account, args []string) (string, error) {
	v, create := value(args[0]), optional(args, 3, "t") == "t"
	switch {
	case !v.isContainer():
		return "", invalid("cannot set path in scalar")
	case v.isEmpty() && !create:
		return args[0], nil
	}
	return normalized(v.replace(account, unpack(args[1]), value(args[2]), create))
}

// isEmpty reports whether a jsonb value has no members. PostgreSQL does not check a path into one.
func (v value) isEmpty() bool { return v == "[]" || v == "{}" }

// replace puts a value at a path, or removes what is there if the value is empty.
func (v value) replace(account *scratch.Account, path []*string, with value, create bool) (_ value, err error) {
	if len(path) > 0 && path[0] == nil {
		return "", sqlerr.New(sqlerr.NullValueNotAllowed, "a path element is null")
	} else if len(path) == 0 || !v.isContainer() {
		return v, nil
	}
	// Each level of the path copies what it holds.
	if err := cmp.Or(account.Err(), account.Charge(len(v))); err != nil {
		return "", err
	}
	entries, key := v.entries(), value(JSONString(*path[0]))
	i := slices.IndexFunc(entries, func(e string) bool { return strings.HasPrefix(e, string(key)) })
	if v.isArray() {
		i, err = pathIndex(*path[0])
		if err != nil {
			return "", sqlerr.New(sqlerr.InvalidTextRepresentation, `a path element is not an integer: "%s"`, pgvalue.Excerpt([]byte(*path[0])))
		}
		key = ""
		if i < 0 {
			i += len(entries)
		}
	}
	switch found := 0 <= i && i < len(entries); {
	case found && len(path) > 1:
		with, err = v.follow(new(stepOf(path[0])), true).replace(account, path[1:], with, create)
		if err != nil {
			return "", err
		}
		entries[i] = entry(key, with)
	case found && with == "":
		entries = slices.Delete(entries, i, i+1)
	case found:
		entries[i] = entry(key, with)
	case create && len(path) == 1:
		entries = slices.Insert(entries, max(0, min(i, len(entries))), entry(key, with))
	}
	return v.holding(entries), nil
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
		out.write(entry(key, ""))
		member.writePretty(out, indent+step)
		separator = ",\n"
	}
	out.write("\n")
	out.pad(indent)
	out.write(string(v[len(v)-1:]))
}
