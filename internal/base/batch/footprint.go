package batch

import "github.com/apache/arrow-go/v18/arrow"

// minFootprint is what a batch is assumed to hold at least, since the engine allocates for a full one.
const minFootprint = 16 << 10

// Footprint estimates the memory that keeping one of the engine's batches holds.
func Footprint(rec arrow.RecordBatch) int64 { return max(Size(rec), minFootprint) }
