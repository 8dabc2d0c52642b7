package transports

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// LoadTLS returns a server configuration that follows its PEM files: each
// handshake uses what they hold then, or else the last set that was usable.
// With a clientCAFile, a client must present a certificate that it vouches for.
//
// With a clientCAFile the configuration has a GetConfigForClient, which copies
// the returned value, so settings made on a Clone of it do not take effect.
func LoadTLS(certFile, keyFile, clientCAFile string, log *slog.Logger) (*tls.Config, error) {
	files := &tlsFiles{certFile: certFile, keyFile: keyFile, caFile: clientCAFile, log: cmp.Or(log, slog.Default())}
	if _, err := files.reloadLocked(); err != nil {
		return nil, err
	}
	cfg := &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &files.current().cert, nil
		},
	}
	if clientCAFile != "" {
		cfg.ClientAuth, cfg.ClientCAs = tls.RequireAndVerifyClientCert, files.good.clientCAs
		cfg.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			set, c := files.current(), cfg.Clone()
			c.GetCertificate, c.Certificates, c.ClientCAs = nil, []tls.Certificate{set.cert}, set.clientCAs
			return c, nil
		}
	}
	return cfg, nil
}

type tlsFiles struct {
	certFile, keyFile, caFile string
	log                       *slog.Logger

	mu        sync.Mutex
	good      *tlsSet
	complaint string // the last error logged, so that it is logged once
}

// tlsSet is immutable.
type tlsSet struct {
	certPEM, keyPEM, caPEM []byte
	cert                   tls.Certificate
	clientCAs              *x509.CertPool
}

func (f *tlsFiles) current() *tlsSet {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed, err := f.reloadLocked()
	switch {
	case err == nil:
		f.complaint = ""
		if changed {
			f.log.Info("TLS files reloaded", "certificate", f.certFile)
		}
	case err.Error() != f.complaint:
		f.complaint = err.Error()
		f.log.Warn("cannot reload the TLS files; keeping the last good set", "error", err)
	}
	return f.good
}

// reloadLocked compares contents, which costs little beside a handshake and,
// unlike times and sizes, misses no way of replacing a file.
func (f *tlsFiles) reloadLocked() (changed bool, err error) {
	var set tlsSet
	if set.certPEM, err = os.ReadFile(f.certFile); err != nil {
		return false, fmt.Errorf("TLS certificate: %w", err)
	}
	if set.keyPEM, err = os.ReadFile(f.keyFile); err != nil {
		return false, fmt.Errorf("TLS key: %w", err)
	}
	if f.caFile != "" {
		if set.caPEM, err = os.ReadFile(f.caFile); err != nil {
			return false, fmt.Errorf("TLS client CA: %w", err)
		}
	}
	if old := f.good; old != nil && bytes.Equal(old.certPEM, set.certPEM) &&
		bytes.Equal(old.keyPEM, set.keyPEM) && bytes.Equal(old.caPEM, set.caPEM) {
		return false, nil
	}
	if set.cert, err = tls.X509KeyPair(set.certPEM, set.keyPEM); err != nil {
		return false, fmt.Errorf("TLS certificate %s with key %s: %w", f.certFile, f.keyFile, err)
	}
	if f.caFile != "" {
		set.clientCAs = x509.NewCertPool()
		if !set.clientCAs.AppendCertsFromPEM(set.caPEM) {
			return false, fmt.Errorf("TLS client CA: no PEM certificate in %s", f.caFile)
		}
	}
	f.good = &set
	return true, nil
}
