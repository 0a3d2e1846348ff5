package tpcc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Terminal runs transactions for one warehouse.
type Terminal struct {
	Size
	Warehouse int
	Rand      *rand.Rand
}

// errUnusedItem is the rollback that one new order in a hundred must make.
var errUnusedItem = errors.New("no such item")

// Next runs one transaction of the standard mix, again after each serialization
// failure, and reports whether it was a new order that committed.
func (t Terminal) Next(ctx context.Context, conn *pgx.Conn) (newOrder bool, err error) {
	kind, seed := t.Rand.IntN(100), t.Rand.Uint64()
	for {
		err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
			r := &run{Terminal: Terminal{t.Size, t.Warehouse, rand.New(rand.NewPCG(seed, 0))}, ctx: ctx, tx: tx}
			switch {
			case kind < 45:
				r.newOrder()
			case kind < 88:
				r.payment()
			case kind < 92:
				r.orderStatus()
			case kind < 96:
				r.delivery()
			default:
				r.stockLevel()
			}
			return r.err
		})
		const serializationFailure, deadlock = "40001", "40P01"
		if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code == serializationFailure || e.Code == deadlock) {
			continue
		}
		if errors.Is(err, errUnusedItem) {
			return false, nil
		}
		return kind < 45 && err == nil, err
	}
}

// run is one try at a transaction. After its first error it does nothing more.
type run struct {
	Terminal
	ctx context.Context
	tx  pgx.Tx
	err error
}

// exec runs a statement that must return or change a row, and returns how many it did.
func (r *run) exec(statement string, args ...any) int {
	if r.err != nil {
		return 0
	}
	var tag pgconn.CommandTag
	tag, r.err = r.tx.Exec(r.ctx, statement, args...)
	if r.err == nil && tag.RowsAffected() == 0 {
		r.err = fmt.Errorf("no row for %s with %v", statement, args)
	}
	return int(tag.RowsAffected())
}

func (r *run) integer(query string, args ...any) (n int) {
	if r.err == nil {
		r.err = r.tx.QueryRow(r.ctx, query, args...).Scan(&n)
	}
	return n
}

func (r *run) upTo(n int) int { return 1 + r.Rand.IntN(n) }

// skewed is the specification's NURand.
func (r *run) skewed(mask, n int) int { return 1 + (r.Rand.IntN(mask+1)|r.upTo(n))%n }

// sometimesRemote returns the home warehouse, or any one in some percent of cases.
func (r *run) sometimesRemote(percent int) int {
	if r.Rand.IntN(100) < percent {
		return r.upTo(r.Warehouses)
	}
	return r.Warehouse
}

// customer picks one by number, or in 60% of cases the middle one with a last name.
func (r *run) customer(w, d int) int {
	c := r.skewed(1023, r.Customers)
	if r.Rand.IntN(100) >= 60 {
		return c
	}
	return r.integer(`SELECT (array_agg(c_id ORDER BY c_first))[(count(*)::int + 1) / 2] FROM customer WHERE c_w_id = $1 AND c_d_id = $2 AND c_last = $3`,
		w, d, fmt.Sprint("L", c%1000))
}

func (r *run) newOrder() {
	w, d, c := r.Warehouse, r.upTo(districts), r.skewed(1023, r.Customers)
	var items, suppliers, quantities []int
	seen := map[int]bool{}
	for lines := 4 + r.upTo(11); len(items) < lines; {
		if item := r.skewed(8191, r.Items); !seen[item] {
			seen[item] = true
			items, suppliers, quantities = append(items, item), append(suppliers, r.sometimesRemote(1)), append(quantities, r.upTo(10))
		}
	}
	if r.Rand.IntN(100) == 0 {
		items[len(items)-1] = 0
	}
	r.exec(`SELECT c_discount, c_last, c_credit, w_tax FROM customer, warehouse WHERE w_id = $1 AND c_w_id = $1 AND c_d_id = $2 AND c_id = $3`, w, d, c)
	o := r.integer(`UPDATE district SET d_next_o_id = d_next_o_id + 1 WHERE d_w_id = $1 AND d_id = $2 RETURNING d_next_o_id - 1`, w, d)
	r.exec(`INSERT INTO orders VALUES ($1, $2, $3, $4, localtimestamp, NULL, $5)`, w, d, o, c, len(items))
	r.exec(`INSERT INTO new_order VALUES ($1, $2, $3)`, w, d, o)
	const lines = `generate_series(1, cardinality($1::int[])) n, LATERAL (SELECT ($1::int[])[n] AS item, ($2::int[])[n] AS supplier, ($3::int[])[n] AS quantity) line`
	found := r.exec(`INSERT INTO order_line SELECT $4::int, $5::int, $6::int, n, item, supplier, NULL::timestamp, quantity, quantity * i_price
		FROM `+lines+`, item WHERE i_id = line.item AND i_id = ANY ($1)`, items, suppliers, quantities, w, d, o)
	if r.err == nil && found < len(items) {
		r.err = errUnusedItem
	}
	r.exec(`UPDATE stock SET s_quantity = s_quantity - quantity + CASE WHEN s_quantity >= quantity + 10 THEN 0 ELSE 91 END,
			s_ytd = s_ytd + quantity, s_order_cnt = s_order_cnt + 1, s_remote_cnt = s_remote_cnt + (supplier <> $4)::int
		FROM `+lines+` WHERE s_w_id = supplier AND s_i_id = item AND s_w_id = ANY ($2) AND s_i_id = ANY ($1)`, items, suppliers, quantities, w)
}

