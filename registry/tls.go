package registry

import "github.com/rollcall/rollcall/internal/config"

// TLS holds a client's TLS settings, for a registry or a peer. The server's
// certificate is always verified. Setting any field turns TLS on:
//
//	Enabled     enabled, or "tls: true" for short
//	CAFile      ca_file: the PEM certificates to trust, in place of the system's
//	CertFile    cert_file: the client's certificate, for mutual TLS
//	KeyFile     key_file: its key
//	ServerName  server_name: the name that the server's certificate must have
//
// IsSet reports whether TLS is on, and Load returns the settings for crypto/tls.
type TLS = config.TLS
