package core

import (
	"strings"
	"unicode/utf8"

	"github.com/warrenmq/warren/core/message"
)

// cleanName removes the line ends that come with a name pasted from a file.
func cleanName(name string) string {
	if !strings.ContainsAny(name, "\r\n") {
		return name
	}
	return strings.NewReplacer("\r", "", "\n", "").Replace(name)
}

func checkNewName(kind, name string) error {
	if strings.HasPrefix(name, "amq.") {
		return refuse(ErrAccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", kind, name)
	}
	return checkName(kind, name)
}

// checkTextName is for the names that are stored or signed as JSON, which has only text.
func checkTextName(kind, name string) error {
	if !utf8.ValidString(name) {
		return refuse(ErrPrecondition, "the %s name %.60q is not UTF-8", kind, name)
	}
	return checkName(kind, name)
}

func checkName(kind, name string) error {
	if name == "" || len(name) > message.MaxShortString {
		return refuse(ErrPrecondition, "the %s name must have 1 to %d bytes, not %d", kind, message.MaxShortString, len(name))
	}
	return nil
}
