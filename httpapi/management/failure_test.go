package management_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/warrenmq/warren/httpapi/management"
)

func TestA500KeepsItsCauseToTheLog(t *testing.T) {
	r := start(t, management.Options{Backup: func(io.Writer) error { return errors.New("cannot read /srv/private") }})
	if got := r.do("GET warren/backup", "").is(500, "its log says why").body; strings.Contains(got, "private") {
		t.Errorf("the answer is %s", got)
	}
}
