package extract

import (
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/sql/ddl"
)

// SourceClass is the class of sources among the global objects.
const SourceClass schema.Class = "source"

// Sources finds the sources in a snapshot.
var Sources = catalog.NewGlobalClass[*Source](SourceClass)

// Source is a database or a place with files, from which extracts are copied. Its JSON is a storage format.
type Source struct {
	ID   schema.GlobalID `json:"id"`
	Name string          `json:"name"`
	// Address is the URL without anything secret.
	Address string `json:"address"`
	// Sealed is all the options, encrypted with a key that comes from the cluster's secret.
	Sealed []byte `json:"sealed"`
	// Connections bounds those that the whole cluster has open at once.
	Connections int `json:"connections"`
}

// Object implements schema.Global.
func (s *Source) Object() schema.Object { return schema.GlobalObject(SourceClass, s.ID) }

// GlobalName implements schema.Global.
func (s *Source) GlobalName() string { return s.Name }

// Scheme returns that of the source's URL.
func (s *Source) Scheme() string {
	scheme, _, _ := strings.Cut(s.Address, ":")
	return scheme
}

// findSource returns a source that must exist, or nil if it need not and does not.
func findSource(d *ddl.Definer, name string, missingOK bool) (*Source, error) {
	g, err := d.Global(SourceClass, name, missingOK)
	source, _ := g.(*Source)
	return source, err
}

// UsableSource returns a source from which the role may copy.
func UsableSource(d *ddl.Definer, name string) (*Source, error) {
	source, err := findSource(d, name, false)
	if err != nil {
		return nil, err
	}
	return source, d.Require(source.Object(), schema.Usage)
}

func (s *Service) createSource(d *ddl.Definer, st *CreateSource) error {
	if st.IfNotExists && Sources.Named(d.Snapshot, st.Name) != nil {
		d.Notices = append(d.Notices, sqlerr.New(sqlerr.DuplicateObject, "source %q already exists, skipping", st.Name))
		return nil
	}
	source, err := s.define(Source{ID: schema.GlobalID(d.NewID()), Name: st.Name}, secured(st.Options, nil))
	if err != nil {
		return err
	}
	return d.PutGlobal(source)
}

func (s *Service) alterSource(d *ddl.Definer, st *AlterSource) error {
	old, err := findSource(d, st.Name, st.IfExists)
	if old == nil {
		return err
	}
	source := new(*old)
	if st.NewName != "" {
		source.Name = st.NewName
		return d.PutGlobal(source)
	}
	a, err := s.unseal(old)
	if err == nil {
		err = checkReset(a.options, st.Reset)
	}
	if err == nil {
		source, err = s.define(*old, secured(a.options.Without(st.Reset...).With(st.Set...), a.url))
	}
	if err != nil {
		return err
	}
	if originOf(source) != originOf(old) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "source %q has %s, and cannot be changed to have %s", old.Name, originOf(old), originOf(source))
	}
	return d.PutGlobal(source)
}
