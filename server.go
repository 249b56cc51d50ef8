package rollcall

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registry"
)

// ServerTLS holds the files of a server that serves TLS. The certificate may rotate.
type ServerTLS struct {
	// CertFile holds the server's certificate.
	CertFile string `yaml:"cert_file"`
	// KeyFile holds its key.
	KeyFile string `yaml:"key_file"`
	// ClientCAFile, if set, makes the server require a client certificate from one of these authorities.
	ClientCAFile string `yaml:"client_ca_file"`
}

// Validate checks that the files can be loaded.
func (t ServerTLS) Validate() error {
	_, err := t.Load()
	return err
}

// Load reads the files and returns the settings for crypto/tls, or nil for a plain server.
func (t ServerTLS) Load() (*tls.Config, error) {
	if t == (ServerTLS{}) {
		return nil, nil
	}
	if t.CertFile == "" {
		return nil, errors.New("cert_file and key_file are needed")
	}
	files, err := registry.TLS{CAFile: t.ClientCAFile, CertFile: t.CertFile, KeyFile: t.KeyFile}.Load()
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return files.GetClientCertificate(nil) },
	}
	if files.RootCAs != nil {
		settings.ClientCAs, settings.ClientAuth = files.RootCAs, tls.RequireAndVerifyClientCert
	}
	return settings, nil
}

// tlsOnly is a server that listen_tls is set for. One of the app's own may not heed that.
type tlsOnly struct{ autoregister.Server }

func (s tlsOnly) Endpoint(ctx context.Context) (autoregister.Endpoint, error) {
	endpoint, err := s.Server.Endpoint(ctx)
	if err == nil && endpoint.Addr.IsValid() && !endpoint.Secure {
		err = fmt.Errorf("%w: listen_tls is set, but the app's own server on %s serves plain HTTP: "+
			"use rollcall.HTTPServer or Node.Server, or serve TLS with Config.ListenTLS.Load", ErrConfig, endpoint.Addr)
	}
	return endpoint, err
}

func (c Config) listenAddress() (string, error) { return parseListen(cmp.Or(c.Listen, ":8080")) }

// GRPCAddress returns where a gRPC server listens: on ListenGRPC, else on Listen if
// it is the process's only server, else on Java's usual port, 9090.
func (c Config) GRPCAddress(alone bool) string {
	if !alone {
		c.Listen = ""
	}
	address, _ := parseListen(cmp.Or(c.ListenGRPC, c.Listen, ":9090")) // Validate checks both.
	return address
}

func parseListen(address string) (string, error) {
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		return ":" + address, nil
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("%.80q is not a port, :port or host:port", address)
	}
	return address, nil
}

// Config returns the node's config. Its maps are shared, and must not be modified.
func (n *Node) Config() Config { return n.config }

// Server returns a server for the handler on the configured address, for [Node.Serve].
// It limits how long a request's head may take, and not its body or its response,
// which may be streams.
func (n *Node) Server(handler http.Handler) (*http.Server, error) {
	address, _ := n.config.listenAddress() // New has checked it.
	settings, err := n.config.ListenTLS.Load()
	if err != nil {
		return nil, fmt.Errorf("listen_tls: %w", err)
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Addr: address, Handler: handler, TLSConfig: settings, Protocols: &protocols,
		ReadHeaderTimeout: 10 * time.Second,
		// Longer than clients keep a connection: one that the server closes first can lose a POST.
		IdleTimeout: 5 * time.Minute,
		ErrorLog:    slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
	}, nil
}

// Serve runs the process's whole life: it listens, registers, and serves until ctx
// ends; then it leaves, drains, stops the server and closes the node. A server with
// a TLSConfig serves TLS.
func (n *Node) Serve(ctx context.Context, server *http.Server) error {
	n.Watch(server)
	return n.Run(ctx, func(ctx context.Context, failed func()) (func(context.Context) error, error) {
		running, err := startServer(ctx, server, failed)
		if err != nil {
			return nil, err
		}
		return running.stop, nil
	})
}

// Run is [Node.Serve] for a server of any kind. Its start returns once the port is
// bound and the node has been told of it, and calls failed if the server ends by itself.
func (n *Node) Run(ctx context.Context, start func(ctx context.Context, failed func()) (stop func(context.Context) error, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop, err := start(ctx, cancel)
	if err == nil {
		if err = n.Start(ctx); err == nil {
			<-ctx.Done()
		} else if errors.Is(err, context.Canceled) && ctx.Err() != nil {
			err = nil // A stop during the start. If the server failed, stop says why.
		}
	}

	stopping, stopped := context.WithTimeout(context.WithoutCancel(ctx), n.config.Auto.Drain.StopTimeout())
	defer stopped()
	if stop != nil {
		err = errors.Join(err, n.Leave(stopping), stop(stopping))
	}
	return errors.Join(err, n.Close(stopping))
}

type runningServer struct {
	server *http.Server
	ended  chan error
}

// startServer returns once the port is bound. It calls failed if the server ends by itself.
func startServer(ctx context.Context, server *http.Server, failed func()) (*runningServer, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(server.Addr, ":http"))
	if err != nil {
		return nil, err
	}
	running := &runningServer{server, make(chan error, 1)}
	go func() {
		var err error
		if server.TLSConfig != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		_ = listener.Close() // ServeTLS leaves it open if it fails early.
		if errors.Is(err, http.ErrServerClosed) {
			err = nil
		} else {
			failed()
		}
		running.ended <- err
	}()
	return running, nil
}

// stop lets open calls finish, and cuts those that would outlast ctx.
func (r *runningServer) stop(ctx context.Context) error {
	ctx, cancel := deadline.Within(ctx, time.Minute)
	defer cancel()
	if err := r.server.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("calls were still open at the end of the stop timeout: %w", err), r.server.Close(), <-r.ended)
	}
	return <-r.ended
}
