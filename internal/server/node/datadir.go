package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
)

// dirFormat is the version of the directory's layout, and of the table files in it.
const dirFormat = 2

// What a data directory holds.
const (
	identityFile = "node.json"
	manifestFile = "manifest.json"
	lockFile     = "lock"
	secretFile   = "cluster.secret"
	passwordFile = "admin.password"
	tlsDir       = "tls"
	etcdDir      = "etcd"
	nextEtcdDir  = "etcd.next" // during a recovery
	ballastFile  = "ballast"
	tablesDir    = "tables"
	rollupsDir   = "rollups"
	tempDir      = "tmp" // emptied at each start
)

// identity is who a node is. It is replaced atomically.
type identity struct {
	Format  int           `json:"format"`
	Node    schema.NodeID `json:"node"`
	Cluster string        `json:"cluster,omitempty"`
	Options Options       `json:"options"`
	// Admitted is set once the cluster may depend on this node. Until then a joiner starts afresh each time.
	Admitted bool `json:"admitted"`
	Voter    bool `json:"voter"`
	// Registered is set once the node has been a member, after which it may not make itself one again.
	Registered bool `json:"registered,omitempty"`
	// Recovering is set until `hyades recover` has finished.
	Recovering bool `json:"recovering,omitempty"`
	// Role is the one that the node serves in. It is sync until a node that was asked to be async has drained.
	Role catalog.Role `json:"role"`
	// Founding is the first user, until the cluster's first state has been written.
	Founding *schema.Role `json:"founding,omitempty"`
	// Voters is where the node last knew them to be.
	Voters []schema.Address `json:"voters,omitempty"`

	// others is what a joining voter's first start needs.
	others []kv.Member
}

// dataDir is a locked data directory.
type dataDir struct {
	root string
	lock *flock.Flock
}

// openDataDir locks a directory, and returns its identity, which is zero if it is new.
func openDataDir(root string) (d dataDir, id identity, err error) {
	d.root, err = filepath.Abs(root)
	if err != nil {
		return d, id, err
	}
	if err := os.MkdirAll(d.root, 0o700); err != nil {
		return d, id, fmt.Errorf("cannot use the data directory: %w", err)
	}
	if err := d.checkOurs(); err != nil {
		return d, id, err
	}
	d.lock = flock.New(d.path(lockFile))
	if locked, err := d.lock.TryLock(); err != nil {
		return d, id, fmt.Errorf("cannot use the data directory: %w", err)
	} else if !locked {
		return d, id, fmt.Errorf("data directory %s is in use by another process", d.root)
	}
	id, err = d.readIdentity()
	if err == nil {
		err = os.RemoveAll(d.path(tempDir))
	}
	for _, dir := range []string{tlsDir, tablesDir, tempDir} {
		if err == nil {
			err = os.MkdirAll(d.path(dir), 0o700)
		}
	}
	if err != nil {
		d.close()
	}
	return d, id, err
}

// checkOurs refuses a directory that has no identity, yet holds more than a first start leaves before writing one.
func (d dataDir) checkOurs() error {
	if _, err := os.Stat(d.path(identityFile)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	entries, err := os.ReadDir(d.root)
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), disk.DraftSuffix)
		inside, _ := os.ReadDir(d.path(name))
		early := slices.Contains([]string{"lost+found", identityFile, lockFile, secretFile, passwordFile, tlsDir}, name)
		if !early && (len(inside) > 0 || name != tablesDir && name != tempDir) {
			return fmt.Errorf("%s is neither empty nor a node's data directory: it has %s but no %s", d.root, entry.Name(), identityFile)
		}
	}
	return err
}

func (d dataDir) readIdentity() (id identity, err error) {
	data, err := os.ReadFile(d.path(identityFile))
	if errors.Is(err, os.ErrNotExist) {
		return id, nil
	}
	if err != nil {
		return id, err
	}
	// A later format may not even parse, so its number is looked at first.
	err = json.Unmarshal(data, &id)
	if id.Format > dirFormat {
		return id, fmt.Errorf("data directory %s has format %d, and this release reads up to %d: run a later release", d.root, id.Format, dirFormat)
	}
	if err != nil || id.Node == "" {
		return id, fmt.Errorf("%s is damaged: restore it, or join the cluster again with an empty directory", d.path(identityFile))
	}
	return id, nil
}

func (d dataDir) close() { _ = d.lock.Unlock() }

func (d dataDir) path(names ...string) string {
	return filepath.Join(append([]string{d.root}, names...)...)
}

func (d dataDir) saveIdentity(id identity) error {
	id.Format = dirFormat
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(d.path(identityFile), append(data, '\n'))
}

// updateIdentity changes the node's identity on disk, and in memory only once that has succeeded.
// It applies change in place, since other goroutines read the fields that stay the same.
func (n *node) updateIdentity(change func(*identity)) error {
	next := n.id
	change(&next)
	if err := n.dir.saveIdentity(next); err != nil {
		return err
	}
	change(&n.id)
	return nil
}
