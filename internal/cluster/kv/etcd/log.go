package etcd

import (
	"context"
	"log/slog"
	"slices"

	"go.uber.org/zap/zapcore"
)

// logBridge sends etcd's log to ours. etcd warns several times a second about a
// peer that is down, which the node reports once in its own words, so anything
// short of an error is for debugging.
type logBridge struct {
	log    *slog.Logger
	fields []zapcore.Field
}

func slogLevel(level zapcore.Level) slog.Level {
	if level >= zapcore.ErrorLevel {
		return slog.LevelError
	}
	return slog.LevelDebug
}

func (b logBridge) Enabled(level zapcore.Level) bool {
	return level >= zapcore.InfoLevel && b.log.Enabled(context.Background(), slogLevel(level))
}

func (b logBridge) With(fields []zapcore.Field) zapcore.Core {
	return logBridge{b.log, slices.Concat(b.fields, fields)}
}

func (b logBridge) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	// A new member says the first once, before its first write to disk, and then succeeds. It says the second at every stop.
	if entry.Message == "failed to update storage version" || entry.Message == "setting up serving from embedded etcd failed." {
		entry.Level = zapcore.InfoLevel
	}
	if b.Enabled(entry.Level) {
		return checked.AddCore(entry, b)
	}
	return checked
}

func (b logBridge) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(b.fields, fields) {
		field.AddTo(encoder)
	}
	b.log.Log(context.Background(), slogLevel(entry.Level), "etcd: "+entry.Message, "fields", encoder.Fields)
	return nil
}

func (logBridge) Sync() error { return nil }
