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

// jsonbEditors copy a document with some change. They keep jsonb's spelling and its order of keys, so
// that the result need not be read again. Those with a path take it last, and jsonb_set then "t" to create.
var jsonbEditors = map[string]udf.Function{
	"pg_jsonb_concat": editor(2, func([]string) edit {
		return func(_ *scratch.Account, dst []byte, in []udf.Value) ([]byte, error) {
			return appendConcatenated(dst, value(in[0].Text), value(in[1].Text)), nil
		}
	}),
	"pg_jsonb_remove_key":  editor(1, func(settings []string) edit { return removeKeys(fieldPath(settings[0])) }),
	"pg_jsonb_remove_keys": editor(1, func(settings []string) edit { return removeKeys(stepsOf(settings[0])) }),
	"pg_jsonb_remove_path": editor(1, func(settings []string) edit { return removeAt(stepsOf(settings[0]), true) }),
	"pg_jsonb_remove_index": editor(1, func(settings []string) edit {
		return removeAt([]pathStep{stepOf(&settings[0])}, false)
	}),
	"pg_jsonb_set": editor(2, jsonbSet),
}

// edit appends the result for some documents.
type edit func(account *scratch.Account, dst []byte, in []udf.Value) ([]byte, error)

func editor(documents int, prepare func(settings []string) edit) udf.Function {
	return udf.Function{Takes: slices.Repeat([]udf.Type{udf.Text}, documents), Prepare: func(account *scratch.Account, settings []string) (udf.Kernel, error) {
		if err := chargeForPath(account, optional(settings, 0, "")); err != nil {
			return nil, err
		}
		apply := prepare(settings)
		return func(in []udf.Value, out *udf.Result) error {
			for i := range in {
				if err := account.Charge(byteCost * len(in[i].Text)); err != nil {
					return err
				}
			}
			text, err := apply(account, out.Buffer(), in)
			if len(text) > pgvalue.MaxValueSize {
				return errTooLong
			}
			out.SetBytes(text)
			return err
		}, nil
	}}
}

// appendKey starts a member of the container that is open at the end of dst. An element's key is empty.
func appendKey(dst []byte, key value) []byte {
	if byteClasses[dst[len(dst)-1]] != opening {
		dst = append(dst, ", "...)
	}
	if key == "" {
		return dst
	}
	return append(append(dst, key...), ": "...)
}

func appendMember(dst []byte, key, member value) []byte {
	return append(appendKey(dst, key), member...)
}

// compareKeys puts shorter keys first.
func compareKeys(x, y value) int {
	a, b := x.text(), y.text()
	return cmp.Or(len(a)-len(b), strings.Compare(a, b))
}

// appendConcatenated merges two objects, of which the second wins. It joins anything else as arrays.
func appendConcatenated(dst []byte, x, y value) []byte {
	if !x.isObject() || !y.isObject() {
		dst = append(dst, '[')
		for _, v := range [...]value{x, y} {
			if v.isArray() {
				v = v[1 : len(v)-1]
			}
			if v != "" {
				dst = appendMember(dst, "", v)
			}
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	yKey, yMember, yRest := cutPair(string(y[1:]))
	for key, member := range x.members() {
		replaced := false
		for yKey != "" && compareKeys(yKey, key) <= 0 {
			replaced = yKey == key
			dst = appendMember(dst, yKey, yMember)
			yKey, yMember, yRest = cutPair(yRest)
		}
		if !replaced {
			dst = appendMember(dst, key, member)
		}
	}
	if yKey == "" {
		return append(dst, '}')
	}
	return append(appendMember(dst, yKey, yMember), yRest...)
}

// cutPair takes the next key and member of an object, which are empty at its end.
func cutPair(s string) (key, member value, rest string) {
	key, rest = cutValue(s)
	member, rest = cutValue(rest)
	return key, member, rest
}

var errScalarRemoval = invalid("cannot delete from scalar")

// removeKeys removes from an array the strings that are equal to them.
func removeKeys(keys []pathStep) edit {
	doomed := map[value]bool{}
	for _, key := range keys {
		doomed[key.quoted] = true
	}
	return func(_ *scratch.Account, dst []byte, in []udf.Value) ([]byte, error) {
		v := value(in[0].Text)
		if !v.isContainer() {
			return nil, errScalarRemoval
		}
		dst = append(dst, v[0])
		for key, member := range v.members() {
			if !doomed[cmp.Or(key, member)] {
				dst = appendMember(dst, key, member)
			}
		}
		return append(dst, v[len(v)-1]), nil
	}
}

func removeAt(path []pathStep, fromObjects bool) edit {
	return func(account *scratch.Account, dst []byte, in []udf.Value) ([]byte, error) {
		switch v := value(in[0].Text); {
		case !v.isContainer():
			return nil, errScalarRemoval
		case v.isObject() && !fromObjects:
			return nil, invalid("cannot delete from object using integer index")
		case v.isEmpty():
			return append(dst, v...), nil
		default:
			return replacement{account: account}.appendAt(dst, v, path)
		}
	}
}

func jsonbSet(settings []string) edit {
	path, create := stepsOf(settings[0]), optional(settings, 1, "t") == "t"
	return func(account *scratch.Account, dst []byte, in []udf.Value) ([]byte, error) {
		switch v := value(in[0].Text); {
		case !v.isContainer():
			return nil, invalid("cannot set path in scalar")
		case v.isEmpty() && !create:
			return append(dst, v...), nil
		default:
			return replacement{account, value(in[1].Text), create}.appendAt(dst, v, path)
		}
	}
}

// isEmpty reports whether a jsonb value has no members. PostgreSQL does not check a path into one.
func (v value) isEmpty() bool { return v == "[]" || v == "{}" }

// replacement puts a value at a path, or removes what is there if the value is empty.
type replacement struct {
	account *scratch.Account
	with    value
	create  bool
}

func (r replacement) appendAt(dst []byte, v value, path []pathStep) (_ []byte, err error) {
	switch {
	case len(path) > 0 && path[0].quoted == "":
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "a path element is null")
	case len(path) == 0 || !v.isContainer():
		return append(dst, v...), nil
	case len(v) > shortText && r.account.Err() != nil:
		return nil, r.account.Err()
	case v.isArray() && !path[0].isIndex:
		return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, `a path element is not an integer: "%s"`, pgvalue.Excerpt([]byte(path[0].name)))
	}
	wanted, ahead := path[0].quoted, path[0].index // ahead counts the elements up to the one that is wanted
	if v.isArray() {
		wanted = ""
		if ahead < 0 {
			ahead += v.length()
		}
	}
	missing := r.create && len(path) == 1
	dst = append(dst, v[0])
	for key, member := range v.members() {
		order := ahead
		if key != "" {
			order = compareKeys(wanted, key)
		}
		ahead--
		if order < 0 && missing {
			dst = appendMember(dst, wanted, r.with)
		}
		missing = missing && order > 0
		switch {
		case order != 0:
			dst = appendMember(dst, key, member)
		case len(path) > 1:
			dst, err = r.appendAt(appendKey(dst, key), member, path[1:])
			if err != nil {
				return nil, err
			}
		case r.with != "":
			dst = appendMember(dst, key, r.with)
		}
	}
	if missing {
		dst = appendMember(dst, wanted, r.with)
	}
	return append(dst, v[len(v)-1]), nil
}
