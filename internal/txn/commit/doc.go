// Package commit is the write path. Statements gather their changes in a WriteSet, which stages
// them if they are large. The Committer validates write sets against what has happened since their
// snapshots, and appends them to their tables' logs in etcd. It knows nothing of SQL, and never
// tells a copy to apply a commit: package replica follows the log by itself.
//
// The protocols are explained where they are implemented: committing in commit.go, grouping in
// group.go, staging in stage.go, savepoints in savepoint.go and fairness locks in fairness.go.
// Package conflict has the rules of validation.
//
// These words are used throughout:
//
//   - A subtransaction is what a write set writes between two savepoints, or reads of its own rows.
//   - Inline rows travel in the commit record. Until then they wait in their table's inline buffer.
//   - To stage rows is to store them as provisional, which no snapshot sees, on the nodes that will
//     keep them. Those nodes are their holders, and the record names only the holders and counts.
//   - An intent is a key in etcd that keeps staged rows from being collected as garbage.
//   - A piece is the rows of one table that one subtransaction stages. Its label is the commit id by
//     which the holders find it.
//   - A run is a table's pieces that have the same holders. It is kept as spans of labels and counts
//     of rows, so it does not grow with its pieces, and at the commit they are relabelled as one.
package commit
