package node

import (
	"context"
	"os"
	"time"

	"hyades/internal/base/disk"
	"hyades/internal/cluster/catalog"
)

const diskInterval = 500 * time.Millisecond

// watchDisk tells the cluster when this node's disk is full, until ctx ends. It also keeps a ballast,
// which it gives up if something else takes the reserve, because etcd stops for good at a write that fails.
func (n *node) watchDisk(ctx context.Context) {
	self, ballast := n.mesh.Self(), n.dir.path(ballastFile)
	for ; ctx.Err() == nil; _ = catalog.Sleep(ctx, diskInterval) {
		room, err := disk.RoomAt(n.dir.root)
		if err != nil {
			continue
		}
		if _, err := os.Stat(ballast); err == nil && room.Exhausted() {
			_ = os.Remove(ballast)
		} else if err != nil && room.Free > 2*room.Reserve {
			_ = allocate(ballast, room.Reserve/2) // or else there is none
		}
		s := n.catalog.Latest()
		if me, member := s.Node(self); member && me.Full != room.Full() {
			txn := n.catalog.Begin(s)
			txn.SetFull(self, room.Full())
			if ok, _ := n.catalog.Apply(ctx, txn); ok && room.Full() {
				n.log.Error("the disk is full; this node takes no more rows", "free", room.Free, "reserve", room.Reserve)
			} else if ok {
				n.log.Info("the disk has room again")
			}
		}
	}
}
