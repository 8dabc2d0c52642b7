package warren

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/quicamqp"
)

// A backup is the QUIC key pair as PEM, a zero byte, and a snapshot of the log. It
// is wrapped in gzip, without compression, so that any tool can tell if it is whole.
const backupName = "warren-backup-1"

func (s *Server) writeBackup(broker *core.Broker, w io.Writer) error {
	snapshot, err := broker.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	archive, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // the level is valid
	archive.Name = backupName
	if _, err := archive.Write(append(s.quicKeyPair(), 0)); err != nil {
		return err
	}
	if _, err := snapshot.WriteTo(archive); err != nil {
		return err
	}
	return archive.Close()
}

func openBackup(r io.Reader) (keyPair []byte, snapshot io.Reader, err error) {
	archive, err := gzip.NewReader(r)
	if err != nil || archive.Name != backupName {
		return nil, nil, errors.New("this is not a file that `warren backup` wrote; if you compressed it since, decompress it first")
	}
	rest := bufio.NewReaderSize(archive, 64<<10)
	keyPair, err = rest.ReadSlice(0)
	if err != nil {
		return nil, nil, brokenBackup(err)
	}
	return append([]byte(nil), keyPair[:len(keyPair)-1]...), rest, nil
}

func brokenBackup(cause error) error {
	return fmt.Errorf("the backup is cut short or damaged: %w", cause)
}

// CheckBackup reads a backup to its end, and says whether it is whole.
func CheckBackup(archive io.Reader) error {
	_, snapshot, err := openBackup(archive)
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, snapshot); err != nil {
		return brokenBackup(err)
	}
	return nil
}

// Restore makes a data directory from a backup. It must hold no data yet.
func Restore(config Config, archive io.Reader) error {
	keyPair, snapshot, err := openBackup(archive)
	if err != nil {
		return err
	}
	options := config.coreOptions().Log
	options.Logger = config.Logger
	if err := journal.Restore(options, snapshot); err != nil || len(keyPair) == 0 {
		return err
	}
	identity, err := quicamqp.LoadIdentity(config.dataDir())
	if err == nil {
		_, err = identity.Replace(keyPair)
	}
	if err != nil {
		return fmt.Errorf("messages and definitions are restored, but clients will need a new QUIC pin: %w", err)
	}
	return nil
}
