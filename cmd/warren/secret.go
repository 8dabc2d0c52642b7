package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readInto replaces a secret by the content of a file, if one is named.
func readInto(secret *string, path, flag string) (err error) {
	if path == "" {
		return nil
	}
	if *secret, err = readSecretFile(path); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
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
	line, rest, _ := strings.Cut(string(text), "\n")
	secret := strings.TrimRight(line, "\r")
	switch {
	case err != nil:
		return "", err
	case len(text) > maxSecretBytes:
		return "", fmt.Errorf("%s holds more than %d bytes", source, maxSecretBytes)
	case strings.TrimSpace(string(text)) == "":
		return "", fmt.Errorf("%s is empty", source)
	case strings.TrimSpace(rest) != "" || strings.ContainsAny(secret, "\r\x00"):
		return "", fmt.Errorf("%s must hold one line of text", source)
	case strings.TrimSpace(secret) != secret: // it may be meant, so it stays
		fmt.Fprintf(os.Stderr, "warren: %s begins or ends with a space, which counts as part of it\n", source)
	}
	return secret, nil
}

// readPassword asks twice at a terminal, and otherwise takes standard input.
func readPassword() (string, error) {
	input := int(os.Stdin.Fd())
	if !term.IsTerminal(input) {
		return readSecret(os.Stdin, "the password on standard input")
	}
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(os.Stderr, prompt)
		line, err := term.ReadPassword(input)
		if fmt.Fprintln(os.Stderr); err != nil {
			return "", err
		}
		if typed[i] = string(line); typed[i] == "" {
			return "", errors.New("the password is empty")
		}
	}
	if typed[0] != typed[1] {
		return "", errors.New("the passwords differ")
	}
	return typed[0], nil
}
