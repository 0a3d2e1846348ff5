package functions

import (
	"fmt"
	"strings"

	"hyades/internal/base/numeric"
	"hyades/internal/base/scratch"
)

// kindRanks puts the kinds of jsonb in PostgreSQL's order.
var kindRanks = map[string]string{"null": "1", "string": "2", "number": "3", "boolean": "4", "array": "5", "object": "6"}

// A string or a number ends with a byte that sorts before any of its own.
const endOfScalar = "\x01"

var aboveEndOfScalar = strings.NewReplacer("\x01", "\x02\x01", "\x02", "\x02\x02")

// jsonbOrder returns text that sorts as jsonb values do.
func jsonbOrder(account *scratch.Account, args []string) (string, error) {
	v := value(args[0])
	if v == "[]" { // at the top, PostgreSQL puts it before even null
		return "", nil
	}
	out := &output{account: account}
	err := v.writeOrder(out)
	return out.text.String(), err
}

// writeOrder compares containers by their lengths, and then by their keys and members in turn.
func (v value) writeOrder(out *output) error {
	out.write(kindRanks[v.kind()])
	switch v.kind() {
	case "string":
		out.write(aboveEndOfScalar.Replace(v.text()) + endOfScalar)
	case "number":
		x, err := numeric.Parse(string(v))
		if err != nil {
			return err
		}
		out.write(x.Trim().Wide() + endOfScalar)
	case "array", "object":
		out.write(fmt.Sprintf("%010d", v.length()))
		for key, member := range v.members() {
			out.write(aboveEndOfScalar.Replace(key.text()) + endOfScalar)
			if err := member.writeOrder(out); err != nil {
				return err
			}
		}
	default: // false sorts before true
		out.write(string(v))
	}
	if out.err != nil {
		return out.err
	}
	return out.account.Err()
}
