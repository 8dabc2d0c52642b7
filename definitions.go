package warren

import (
	"fmt"
	"os"

	"github.com/warrenmq/warren/httpapi/definitions"
)

// readDefinitions reads the file of --definitions before anything is opened.
func (s *Server) readDefinitions() (file []byte, err error) {
	path := s.config.Definitions
	if path == "" {
		return nil, nil
	}
	if file, err = os.ReadFile(path); err != nil {
		return nil, fmt.Errorf("--definitions: %w", err)
	}
	d, skipped, err := definitions.Parse(file, "")
	if err != nil {
		return nil, fmt.Errorf("--definitions %s: %w", path, err)
	}
	for _, entry := range skipped {
		s.config.Logger.Warn("part of the definitions file is not carried over", "entry", entry.Entry, "reason", entry.Reason)
	}
	s.core.Definitions = &d
	return file, nil
}

// loadDefinitions imports a file that readDefinitions has read, on this node or another.
func (s *Server) loadDefinitions(file []byte) error {
	if file == nil {
		return nil
	}
	d, _, err := definitions.Parse(file, "")
	if err != nil {
		return err
	}
	return s.withEngine(func(e *engine) error { return e.broker.Load(d) })
}
