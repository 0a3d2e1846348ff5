package bind

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"hyades/internal/base/quote"
)

func TestRandomNumberFormatsEqualPostgres(t *testing.T) {
	d, p := newDatabase(t), newPostgres(t)
	g := &generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
	oneOf := func(choices string) string { return pick(g, strings.Split(choices, "|")) }
	count, answered := map[bool]int{false: 400, true: 4000}[*long], 0
	for range count {
		format := quote.String(oneOf("||FM") + oneOf(`|||S|MI|SG|PL|L|B|"x"| `) + g.jumble(9, "9", "9", "9", "0", ",", "G", " ") +
			oneOf("||.|D|.9|.99|.00|D90|.09|.9,9") + oneOf("|||S|MI|SG|PL|PR|th|TH|L|%"))
		query := fmt.Sprintf("select to_char(x::%s, %s) from unnest(array[0, 1, -1, 12.5, -12.345, 0.004, -0.004, 0.1, 1234567.891, -999.995]) x",
			oneOf("numeric|float8|int|real"), format)
		if g.IntN(3) == 0 {
			query = fmt.Sprintf("select to_number(%s, %s)", quote.String(g.jumble(6, strings.Split("1|2|0|5|34|1|7|,|.|.|-|+| |<|>|$|x", "|")...)), format)
		}
		switch got, want := d.run(query), p.run(query); {
		case got.Code == "0A000":
		case !got.agrees(want, true, 0):
			t.Errorf("seed %d: %s\n got %s\nwant %s", *seed, query, got, want)
		case got.Code == "":
			answered++
		}
	}
	if answered < count/2 {
		t.Errorf("only %d of %d formats gave a value", answered, count)
	}
}
