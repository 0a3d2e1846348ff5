package stream

import (
	"context"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/sql/stmt"
)

// A named subscription's position is the first offset that its client may not have handled. A row that has been
// sent may still lie in a socket or a driver, so sending never moves the position. Only these do:
//
//   - SUBSCRIBE with a new name, or with FROM, puts it at the start;
//   - ACKNOWLEDGE moves it past a row;
//   - once every row that was sent has been acknowledged, it follows the rows that the WHERE hides.

// movePosition stores a position, if may accepts the one that is stored.
func (s *Service) movePosition(ctx context.Context, to Subscription, may func(stored Subscription, known bool) bool) error {
	wanted := func(now *catalog.Snapshot) bool {
		stored, known := storedSubscription(now, to)
		return now.TableByID(to.Stream) != nil && stored != to && may(stored, known)
	}
	if !wanted(s.Catalog.Latest()) {
		return nil
	}
	_, err := s.Catalog.Update(ctx, func(txn *catalog.Txn) {
		if wanted(txn.Base()) {
			PutSubscription(txn, to)
		}
	})
	return err
}

func noSubscription(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "subscription %q does not exist", name)
}

// acknowledge takes effect at once, even within a transaction, and never moves a position back.
func (s *Service) acknowledge(ctx context.Context, call *stmt.Context, st *Acknowledge) error {
	release, err := call.ReadLatest(ctx)
	if err != nil {
		return err
	}
	defer release()
	t, err := streamIn(call.Scope, st.Stream)
	if err != nil {
		return err
	}
	position, known := storedSubscription(call.Snapshot, Subscription{Stream: t.ID, Role: call.Env.Role, Name: st.Name})
	if !known {
		return noSubscription(st.Name)
	}
	through, err := acknowledgedOffset(st, call.Env.Params)
	if err != nil {
		return err
	}
	if end := call.Snapshot.Tail(t.ID).Next; through >= end {
		return noOffset(t, through, end)
	}
	position.Next = through + 1
	return s.movePosition(ctx, position, func(stored Subscription, known bool) bool { return known && stored.Next < position.Next })
}

func acknowledgedOffset(st *Acknowledge, params []bind.Param) (int64, error) {
	switch {
	case st.Param == 0:
		return st.Through, nil
	case st.Param > len(params):
		return 0, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", st.Param)
	case params[st.Param-1].Null:
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "the offset to acknowledge must not be null")
	}
	text := params[st.Param-1].Text
	offset, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bigint: %q", text)
	}
	return offset, nil
}

func noOffset(t *schema.Table, offset, end int64) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "stream %s has no offset %d yet", t.Name, offset).WithDetail("Its next row will have %d.", end)
}

// passHidden moves the position past the rows that the WHERE has hidden since the last that was sent, if that one has been acknowledged.
func (sub *subscription) passHidden() error {
	if sub.position.Name == "" || sub.position.Next == sub.sent {
		return nil
	}
	return sub.service.movePosition(sub.ctx, sub.position, func(stored Subscription, known bool) bool {
		return known && sub.sent <= stored.Next && stored.Next < sub.position.Next
	})
}

func (s *Service) unsubscribe(ctx context.Context, call *stmt.Context, st *Unsubscribe) error {
	t, err := call.Table(st.Stream)
	if err != nil {
		return err
	}
	position, known := storedSubscription(call.Snapshot, Subscription{Stream: t.ID, Role: call.Env.Role, Name: st.Name})
	if !known {
		return noSubscription(st.Name)
	}
	_, err = s.Catalog.Update(ctx, func(txn *catalog.Txn) { subscriptions.Delete(txn, position.key()) })
	return err
}
