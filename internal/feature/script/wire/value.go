package wire

import (
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
)

// Value is a script's value, flattened, so that its parts can be shared and can contain themselves.
// The first node is the whole. Its JSON is a storage format, in jobs.
type Value []Node

// Node is a part of a value. Parts are places in the Value.
type Node struct {
	Kind   Kind    `json:"k,omitempty"`
	Number int64   `json:"n,omitempty"`
	Text   []byte  `json:"t,omitempty"`
	Parts  []int32 `json:"p,omitempty"`
}

// Kind says what a node is.
type Kind uint8

// The kinds, and what they hold.
const (
	None     Kind = iota
	Bool          // Number
	Int           // Number or, if it is too large, Text
	Float         // Number, as bits
	String        // Text; see also DecimalNode
	Bytes         // Text
	List          // Parts
	Tuple         // Parts
	Set           // Parts
	Dict          // Parts: a key, its value, and so on
	Struct        // the same, by name
	Function      // Text: the file's name; Number: the line and column; Parts: the source, and then as for Struct
	Builtin       // Text: its name; Parts: what it is a method of, if anything
	Range         // Text: the call that makes it
	Rows          // Parts: a Header, and then each Row
	Row           // Parts: a Header, and then the values
	Header        // Text: JSON
	Handle        // Text: JSON
	Time          // Text
	Duration      // Number
)

// MaxBytes bounds a value that is sent from one node to another, by Size.
const MaxBytes = 256 << 20

// Size is about the bytes that the value takes in memory.
func (v Value) Size() (n int64) {
	for _, node := range v {
		n += 64 + int64(len(node.Text)+4*len(node.Parts))
	}
	return n
}

// Add appends a node, and returns its place.
func (v *Value) Add(n Node) int32 {
	*v = append(*v, n)
	return int32(len(*v) - 1)
}

// AddRow appends a row to a value that is a list, or is empty.
func (v *Value) AddRow(cells []Arg) {
	if *v == nil {
		v.Add(Node{Kind: List})
	}
	row := Node{Kind: List, Parts: make([]int32, len(cells))}
	for i, cell := range cells {
		row.Parts[i] = v.addCell(cell)
	}
	at := v.Add(row)
	(*v)[0].Parts = append((*v)[0].Parts, at)
}

func (v *Value) addCell(cell Arg) int32 {
	if cell.Null || !cell.Type.Array {
		return v.Add(scalar(cell))
	}
	elements, flat := pgvalue.SplitArray([]byte(cell.Text))
	if !flat {
		return v.Add(scalar(cell))
	}
	list := Node{Kind: List}
	for _, text := range elements {
		element := Arg{Type: cell.Type.Element(), Null: text == nil}
		if text != nil {
			element.Text = *text
		}
		list.Parts = append(list.Parts, v.Add(scalar(element)))
	}
	return v.Add(list)
}

// scalar leaves as text whatever has no exact equal in Starlark.
func scalar(cell Arg) Node {
	text := cell.Text
	switch kind := cell.Type.Kind; {
	case cell.Null:
		return Node{}
	case cell.Type.Array:
	case kind == schema.Bool && strings.HasPrefix(text, "t"):
		return Node{Kind: Bool, Number: 1}
	case kind == schema.Bool:
		return Node{Kind: Bool}
	case kind == schema.Bytea:
		if data, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil {
			return Node{Kind: Bytes, Text: data}
		}
	case kind == schema.Numeric && (cell.Type.Precision == 0 || cell.Type.Scale > 0 || text == "NaN"):
		return DecimalNode(text)
	case kind == schema.Int2, kind == schema.Int4, kind == schema.Int8, kind == schema.OID, kind == schema.Numeric:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return Node{Kind: Int, Number: n}
		} else if _, whole := new(big.Int).SetString(text, 10); whole {
			return Node{Kind: Int, Text: []byte(text)}
		}
	case kind == schema.Float4, kind == schema.Float8:
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return FloatNode(f)
		}
	}
	return Node{Kind: String, Text: []byte(text)}
}

// DecimalNode holds a decimal's digits. It is a String with a mark, so that
// a node of the first release sees the digits. A new kind would be None to it.
func DecimalNode(text string) Node { return Node{Kind: String, Number: 1, Text: []byte(text)} }

// IsDecimal reports whether the node is from DecimalNode.
func (n Node) IsDecimal() bool { return n.Kind == String && n.Number == 1 }

// FloatNode holds a float, whatever its value.
func FloatNode(f float64) Node { return Node{Kind: Float, Number: int64(math.Float64bits(f))} }
