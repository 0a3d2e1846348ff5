package schema

import "slices"

// Option is an entry of a WITH clause.
type Option struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Options is a WITH clause, in which no name comes twice.
type Options []Option

// Get returns an option's value; empty if it is absent.
func (o Options) Get(name string) string {
	if i := slices.IndexFunc(o, func(option Option) bool { return option.Name == name }); i >= 0 {
		return o[i].Value
	}
	return ""
}

// Without returns the options that have none of the names.
func (o Options) Without(names ...string) Options {
	return slices.DeleteFunc(slices.Clone(o), func(option Option) bool { return slices.Contains(names, option.Name) })
}

// With returns the options with some added or replaced.
func (o Options) With(set ...Option) Options {
	for _, option := range set {
		o = append(o.Without(option.Name), option)
	}
	return o
}
