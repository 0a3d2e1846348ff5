package etcd

import (
	"errors"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

// CommitAll makes a stopped member take every entry in its log as committed. After a crash the
// log does not say that the last few were, and a member that goes on alone would drop them.
func CommitAll(dir string) error {
	log := zap.NewNop()
	snapshots, err := wal.ValidSnapshotEntries(log, datadir.ToWALDir(dir))
	if err != nil {
		return err
	}
	w, err := wal.Open(log, datadir.ToWALDir(dir), snapshots[len(snapshots)-1])
	if err != nil {
		return err
	}
	_, hard, entries, err := w.ReadAll()
	if err == nil && len(entries) > 0 {
		hard.Commit = entries[len(entries)-1].Index
		err = errors.Join(w.Save(hard, nil), w.Sync())
	}
	return errors.Join(err, w.Close())
}

// Refound makes cfg.Dir the only member of a new cluster, with the keys of a member that has run Alone in another directory.
// The old members cannot talk to it, and its revisions start far past any that they can have reached.
func Refound(from string, cfg MemberConfig) error {
	url := raftURL(cfg.Advertise)
	return snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: datadir.ToBackendFileName(from), SkipHashCheck: true, OutputDataDir: cfg.Dir,
		Name: cfg.Name, PeerURLs: []string{url.String()}, InitialCluster: cfg.Name + "=" + url.String(), InitialClusterToken: cfg.Cluster,
		RevisionBump: 1e9, MarkCompacted: true,
	})
}
