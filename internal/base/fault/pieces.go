package fault

// The steps of a change that a copy makes in several transactions.
const (
	PieceApplied Step = "piece-applied" // one of them has committed
	// EngineCommitted, if it fails, has the engine report a shortage of memory for a commit that is on disk.
	EngineCommitted Step = "engine-committed"
)
