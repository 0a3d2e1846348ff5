package script

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/feature/script/wire"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

const jobTask = "job"

// Every node has the jobs in memory, so they are small.
const (
	maxJobBytes = 512 << 10 // of its code and arguments, and of its result
	maxMessages = 32 << 10
	maxJobs     = 1000 // that have not ended, and again that have
	jobsAtOnce  = 16
)

// jobBody is a storage format.
type jobBody struct {
	Terms terms      `json:"terms"`
	Code  wire.Value `json:"code"`
}

func tooLarge(what string) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s is larger than the limit of %d KiB", what, maxJobBytes>>10).WithHint("Keep rows in a table.")
}

func (h *host) submit(ctx context.Context, request wire.Submit) (*wire.Job, error) {
	body, err := json.Marshal(jobBody{terms{h.session.Origin(), h.Compute}, request.Code})
	if err != nil {
		return nil, err
	}
	waiting := 0
	for _, t := range h.Catalog.Latest().Tasks() {
		if t.Kind == jobTask {
			waiting++
		}
	}
	switch _, notID := strconv.ParseInt(request.Name, 10, 64); {
	case notID == nil || request.Name == "" || len(request.Name) > 200:
		return nil, sqlerr.New(sqlerr.InvalidName, "a job's name has from 1 to 200 bytes, and is not a number")
	case len(body) > maxJobBytes:
		return nil, tooLarge("the job's code, with its arguments and variables,")
	case waiting >= maxJobs:
		return nil, sqlerr.New(sqlerr.InsufficientResources, "at most %d jobs may wait or run", maxJobs)
	}
	j := jobRecord{ID: h.Catalog.NewID(), Name: request.Name, Role: h.Origin.Login, State: task.Queued, Restart: request.Restart, Submitted: time.Now()}
	for revision, err := schema.Revision(0), h.noteWrite(ctx); revision == 0; {
		if err != nil {
			return nil, err
		}
		txn := h.Catalog.Begin(h.Catalog.Latest())
		putJob(txn, j)
		txn.PutTask(catalog.Task{ID: j.ID, Kind: jobTask, Body: body, Standing: true, Needs: []catalog.Need{{Resource: jobTask, Amount: 1, Of: jobsAtOnce}}})
		revision, err = h.Catalog.Commit(ctx, txn)
	}
	return &wire.Job{ID: j.ID, Name: j.Name}, nil
}

func (s *Service) askJob(ctx context.Context, scope ddl.Scope, request wire.AskJob) (*wire.Job, error) {
	now, err := s.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	var id int64
	for _, j := range listJobs(now) {
		if (j.Name == request.Job || strconv.FormatInt(j.ID, 10) == request.Job) && scope.Rights().Inherits(j.Role) {
			id = j.ID
		}
	}
	if request.Cancel {
		now, err = s.Catalog.Update(ctx, func(txn *catalog.Txn) {
			if j, _ := jobs.Get(txn.Base(), id); txn.Base().HasTask(id) {
				j.State, j.Finished, j.Error = task.Cancelled, time.Now(), sqlerr.New(sqlerr.QueryCanceled, "it was cancelled")
				putJob(txn, j)
				txn.EndTask(id)
			}
		})
	} else if request.Wait {
		now, err = s.Catalog.Await(ctx, func(s *catalog.Snapshot) bool { return !s.HasTask(id) })
	}
	if err != nil {
		return nil, err
	}
	j, known := jobs.Get(now, id)
	if !known {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "job %q does not exist", request.Job)
	}
	answer := &wire.Job{ID: j.ID, Name: j.Name, State: string(j.State), Messages: j.Messages, Error: j.Error}
	if j.Result != nil {
		err = json.Unmarshal(j.Result, &answer.Result)
	}
	return answer, err
}

// forgetJobs deletes the oldest records of jobs that have ended.
func (s *Service) forgetJobs(ctx context.Context, now *catalog.Snapshot) {
	count, bytes := 0, 0
	for _, j := range slices.Backward(listJobs(now)) {
		if now.HasTask(j.ID) {
			continue
		}
		count++
		bytes += jobs.Entry(now, j.ID).Size
		if count > maxJobs || int64(bytes) > now.TaskBudget() {
			_, _ = s.Catalog.Update(ctx, func(txn *catalog.Txn) { jobs.Delete(txn, j.ID) }) // or else in the next round
		}
	}
}

// SystemTables returns the table of jobs.
func SystemTables() []stmt.SystemTable {
	return []stmt.SystemTable{{Name: "jobs", Fields: jobFields, Rows: jobRows}}
}

var jobFields = stmt.Fields("id int8, name text, user_name text, state text, node text, attempt int4, submitted timestamptz, started timestamptz, finished timestamptz, " +
	"result text, sqlstate text, error text, messages text")

func jobRows(_ context.Context, v *stmt.Context) ([][]string, error) {
	var rows [][]string
	for _, j := range listJobs(v.Snapshot) {
		if !v.Rights().Inherits(j.Role) {
			continue
		}
		user, node, result, code, message := stmt.Null, stmt.Null, stmt.Null, stmt.Null, stmt.Null
		if role := v.Snapshot.RoleByID(j.Role); role != nil {
			user = role.Name
		}
		if j.Node != "" {
			node = j.Node
		}
		if j.Error != nil {
			code, message = string(j.Error.Code), j.Error.Message
		} else if j.State == task.Done {
			result = j.Shown
		}
		rows = append(rows, []string{
			strconv.FormatInt(j.ID, 10), j.Name, user, string(j.State), node, strconv.Itoa(j.Attempt),
			stmt.Instant(j.Submitted), stmt.Instant(j.Started), stmt.Instant(j.Finished), result, code, message, j.Messages,
		})
	}
	return rows, nil
}
