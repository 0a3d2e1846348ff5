package stmt

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/bind"
)

// locate returns the addresses of the live nodes that hold a key of a table.
func (c *Context) locate(t *schema.Table, key []bind.Param) ([]string, error) {
	zone, err := zoneOfKey(t, key)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, id := range c.Snapshot.Placement(t).Ready(zone) {
		if node, _ := c.Snapshot.Node(id); node.Alive {
			addresses = append(addresses, node.Address.String())
		}
	}
	return addresses, nil
}

// zoneOfKey takes a hashed table's hash key, or a zoned table's zone number.
func zoneOfKey(t *schema.Table, key []bind.Param) (zone schema.Zone, err error) {
	switch positions := t.KeyIndexes(); {
	case t.ZoneBy != "":
		n, err := strconv.ParseInt(key[0].Text, 10, 32)
		if err != nil || len(key) > 1 {
			return 0, sqlerr.New(sqlerr.InvalidParameterValue, "table %q is zoned, so its key is one zone number", t.Name)
		}
		return schema.Zone(n), nil
	case len(positions) == 0 && t.ID > 0 && t.Layout.Copies == schema.AllCopies:
		return 1, nil // as good as any
	case len(positions) != len(key):
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "the hash key of table %q has %d columns, not %d", t.Name, len(positions), len(key))
	}
	fields, values := make([]schema.Field, len(key)), make([]string, len(key))
	for i, position := range t.KeyIndexes() {
		fields[i].Type, values[i] = t.Columns[position].Type, key[i].Text
		fields[i].Type.Wide = fields[i].Type.BareNumeric() // which takes any value, and hashes alike
		if key[i].Null {
			values[i] = Null
		}
	}
	rows, err := TextRows(fields, [][]string{values})
	if err != nil {
		return 0, err
	}
	columns := make([]arrow.Array, len(fields))
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		for i, field := range fields {
			columns[i] = placement.Key(field.Type, rec.Column(i))
		}
		zones, err := placement.Zones(columns, t.Layout.Zones)
		if err == nil {
			zone = zones[0]
		}
		return err
	})
	return zone, err
}
