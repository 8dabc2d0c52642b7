package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// adoptEnvironment comes before serve's flags are parsed. It turns the variables
// of RabbitMQ's image, and the _FILE forms of those and of warren's, into the
// variables that the parser reads.
func adoptEnvironment() error {
	for _, setting := range []string{"DEFAULT_USER", "DEFAULT_PASS", "DEFAULT_VHOST"} {
		own := "WARREN_" + setting
		value, err := variableOrFile(own)
		if err == nil && value == "" {
			value, err = variableOrFile("RABBITMQ_" + setting)
		}
		if err == nil && value != "" {
			err = errors.Join(os.Setenv(own, value), os.Unsetenv(own+"_FILE"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func variableOrFile(name string) (string, error) {
	value, path := os.Getenv(name), os.Getenv(name+"_FILE")
	if path == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("%s and %[1]s_FILE are both set: keep one", name)
	}
	value, err := readSecretFile(path)
	if err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return value, nil
}

func readSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return readSecret(file, path)
}

const maxSecretBytes = 4 << 10

// readSecret takes one line as an editor or echo leaves it. It refuses an empty
// one, which would pass for none and bring a default password into play.
func readSecret(r io.Reader, source string) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSecretBytes+1))
	secret := strings.TrimRight(string(text), "\r\n")
	switch {
	case err != nil:
		return "", err
	case len(text) > maxSecretBytes:
		return "", fmt.Errorf("%s holds more than %d bytes", source, maxSecretBytes)
	case secret == "":
		return "", fmt.Errorf("%s is empty", source)
	case strings.ContainsAny(secret, "\r\n\x00"):
		return "", fmt.Errorf("%s must hold one line of text", source)
	}
	return secret, nil
}
