package schema

// GlobalID names a global object for life.
type GlobalID int64

// Global is the definition of an object that belongs to no schema, and whose class a feature defines.
// Its name is unique within its class. It has an owner, and the one privilege Usage.
type Global interface {
	// Object returns what GlobalObject does for its class and id.
	Object() Object
	GlobalName() string
}

// GlobalObject names a global object.
func GlobalObject(class Class, id GlobalID) Object { return Object{GlobalClass: class, Global: id} }
