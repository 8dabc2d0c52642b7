package main

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warrenmq/warren/quicamqp"
)

type pinCmd struct {
	DataDir string `default:"warren-data" placeholder:"DIR" help:"The data directory of a broker or a tunnel; a key is made if it has none yet (default ${default})."`
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"Print this certificate's pin instead, for a server that was given one."`
}

func (c pinCmd) Run() error {
	if _, err := os.Stat(c.DataDir); c.TLSCert == "" && errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "warren: %s does not exist; making it, with a new key\n", c.DataDir)
	}
	pin, err := c.pin()
	if err == nil {
		_, err = fmt.Println(pin)
	}
	return err
}

func (c pinCmd) pin() (string, error) {
	if c.TLSCert == "" {
		// Root may read the broker's key, and must not make it.
		if _, err := os.Stat(filepath.Join(c.DataDir, "quic-identity.pem")); err != nil {
			if err := checkOwner(c.DataDir); err != nil {
				return "", err
			}
		}
		identity, err := quicamqp.LoadIdentity(c.DataDir)
		if err != nil {
			return "", err
		}
		return identity.Pin(), nil
	}
	text, err := os.ReadFile(c.TLSCert)
	if err != nil {
		return "", err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			cert, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return "", fmt.Errorf("--tls-cert: %w", err)
			}
			return quicamqp.Pin(cert), nil
		}
	}
	return "", errors.New("--tls-cert: the file holds no PEM certificate")
}
