package functions

import (
	"cmp"
	"strings"

	"hyades/internal/base/scratch"
	"hyades/internal/base/udf"
)

// jsonKernels read a document in place. The engine's own functions would respell its numbers and containers.
var jsonKernels = func() map[string]udf.Function {
	all := map[string]udf.Function{
		"pg_json_typeof": udf.Of(func(in []udf.Value, out *udf.Result) error {
			out.Text = document(in[0].Text).kind()
			return nil
		}, udf.Text, udf.Text),
		"pg_json_length": udf.Of(jsonLength, udf.Int4, udf.Text),
		"pg_json_string": charged(udf.Of(func(in []udf.Value, out *udf.Result) error {
			out.SetBytes(appendJSONString(out.Buffer(), in[0].Text))
			return nil
		}, udf.Text, udf.Text)),
		"pg_jsonb_scalar":   withSettings(udf.Text, udf.Text, jsonbScalar),
		"pg_jsonb_integer":  withSettings(udf.Int8, udf.Text, jsonbInteger),
		"pg_jsonb_has":      charged(withSettings(udf.Bool, udf.Text, jsonbHas)),
		"pg_jsonb_has_any":  jsonbHasKeys(false),
		"pg_jsonb_has_all":  jsonbHasKeys(true),
		"pg_jsonb_contains": {Takes: []udf.Type{udf.Text, udf.Text}, Gives: udf.Bool, Prepare: jsonbContains},
	}
	for by, compile := range map[string]func(string) []pathStep{"field": fieldPath, "element": elementPath, "path": stepsOf} {
		for suffix, asText := range map[string]bool{"": false, "_text": true} {
			all["pg_json_"+by+suffix] = accessor{compile: compile, asText: asText}.function()
			all["pg_jsonb_"+by+suffix] = accessor{compile: compile, asText: asText, jsonb: true, scalarIsArray: by == "element"}.function()
		}
	}
	return all
}()

// pathStep selects a member of an object, of an array, of either or of neither.
type pathStep struct {
	name    string
	quoted  value // the name as jsonb spells it; empty if the step is no key
	index   int
	isIndex bool
}

func keyStep(name string) pathStep { return pathStep{name: name, quoted: value(JSONString(name))} }

func fieldPath(name string) []pathStep { return []pathStep{keyStep(name)} }

func elementPath(index string) []pathStep { return []pathStep{{index: integer(index), isIndex: true}} }

func stepsOf(array string) (path []pathStep) {
	for _, name := range unpack(array) {
		path = append(path, stepOf(name))
	}
	return path
}

func chargeForPath(account *scratch.Account, array string) error {
	const stepCost = 2 * elementCost // beyond that of an element
	return cmp.Or(chargeFor(account, array), account.Charge(stepCost*strings.Count(array, ",")))
}

// stepOf reads an element of a path, which may be NULL.
func stepOf(name *string) pathStep {
	if name == nil {
		return pathStep{}
	}
	step := keyStep(*name)
	index, err := pathIndex(*name)
	step.index, step.isIndex = index, err == nil
	return step
}

// follow takes a step. In jsonb a key has one spelling and occurs once, so the search ends at the first.
func (v value) follow(step *pathStep, jsonb bool) value {
	switch {
	case v.isArray() && step.isIndex:
		return v.element(step.index)
	case !v.isObject() || step.quoted == "":
		return ""
	case jsonb:
		return v.member(step.quoted)
	}
	return v.field(step.name)
}

// accessor is one of the operators ->, ->>, #> and #>>.
type accessor struct {
	compile       func(setting string) []pathStep
	jsonb, asText bool
	// scalarIsArray is for an index into jsonb, where PostgreSQL keeps a scalar as an array of one.
	scalarIsArray bool
}

func (a accessor) function() udf.Function {
	return udf.Function{Takes: []udf.Type{udf.Text}, Prepare: func(account *scratch.Account, settings []string) (udf.Kernel, error) {
		if err := chargeForPath(account, settings[0]); err != nil {
			return nil, err
		}
		path := a.compile(settings[0])
		return func(in []udf.Value, out *udf.Result) error {
			v, err := a.find(account, in[0].Text, path)
			out.Text, out.Null = string(v), v == "" || a.asText && v == "null"
			if a.asText {
				out.Text = v.text()
			}
			return err
		}, nil
	}}
}

func (a accessor) find(account *scratch.Account, text string, path []pathStep) (value, error) {
	v := value(text)
	if !a.jsonb { // PostgreSQL reads all the strings of json, wanted or not
		if err := checkEscapes(text); err != nil {
			return "", err
		}
		v = document(text)
	}
	if a.scalarIsArray && !v.isContainer() {
		v = "[" + v + "]"
	}
	for i := 0; i < len(path) && v != ""; i++ {
		if len(v) > shortText && account.Err() != nil {
			return "", account.Err()
		}
		v = v.follow(&path[i], a.jsonb)
	}
	return v, nil
}

func jsonLength(in []udf.Value, out *udf.Result) error {
	v := document(in[0].Text)
	if !v.isArray() {
		return invalid("cannot get array length of a JSON %s", v.kind())
	}
	out.Int = int64(v.length())
	return nil
}

// has looks in jsonb for a key, or for a string that is an element or the whole.
func (v value) has(quoted value) bool { return v == quoted || v.member(quoted) != "" }

func jsonbHas(settings []string) (udf.Kernel, error) {
	quoted := value(JSONString(settings[0]))
	return func(in []udf.Value, out *udf.Result) error {
		out.SetBool(value(in[0].Text).has(quoted))
		return nil
	}, nil
}

// jsonbHasKeys is ?& or ?|, which pass over a NULL key.
func jsonbHasKeys(all bool) udf.Function {
	return udf.Function{Takes: []udf.Type{udf.Text}, Gives: udf.Bool, Prepare: func(account *scratch.Account, settings []string) (udf.Kernel, error) {
		if err := chargeFor(account, settings[0]); err != nil {
			return nil, err
		}
		var keys []value
		for _, name := range unpack(settings[0]) {
			if name != nil {
				keys = append(keys, value(JSONString(*name)))
			}
		}
		return func(in []udf.Value, out *udf.Result) error {
			for _, key := range keys {
				if err := account.Err(); err != nil {
					return err
				}
				if value(in[0].Text).has(key) != all {
					out.SetBool(!all)
					return nil
				}
			}
			out.SetBool(all)
			return nil
		}, nil
	}}
}
