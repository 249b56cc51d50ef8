package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
)

// TLS holds a client's TLS settings, for a registry or a peer. The server's
// certificate is always verified. In config, "tls: true" is short for "tls.enabled: true".
type TLS struct {
	// Enabled turns TLS on. Setting any other field does too.
	Enabled bool `yaml:"enabled"`
	// CAFile holds the PEM certificates to trust, in place of the system's.
	CAFile string `yaml:"ca_file"`
	// CertFile holds the client's certificate, for mutual TLS.
	CertFile string `yaml:"cert_file"`
	// KeyFile holds the key of CertFile.
	KeyFile string `yaml:"key_file"`
	// ServerName is the name that the server's certificate must have, in place of its host.
	ServerName string `yaml:"server_name"`
}

// IsSet reports whether TLS is on.
func (t TLS) IsSet() bool { return t != TLS{} }

// Or returns t with what it leaves unset taken from shared.
func (t TLS) Or(shared TLS) TLS {
	t.Enabled = t.Enabled || shared.Enabled
	t.CAFile = cmp.Or(t.CAFile, shared.CAFile)
	t.ServerName = cmp.Or(t.ServerName, shared.ServerName)
	if t.CertFile == "" {
		t.CertFile, t.KeyFile = shared.CertFile, shared.KeyFile
	}
	return t
}

// UnmarshalText reads true or false.
func (t *TLS) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "true":
		t.Enabled = true
	case "false":
		*t = TLS{}
	default:
		return fmt.Errorf("%.80q is neither true, false, nor a mapping with keys such as ca_file", text)
	}
	return nil
}

// Validate checks that the files can be loaded.
func (t TLS) Validate() error {
	_, err := t.Load()
	return err
}

// Load reads the files and returns the settings for crypto/tls. The client's
// certificate is read again at each handshake, so that it can rotate. To follow a
// CA file that rotates, call Load for each connection.
func (t TLS) Load() (*tls.Config, error) {
	settings := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", t.CAFile)
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("cert_file and key_file go together")
	}
	if t.CertFile == "" {
		return settings, nil
	}

	var latest atomic.Pointer[tls.Certificate]
	reload := func() error {
		pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err == nil {
			latest.Store(&pair)
		}
		return err
	}
	if err := reload(); err != nil {
		return nil, fmt.Errorf("cert_file: %w", err)
	}
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		_ = reload() // Halfway through a rotation the files do not match: the last pair still serves.
		return latest.Load(), nil
	}
	return settings, nil
}
