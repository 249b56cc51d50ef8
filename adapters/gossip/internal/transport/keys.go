package transport

import (
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"
)

// ErrWrongKey means that the other side is of the same cluster, but one of the two
// does not accept the key that the other sends with.
var ErrWrongKey = errors.New("it uses another key")

// Keyring holds what is derived from a cluster's name and shared keys.
type Keyring struct {
	protocol string
	keys     atomic.Pointer[[]key] // the first one sends; all of them receive
}

type key struct {
	packets     cipher.AEAD
	public      ed25519.PublicKey
	certificate tls.Certificate
}

// NewKeyring returns the keyring of a cluster. See [Keyring.Set].
func NewKeyring(cluster string, secrets ...string) (*Keyring, error) {
	ring := &Keyring{protocol: "rollcall-gossip/1/" + cluster}
	return ring, ring.Set(secrets...)
}

// Set replaces the keys. The first is used to send, and all are accepted. With
// none, the cluster's name alone makes the key, which then keeps no secret.
func (r *Keyring) Set(secrets ...string) error {
	if len(secrets) == 0 {
		secrets = []string{""}
	}
	keys := make([]key, len(secrets))
	for i, secret := range secrets {
		var err error
		if keys[i], err = r.derive(secret); err != nil {
			return err
		}
	}
	r.keys.Store(&keys)
	return nil
}

func (r *Keyring) derive(secret string) (key, error) {
	material, err := hkdf.Key(sha256.New, []byte(secret), nil, r.protocol, chacha20poly1305.KeySize+ed25519.SeedSize)
	if err != nil {
		return key{}, err
	}
	packets, err := chacha20poly1305.NewX(material[:chacha20poly1305.KeySize])
	if err != nil {
		return key{}, err
	}
	private := ed25519.NewKeyFromSeed(material[chacha20poly1305.KeySize:])
	public, _ := private.Public().(ed25519.PublicKey)
	blank := &x509.Certificate{}
	der, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	return key{packets, public, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}}, err
}

// tlsConfig suits both ends of a stream. Each proves that it knows a shared key by
// holding the private key derived from it, so there is no authority, name or date to check.
func (r *Keyring) tlsConfig() *tls.Config {
	keys := *r.keys.Load()
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		CurvePreferences:       []tls.CurveID{tls.X25519}, // keeps each flight within one packet
		NextProtos:             []string{r.protocol},      // tells another cluster from a wrong key
		Certificates:           []tls.Certificate{keys[0].certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection replaces it
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.NegotiatedProtocol != r.protocol || len(state.PeerCertificates) == 0 {
				return errors.New("it is no member of this cluster")
			}
			if !slices.ContainsFunc(keys, func(k key) bool { return k.public.Equal(state.PeerCertificates[0].PublicKey) }) {
				return ErrWrongKey
			}
			return nil
		},
	}
}
