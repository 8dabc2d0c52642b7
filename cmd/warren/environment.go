package main

import (
	"errors"
	"fmt"
	"os"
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
