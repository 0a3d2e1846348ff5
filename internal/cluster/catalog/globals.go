package catalog

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// GlobalClass is a feature's class of global objects, each defined by a G and stored under "class/id". Unlike the values
// of a Space they are definitions: a Delta changes them, they share the definitions' version, and they count towards their limit.
type GlobalClass[G schema.Global] struct{ class schema.Class }

// globalDecoders has an entry for each class. It is filled while packages are initialized.
var globalDecoders = map[schema.Class]func(value []byte) (schema.Global, error){}

// NewGlobalClass registers a class. Call it only to initialize a package's variable.
func NewGlobalClass[G schema.Global](class schema.Class) GlobalClass[G] {
	reservePrefix(string(class))
	globalDecoders[class] = func(value []byte) (schema.Global, error) {
		var g G
		err := json.Unmarshal(value, &g)
		return g, err
	}
	return GlobalClass[G]{class}
}

// ByID returns an object, or the zero G.
func (c GlobalClass[G]) ByID(s *Snapshot, id schema.GlobalID) G {
	g, _ := s.globals[schema.GlobalObject(c.class, id)].(G)
	return g
}

// Named returns an object, or the zero G.
func (c GlobalClass[G]) Named(s *Snapshot, name string) G {
	g, _ := s.GlobalNamed(c.class, name).(G)
	return g
}

// All lists the objects by name.
func (c GlobalClass[G]) All(s *Snapshot) (all []G) {
	for o, g := range s.globals {
		if o.GlobalClass == c.class {
			all = append(all, g.(G))
		}
	}
	slices.SortFunc(all, func(a, b G) int { return cmp.Compare(a.GlobalName(), b.GlobalName()) })
	return all
}

// Global returns a global object of any class, or nil.
func (d *definitions) Global(o schema.Object) schema.Global { return d.globals[o] }

// GlobalNamed returns a global object, or nil.
func (d *definitions) GlobalNamed(class schema.Class, name string) schema.Global {
	for o, g := range d.globals {
		if o.GlobalClass == class && g.GlobalName() == name {
			return g
		}
	}
	return nil
}

// globalNamesUnique reports whether no two objects of a class share a name.
func (d *definitions) globalNamesUnique() bool {
	type name struct {
		class schema.Class
		name  string
	}
	names := make(map[name]bool, len(d.globals))
	for o, g := range d.globals {
		names[name{o.GlobalClass, g.GlobalName()}] = true
	}
	return len(names) == len(d.globals)
}

func globalKey(o schema.Object) string { return idKey(string(o.GlobalClass), o.Global) }

func (b *builder) applyGlobal(class schema.Class, name string, change kv.KV) error {
	id, err := strconv.ParseInt(name, 10, 64)
	if err != nil {
		return err
	}
	globals, o := b.writableDefinitions().globals, schema.GlobalObject(class, schema.GlobalID(id))
	if change.Deleted {
		delete(globals, o)
		return nil
	}
	globals[o], err = globalDecoders[class](change.Value)
	return err
}
