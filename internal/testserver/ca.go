package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CA is a certificate authority that lasts for one test.
type CA struct {
	// File holds the authority's certificate as PEM.
	File string

	t    testing.TB
	root tls.Certificate
}

// Certificate is a certificate and its key, good for a server and for a client.
type Certificate struct {
	// CAFile, CertFile and KeyFile are PEM files.
	CAFile, CertFile, KeyFile string

	pair tls.Certificate
	root *x509.Certificate
}

// NewCA returns a new authority that nothing else trusts.
func NewCA(t testing.TB) *CA {
	t.Helper()
	root := sign(t, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Rollcall test authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	return &CA{File: writePEM(t, "CERTIFICATE", root.Leaf.Raw), t: t, root: root}
}

// Issue returns a certificate for the given host names and IP addresses.
// A client's needs none.
func (ca *CA) Issue(hosts ...string) *Certificate {
	ca.t.Helper()
	template := &x509.Certificate{
		// No common name: etcd would take it for a user name.
		Subject:     pkix.Name{Organization: []string{"Rollcall tests"}},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair := sign(ca.t, template, &ca.root)
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(ca.t, err)
	return &Certificate{
		CAFile:   ca.File,
		CertFile: writePEM(ca.t, "CERTIFICATE", pair.Leaf.Raw),
		KeyFile:  writePEM(ca.t, "PRIVATE KEY", key),
		pair:     pair,
		root:     ca.root.Leaf,
	}
}

// Config returns a new configuration that presents the certificate and trusts
// its authority, for servers and for clients.
func (c *Certificate) Config() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(c.root)
	return &tls.Config{Certificates: []tls.Certificate{c.pair}, RootCAs: pool, ClientCAs: pool}
}

// sign gives the template a new key. With no issuer, it signs itself.
func sign(t testing.TB, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func writePEM(t testing.TB, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tls.pem")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
