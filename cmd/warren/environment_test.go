package main

import (
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

// adopt returns the user, password and vhost that these variables give. The value
// of a _FILE variable stands for the file's text.
func adopt(t *testing.T, variables map[string]string) (values []string, err error) {
	names := []string{"_DEFAULT_USER", "_DEFAULT_PASS", "_DEFAULT_VHOST"}
	for _, name := range names {
		for _, variable := range []string{"WARREN" + name, "RABBITMQ" + name} {
			t.Setenv(variable, variables[variable])
			t.Setenv(variable+"_FILE", "")
			if text, given := variables[variable+"_FILE"]; given {
				t.Setenv(variable+"_FILE", writeConfig(t, text))
			}
		}
	}
	err = adoptEnvironment()
	for _, name := range names {
		values = append(values, os.Getenv("WARREN"+name))
	}
	return values, err
}

func TestImageVariables(t *testing.T) {
	type vars = map[string]string
	for _, c := range []struct {
		name      string
		variables vars
		want      []string
	}{
		{"none", nil, []string{"", "", ""}},
		{"RabbitMQ's", vars{"RABBITMQ_DEFAULT_USER": "u", "RABBITMQ_DEFAULT_PASS": "p", "RABBITMQ_DEFAULT_VHOST": "v"}, []string{"u", "p", "v"}},
		{"files", vars{"RABBITMQ_DEFAULT_USER_FILE": "u\n", "RABBITMQ_DEFAULT_PASS_FILE": "p", "RABBITMQ_DEFAULT_VHOST_FILE": "v\r\n"}, []string{"u", "p", "v"}},
		{"warren's win", vars{"WARREN_DEFAULT_USER": "w", "RABBITMQ_DEFAULT_USER_FILE": "", "WARREN_DEFAULT_PASS_FILE": "x", "RABBITMQ_DEFAULT_PASS": "p"}, []string{"w", "x", ""}},
		{"saved on Windows", vars{"WARREN_DEFAULT_PASS_FILE": "\ufeff pä ss \r\n\r\n"}, []string{"", " pä ss ", ""}},
		{"UTF-16", vars{"WARREN_DEFAULT_PASS_FILE": "\xff\xfep\x00\xe4\x00\r\x00\n\x00"}, []string{"", "pä", ""}},
	} {
		got, err := adopt(t, c.variables)
		brokertest.Check(t, err)
		brokertest.Equal(t, c.name, got, c.want)
	}
	for want, variables := range map[string]vars{
		"RABBITMQ_DEFAULT_PASS and RABBITMQ_DEFAULT_PASS_FILE are both set": {"RABBITMQ_DEFAULT_PASS": "p", "RABBITMQ_DEFAULT_PASS_FILE": "p"},
		"WARREN_DEFAULT_PASS and WARREN_DEFAULT_PASS_FILE are both set":     {"WARREN_DEFAULT_PASS": "p", "WARREN_DEFAULT_PASS_FILE": "p"},
		"is empty":  {"WARREN_DEFAULT_PASS_FILE": "\n", "RABBITMQ_DEFAULT_PASS": "p"},
		"one line":  {"RABBITMQ_DEFAULT_PASS_FILE": "a\nb\n"},
		"more than": {"RABBITMQ_DEFAULT_PASS_FILE": strings.Repeat("a", maxSecretBytes+1)},
	} {
		_, err := adopt(t, variables)
		expectErrorWith(t, err, want)
	}
	t.Setenv("WARREN_DEFAULT_USER_FILE", "absent")
	expectErrorWith(t, adoptEnvironment(), "WARREN_DEFAULT_USER_FILE: open absent")
}

func FuzzSecret(f *testing.F) {
	f.Add("\ufeffsecret\r\n")
	f.Add("\xff\xfea\x00")
	f.Fuzz(func(t *testing.T, text string) {
		if secret, err := readSecret(strings.NewReader(text), "file"); err == nil && (secret == "" || strings.ContainsAny(secret, "\r\n\x00")) {
			t.Errorf("%q gave %q", text, secret)
		}
	})
}

func TestContainerWarnings(t *testing.T) {
	warnings := func(config warren.Config, root fstest.MapFS) string {
		var log strings.Builder
		config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		warnContainerUser(config, root)
		return log.String()
	}
	guest, mounts := warren.Config{DefaultUser: "guest"}, fstest.MapFS{"var/lib/rabbitmq/mnesia": {}, "etc/rabbitmq/rabbitmq.conf": {}}
	t.Setenv("container", "")
	brokertest.Equal(t, "outside a container", warnings(guest, mounts), "")
	t.Setenv("container", "oci")
	brokertest.Equal(t, "another user", warnings(warren.Config{DefaultUser: "admin"}, nil), "")
	for _, want := range []string{"WARREN_ALLOW_GUEST", "/var/lib/rabbitmq", "/etc/rabbitmq"} {
		if got := warnings(guest, mounts); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
	guest.AllowGuest = make([]warren.Network, 1)
	brokertest.Equal(t, "guest let in", warnings(guest, nil), "")
}
