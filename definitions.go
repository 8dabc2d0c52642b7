package warren

import (
	"context"
	"fmt"
	"os"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/httpapi/definitions"
)

// definitionsFile is the file of --definitions.
type definitionsFile struct {
	text   []byte
	parsed core.Definitions
}

// readDefinitions comes before anything is opened, so that a faulty file changes nothing.
func (s *Server) readDefinitions() error {
	path := s.config.Definitions
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--definitions: %w", err)
	}
	parsed, skipped, err := definitions.Parse(text, "")
	if err != nil {
		return fmt.Errorf("--definitions %s: %w", path, err)
	}
	for _, entry := range skipped {
		s.config.Logger.Warn("part of the definitions file is not carried over", "entry", entry.Entry, "reason", entry.Reason)
	}
	s.unimported.Store(&definitionsFile{text, parsed})
	return nil
}

// openCore takes a leader's log, or nil to open the data directory. A core that
// has no data yet imports the definitions as it opens, since they may stand in
// for the default user.
func (s *Server) openCore(log *journal.Log) (*core.Broker, error) {
	options, first := s.core, false
	options.Lent = log
	if file := s.unimported.Load(); file != nil {
		options.Definitions, first = &file.parsed, holdsNothing(options)
	}
	broker, err := core.Open(options)
	if err == nil && first {
		s.unimported.Store(nil)
	}
	return broker, err
}

func holdsNothing(options core.Options) (empty bool) {
	if options.Lent == nil {
		return !journal.Exists(options.Log)
	}
	_ = options.Lent.Inspect(func(m journal.Machine) error { // if that fails, so does core.Open
		empty = m.(*store.State).LastID() == 0
		return nil
	})
	return empty
}

// importHere imports this node's definitions into its own core, unless that is done.
func (s *Server) importHere() error {
	return s.importOnce(func(file *definitionsFile) error { return s.load(file.parsed) })
}

// importThrough is importHere for a node that follows.
func (s *Server) importThrough(ctx context.Context, leader dialer) error {
	return s.importOnce(func(file *definitionsFile) error {
		_, err := loadService.call(ctx, leader, file.text)
		return err
	})
}

func (s *Server) importOnce(load func(*definitionsFile) error) error {
	if file := s.unimported.Load(); file != nil {
		if err := load(file); err != nil {
			return err
		}
		s.unimported.Store(nil)
	}
	return nil
}

// importForFollower is the leader's end of importThrough.
func (s *Server) importForFollower(text []byte) (struct{}, error) {
	parsed, _, err := definitions.Parse(text, "")
	if err == nil {
		err = s.load(parsed)
	}
	return struct{}{}, err
}

func (s *Server) load(d core.Definitions) error {
	return s.withEngine(func(e *engine) error { return e.broker.Load(d) })
}
