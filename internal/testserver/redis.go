package testserver

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// RedisMasterName is the name under which [RedisSentinel]'s Sentinels know their master.
const RedisMasterName = "registry"

// Redis starts one Redis server that keeps nothing on disk. With [Options.Auth]
// it has a password and no user name.
func Redis(t testing.TB, opts Options) *Server {
	t.Helper()
	serverCert, clientCert := opts.certificates(t)
	return startRedis(t, "redis-server", opts, serverCert, clientCert, "", "INFO persistence", "loading:0")
}

// Sentinels is a Redis master with a replica, watched by three Sentinels.
type Sentinels struct {
	// Master and Replica are named for their roles at the start.
	Master, Replica *Server
	// Nodes are the Sentinels. With [Options.Auth] they have the same password as the servers.
	Nodes []*Server
}

// RedisSentinel starts a master, a replica and their Sentinels, and returns when they can fail over.
func RedisSentinel(t testing.TB, opts Options) *Sentinels {
	t.Helper()
	serverCert, clientCert := opts.certificates(t)
	start := func(program, config, question, answer string) *Server {
		return startRedis(t, program, opts, serverCert, clientCert, config, question, answer)
	}
	s := &Sentinels{Master: start("redis-server", "", "INFO persistence", "loading:0")}
	master := strings.Replace(s.Master.Addr, ":", " ", 1)
	s.Replica = start("redis-server", "replicaof "+master, "INFO replication", "master_link_status:up")

	config := fmt.Sprintf("sentinel monitor %s %s 2\n", RedisMasterName, master)
	if opts.Auth {
		config += "sentinel auth-pass " + RedisMasterName + " " + password
	}
	for i := range clusterSize {
		// The last one waits for all to have met, which takes a round of greetings.
		answer := "slaves=1"
		if i == clusterSize-1 {
			answer += ",sentinels=" + strconv.Itoa(clusterSize)
		}
		s.Nodes = append(s.Nodes, start("redis-sentinel", config, "INFO sentinel", answer))
	}
	return s
}

// Hasten makes the Sentinels replace a master after two seconds of silence, not thirty.
func (s *Sentinels) Hasten(t testing.TB) {
	t.Helper()
	for _, node := range s.Nodes {
		_, err := node.Redis(t.Context(), "SENTINEL SET "+RedisMasterName+" down-after-milliseconds 2000 failover-timeout 4000")
		must(t, err)
	}
}

// URL returns the registry URL that names every Sentinel, with credentials but no TLS settings.
func (s *Sentinels) URL() string {
	url := (&Cluster{s.Nodes}).URL() + "?master_name=" + RedisMasterName
	if s.Master.Password != "" {
		url += "&sentinel_password=" + password
	}
	return url
}

// startRedis starts a server that is ready once its reply to the question holds the answer.
func startRedis(t testing.TB, program string, opts Options, serverCert, clientCert *Certificate, extra, question, answer string) *Server {
	t.Helper()
	path, port := SystemProgram(t, program, "redis"), FreePort(t)
	s := &Server{Scheme: "redis", Addr: address(port), TLS: clientCert}
	config := []string{"bind " + loopback, fmt.Sprint("port ", port), `save ""`, "repl-diskless-sync-delay 0", extra}
	if opts.Auth {
		s.Password = password
		config = append(config, "requirepass "+password, "masterauth "+password)
	}
	if opts.TLS {
		config = append(config, "port 0", fmt.Sprint("tls-port ", port), "tls-replication yes",
			fmt.Sprintf("tls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q", serverCert.CAFile, serverCert.CertFile, serverCert.KeyFile))
	}
	s.Process = Run(t, Command{
		Path: path, Args: append([]string{"redis.conf"}, opts.Args...), Env: opts.Env,
		Prepare: func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "redis.conf"), []byte(strings.Join(config, "\n")+"\n"), 0o600)
		},
		Ready: func(ctx context.Context) error {
			reply, err := s.Redis(ctx, question)
			if err == nil && !strings.Contains(reply, answer) {
				err = fmt.Errorf("%s gave %q", question, reply)
			}
			return err
		},
	})
	return s
}

// Redis sends a command other than PING, written as for redis-cli, and returns the reply as it came over the wire.
func (s *Server) Redis(ctx context.Context, command string) (string, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr)
	if err != nil {
		return "", err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn := socket
	if s.TLS != nil {
		settings := s.TLS.Config()
		settings.ServerName = loopback
		conn = tls.Client(socket, settings)
	}
	var login, loggedIn string
	if s.Password != "" {
		login, loggedIn = "AUTH "+s.Password+"\r\n", "+OK\r\n"
	}
	// A Sentinel has no QUIT, so a pong marks the end of the reply.
	const ping, pong = "PING\r\n", "+PONG\r\n"
	if _, err := io.WriteString(conn, login+command+"\r\n"+ping); err != nil {
		return "", err
	}
	var reply string
	for lines := bufio.NewReader(conn); !strings.HasSuffix(reply, pong); {
		line, err := lines.ReadString('\n')
		if err != nil {
			return "", err
		}
		if reply += line; strings.HasPrefix(strings.TrimPrefix(reply, loggedIn), "-") {
			return "", fmt.Errorf("%s gave %q", command, line)
		}
	}
	return strings.TrimSuffix(strings.TrimPrefix(reply, loggedIn), pong), nil
}
