package sandbox

import (
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hyades/internal/feature/script/wire"
)

type job struct {
	object `json:"-"`
	ID     int64
	Name   string
}

func submitJob(c call) (starlark.Value, error) {
	var request wire.Submit
	var function starlark.Callable
	args, err := c.unpackFirst(2, "name", &request.Name, "function", &function, "restart?", &request.Restart)
	if err == nil {
		request.Code, err = code{function, starlark.None, alone(args)}.pack()
	}
	if err != nil {
		return nil, err
	}
	return jobOf(ask(request))
}

func findJob(c call) (starlark.Value, error) {
	var key starlark.Value
	if err := c.unpack("name", &key); err != nil {
		return nil, err
	}
	name, isName := starlark.AsString(key)
	if !isName {
		name = key.String()
	}
	return jobOf(ask(wire.AskJob{Job: name}))
}

func jobOf(reply wire.Reply, err error) (starlark.Value, error) {
	if err != nil {
		return nil, err
	}
	return job{ID: reply.Job.ID, Name: reply.Job.Name}, nil
}

var jobMethods = methods[job]{"status": job.inquire, "messages": job.inquire, "result": job.inquire, "cancel": job.inquire}

func (j job) Type() string        { return "job" }
func (j job) String() string      { return "<job " + j.Name + ">" }
func (j job) AttrNames() []string { return append(jobMethods.names(), "id", "name") }

func (j job) Attr(name string) (starlark.Value, error) {
	switch name {
	case "id":
		return starlark.MakeInt64(j.ID), nil
	case "name":
		return starlark.String(j.Name), nil
	}
	return jobMethods.bind(j, name)
}

func (j job) inquire(c call) (starlark.Value, error) {
	if err := c.unpack(); err != nil {
		return nil, err
	}
	reply, err := ask(wire.AskJob{Job: strconv.FormatInt(j.ID, 10), Wait: c.name == "result", Cancel: c.name == "cancel"})
	switch {
	case err != nil:
		return nil, err
	case c.name == "messages":
		return listOf(strings.Split(reply.Job.Messages, "\n")[:strings.Count(reply.Job.Messages, "\n")]), nil
	case c.name != "result":
		return starlark.String(reply.Job.State), nil
	case reply.Job.Error != nil:
		reply.Job.Error.Message = "job " + j.Name + " has no result: " + reply.Job.Error.Message
		return nil, reply.Job.Error
	}
	return unpack(reply.Job.Result)
}