func (r *run) payment() {
	w, d, amount := r.Warehouse, r.upTo(districts), r.upTo(5000)
	cw, cd := r.sometimesRemote(15), r.upTo(districts)
	r.exec(`UPDATE warehouse SET w_ytd = w_ytd + $2::int WHERE w_id = $1 RETURNING w_name`, w, amount)
	r.exec(`UPDATE district SET d_ytd = d_ytd + $3::int WHERE d_w_id = $1 AND d_id = $2 RETURNING d_name`, w, d, amount)
	c := r.customer(cw, cd)
	r.exec(`UPDATE customer SET c_balance = c_balance - $4::int, c_ytd_payment = c_ytd_payment + $4::int, c_payment_cnt = c_payment_cnt + 1,
			c_data = CASE WHEN c_credit = 'BC' THEN left(c_id || ' ' || $4::int || ' ' || c_data, 500) ELSE c_data END
		WHERE c_w_id = $1 AND c_d_id = $2 AND c_id = $3 RETURNING c_balance`, cw, cd, c, amount)
	r.exec(`INSERT INTO history VALUES ($1, $2, $3, $4, $5, localtimestamp, $6::int)`, w, d, cw, cd, c, amount)
}

func (r *run) orderStatus() {
	w, d := r.Warehouse, r.upTo(districts)
	c := r.customer(w, d)
	r.exec(`SELECT c_balance, c_first, c_last FROM customer WHERE c_w_id = $1 AND c_d_id = $2 AND c_id = $3`, w, d, c)
	o := r.integer(`SELECT max(o_id) FROM orders WHERE o_w_id = $1 AND o_d_id = $2 AND o_c_id = $3`, w, d, c)
	r.exec(`SELECT ol_i_id, ol_quantity, ol_amount, ol_delivery_d FROM order_line WHERE ol_w_id = $1 AND ol_d_id = $2 AND ol_o_id = $3`, w, d, o)
}

// delivery delivers the oldest new order of every district.
func (r *run) delivery() {
	w := r.Warehouse
	if r.integer(`SELECT count(*) FROM new_order WHERE no_w_id = $1`, w) == 0 {
		return
	}
	const oldest = `(SELECT no_d_id AS d, min(no_o_id) AS o FROM new_order WHERE no_w_id = $1 GROUP BY 1) oldest`
	r.exec(`UPDATE orders SET o_carrier_id = $2 FROM `+oldest+` WHERE o_w_id = $1 AND o_d_id = d AND o_id = o`, w, r.upTo(10))
	r.exec(`UPDATE order_line SET ol_delivery_d = localtimestamp FROM `+oldest+` WHERE ol_w_id = $1 AND ol_d_id = d AND ol_o_id = o`, w)
	r.exec(`UPDATE customer SET c_balance = c_balance + total, c_delivery_cnt = c_delivery_cnt + 1
		FROM (SELECT d, o_c_id, sum(ol_amount) AS total FROM `+oldest+`, orders, order_line
			WHERE o_w_id = $1 AND o_d_id = d AND o_id = o AND ol_w_id = $1 AND ol_d_id = d AND ol_o_id = o GROUP BY 1, 2) due
		WHERE c_w_id = $1 AND c_d_id = d AND c_id = o_c_id`, w)
	r.exec(`DELETE FROM new_order USING `+oldest+` WHERE no_w_id = $1 AND no_d_id = d AND no_o_id = o`, w)
}

func (r *run) stockLevel() {
	w, d := r.Warehouse, r.upTo(districts)
	next := r.integer(`SELECT d_next_o_id FROM district WHERE d_w_id = $1 AND d_id = $2`, w, d)
	r.exec(`SELECT count(DISTINCT s_i_id) FROM order_line, stock
		WHERE ol_w_id = $1 AND ol_d_id = $2 AND ol_o_id >= $3 AND s_w_id = $1 AND s_i_id = ol_i_id AND s_quantity < $4`, w, d, next-20, 9+r.upTo(11))
}
