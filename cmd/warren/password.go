package main

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"
)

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
