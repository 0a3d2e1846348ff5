package script

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/feature/script/wire"
	"hyades/internal/txn/commit"
)

// runningJob is a job on the node that has its task. Only the job's goroutine and its printer write its record.
type runningJob struct {
	*Service
	claim catalog.Claim
	// recordMu is held to change the record, which takes a write to etcd.
	recordMu sync.Mutex
	record   jobRecord

	mu       sync.Mutex
	messages string
}

// update changes the record, if change says that it has. A job that has finished loses its task.
func (r *runningJob) update(ctx context.Context, change func(*jobRecord) bool) error {
	r.recordMu.Lock()
	defer r.recordMu.Unlock()
	j := r.record
	if !change(&j) {
		return nil
	}
	j.Messages = r.printed()
	txn := r.Catalog.Begin(r.Catalog.Latest())
	txn.RequireClaim(r.claim)
	putJob(txn, j)
	if j.State != task.Running {
		txn.EndTask(j.ID)
	}
	held, err := r.Catalog.Apply(ctx, txn)
	if held {
		r.record = j
	} else if err == nil {
		err = task.ErrLost
	}
	return err
}

// fence lets a set commit only while this node has the job, and notes in the same commit that the job has written.
func (r *runningJob) fence(set *commit.WriteSet) {
	r.recordMu.Lock()
	defer r.recordMu.Unlock()
	r.record.Wrote = true
	j := r.record
	set.Under(r.claim, func(txn *catalog.Txn) {
		if stored, _ := jobs.Get(txn.Base(), j.ID); !stored.Wrote {
			putJob(txn, j)
		}
	})
}

func (r *runningJob) printed() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.messages
}

func (r *runningJob) print(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages += text + "\n"
	r.messages = strings.ToValidUTF8(r.messages[max(0, len(r.messages)-maxMessages):], "")
}

// runJob is the handler of a job's task.
func (s *Service) runJob(ctx context.Context, t catalog.Task, claim catalog.Claim) error {
	now, err := s.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	r := &runningJob{Service: s, claim: claim}
	r.record, _ = jobs.Get(now, t.ID)
	r.messages = r.record.Messages
	var done wire.Done
	if r.record.Wrote && !r.record.Restart {
		done.Error = sqlerr.New(sqlerr.ScriptError, "node %s lost the job after it had committed changes", r.record.Node).WithHint("If it can safely start again, submit it with restart=True.")
	} else {
		done, err = r.attempt(ctx, t)
		if err != nil {
			return err
		}
	}
	result, err := json.Marshal(done.Value)
	if len(result) > maxJobBytes || err != nil {
		result, done.Error = nil, classed(tooLarge("the job's result"))
	}
	return r.update(ctx, func(j *jobRecord) bool {
		j.State, j.Finished, j.Result, j.Shown, j.Error = task.Done, time.Now(), result, done.Shown, done.Error
		if j.Error != nil {
			j.State = task.Failed
		}
		return true
	})
}

func (r *runningJob) attempt(ctx context.Context, t catalog.Task) (done wire.Done, err error) {
	var body jobBody
	if err := json.Unmarshal(t.Body, &body); err != nil {
		return done, err
	}
	h, err := r.newHost(body.Terms)
	if err != nil {
		return done, err
	}
	defer h.Close()
	h.job, h.print = r, r.print
	if err := r.update(ctx, func(j *jobRecord) bool {
		j.State, j.Node, j.Attempt, j.Started = task.Running, r.Name, j.Attempt+1, time.Now()
		return true
	}); err != nil {
		return done, err
	}
	printing, stop := context.WithCancel(ctx)
	var printer sync.WaitGroup
	defer printer.Wait()
	defer stop()
	printer.Go(func() {
		for catalog.Sleep(printing, time.Second/2) == nil {
			_ = r.update(ctx, func(j *jobRecord) bool { return j.Messages != r.printed() }) // or else the next time
		}
	})
	done = h.order(ctx, wire.Load{Code: body.Code})
	if done.Error == nil {
		done = h.order(ctx, wire.Call{Place: "job " + r.record.Name, Show: true})
	}
	if done.Error == nil {
		done.Error = classed(h.checkEnded())
	}
	return done, context.Cause(ctx)
}
