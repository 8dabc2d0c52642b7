package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
)

var errContradiction = errors.New("this node's log contradicts the cluster's")

// halt is the panic that carries an error out of Raft, to the loop.
type halt struct{ error }

// raftLogger keeps Raft's running commentary for the debug level.
type raftLogger struct{ logger *slog.Logger }

func (l raftLogger) Debugf(format string, v ...any) {
	if l.logger.Enabled(context.Background(), slog.LevelDebug) {
		l.logger.Debug("raft: " + fmt.Sprintf(format, v...))
	}
}

func (l raftLogger) Infof(format string, v ...any)    { l.Debugf(format, v...) }
func (l raftLogger) Warningf(format string, v ...any) { l.Debugf(format, v...) }
func (l raftLogger) Errorf(format string, v ...any) {
	l.logger.Error("raft: " + fmt.Sprintf(format, v...))
}
func (l raftLogger) Fatalf(format string, v ...any) { l.Panicf(format, v...) }

// Panicf is how Raft says that a log has lost or changed what it had acknowledged.
func (l raftLogger) Panicf(format string, v ...any) {
	panic(halt{fmt.Errorf("%w (%s)", errContradiction, fmt.Sprintf(format, v...))})
}

func (l raftLogger) Debug(v ...any)   { l.Debugf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Info(v ...any)    { l.Debug(v...) }
func (l raftLogger) Warning(v ...any) { l.Debug(v...) }
func (l raftLogger) Error(v ...any)   { l.Errorf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Fatal(v ...any)   { l.Panic(v...) }
func (l raftLogger) Panic(v ...any)   { l.Panicf("%s", fmt.Sprint(v...)) }
