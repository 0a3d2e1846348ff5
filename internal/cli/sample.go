package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"hyades/internal/base/quote"
)

// The demo's data is a made-up chain of shops, the same on every run.
var (
	sampleCities = [][2]string{
		{"Lisbon", "Europe"}, {"Oslo", "Europe"}, {"Kraków", "Europe"}, {"Nairobi", "Africa"}, {"Accra", "Africa"}, {"Osaka", "Asia"},
		{"Pune", "Asia"}, {"Hanoi", "Asia"}, {"Lima", "Americas"}, {"Toronto", "Americas"}, {"Recife", "Americas"}, {"Perth", "Oceania"},
	}
	sampleMaterials  = []string{"brass", "steel", "oak", "carbon", "glass"}
	sampleCategories = []string{"telescope", "eyepiece", "tripod", "sextant", "orrery", "sundial", "compass", "lantern"}
)

const (
	sampleStores   = 36
	sampleProducts = 40
	sampleSales    = 250_000
)

var sampleTables = []struct {
	name, definition string
	write            func(csv io.Writer)
}{
	{"stores", "(store_id integer NOT NULL, city text, region text)", func(csv io.Writer) {
		for id := 1; id <= sampleStores; id++ {
			city := sampleCities[id%len(sampleCities)]
			fmt.Fprintf(csv, "%d,%s,%s\n", id, city[0], city[1])
		}
	}},
	{"products", "(product_id integer NOT NULL, name text, category text, price numeric(10,2))", func(csv io.Writer) {
		for id := 1; id <= sampleProducts; id++ {
			category := sampleCategories[id%len(sampleCategories)]
			fmt.Fprintf(csv, "%d,%s %s,%[3]s,%s\n", id, sampleMaterials[id%len(sampleMaterials)], category, samplePrice(id, 1))
		}
	}},
	{"sales", "(sale_id bigint NOT NULL, day date, store_id integer, product_id integer, quantity integer, amount numeric(12,2)) WITH (hash = 'sale_id')", func(csv io.Writer) {
		random := rand.New(rand.NewPCG(1, 2))
		for id := 1; id <= sampleSales; id++ {
			day := time.Date(2024, 1, 1+(id-1)*731/sampleSales, 0, 0, 0, 0, time.UTC)
			// The lesser of two draws makes some stores and products busier than others.
			store := 1 + min(random.IntN(sampleStores), random.IntN(sampleStores))
			product, quantity := 1+min(random.IntN(sampleProducts), random.IntN(sampleProducts)), 1+random.IntN(4)
			fmt.Fprintf(csv, "%d,%s,%d,%d,%d,%s\n", id, day.Format(time.DateOnly), store, product, quantity, samplePrice(product, quantity))
		}
	}},
}

func samplePrice(product, quantity int) string {
	cents := (495 + product*product*7%53*500) * quantity
	return fmt.Sprintf("%d.%02d", cents/100, cents%100)
}

// addSampleData creates the sample tables that do not exist, each with its rows in one commit.
func addSampleData(ctx context.Context, cluster Cluster, sourceDir string) error {
	conn, err := cluster.connectWith(ctx, nil)
	if err != nil {
		return err
	}
	defer disconnect(conn)
	for _, table := range sampleTables {
		name := tableName{defaultSchema, table.name}
		existing, err := describeTable(ctx, conn, name)
		if err != nil {
			return err
		}
		if existing != nil {
			continue
		}
		var csv bytes.Buffer
		table.write(&csv)
		create := "CREATE TABLE IF NOT EXISTS " + name.quoted() + " " + table.definition
		if _, err := conn.CopyFrom(ctx, &csv, "COPY "+name.quoted()+" FROM STDIN (FORMAT csv, CREATE "+quote.String(create)+")"); err != nil {
			return err
		}
	}
	return addSampleActivity(ctx, conn, sourceDir)
}
