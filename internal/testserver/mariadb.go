package testserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
)

// MariaDBDatabase is an empty database that every [MariaDB] server has.
const MariaDBDatabase = "app"

// MariaDB starts one MariaDB server. It always demands the login in [Server],
// which has every privilege, so [Options.Auth] changes nothing.
func MariaDB(t testing.TB, opts Options) *Server {
	t.Helper()
	program := SystemProgram(t, "mariadbd", "mariadb")
	install := SystemProgram(t, "mariadb-install-db", "mariadb")
	account, err := user.Current()
	must(t, err)
	serverCert, clientCert := opts.certificates(t)
	s := &Server{Scheme: "mysql", Addr: FreeAddr(t), Username: "rollcall", Password: password, TLS: clientCert}
	_, port, _ := net.SplitHostPort(s.Addr)

	// The server resolves relative paths in several ways, so it gets absolute ones.
	dir := t.TempDir()
	data, setup := filepath.Join(dir, "data"), filepath.Join(dir, "setup.sql")
	common := []string{
		"--no-defaults", "--datadir=" + data, "--tmpdir=" + dir, "--user=" + account.Username, "--skip-name-resolve",
		"--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--innodb-flush-method=nosync",
	}
	args := append(common[:len(common):len(common)], "--bind-address="+loopback, "--port="+port, "--socket=socket", "--init-file="+setup)
	require := "NONE"
	if opts.TLS {
		require = "X509"
		args = append(args, "--ssl-ca="+serverCert.CAFile, "--ssl-cert="+serverCert.CertFile, "--ssl-key="+serverCert.KeyFile)
	}
	must(t, os.WriteFile(setup, fmt.Appendf(nil,
		"CREATE DATABASE IF NOT EXISTS %s;\nGRANT ALL ON *.* TO %s@'%s' IDENTIFIED BY '%s' REQUIRE %s WITH GRANT OPTION;\n",
		MariaDBDatabase, s.Username, loopback, s.Password, require), 0o600))

	s.Process = Run(t, Command{
		Path: program, Args: append(args, opts.Args...), Env: opts.Env,
		Prepare: func(string) error {
			if err := os.RemoveAll(data); err != nil {
				return err
			}
			var output strings.Builder
			cmd := exec.Command(install, append(common, "--skip-test-db")...)
			cmd.Stdout, cmd.Stderr = &output, &output
			spawning.Lock()
			err := cmd.Start()
			spawning.Unlock()
			if err == nil {
				err = cmd.Wait()
			}
			if err != nil {
				return fmt.Errorf("%s: %w\n%s", install, err, &output)
			}
			return nil
		},
		Ready: s.greets,
	})
	return s
}

// greets waits for the first byte, which MariaDB sends only after it has run its init file.
func (s *Server) greets(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, err = conn.Read(make([]byte, 1))
	return err
}
