package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
)

// maxBodyBytes bounds a body that has to be held in memory.
const maxBodyBytes = 64 << 20

type callCommand struct {
	*app
	requestFlags
	method, data, instance string
	include                bool

	mu       sync.Mutex
	attempts []attempt
}

type attempt struct {
	Instance string        `json:"instance"`
	Address  string        `json:"address"`
	Duration time.Duration `json:"duration_ns"`
	Error    string        `json:"error,omitempty"`
}

func (a *app) call() *cobra.Command {
	c := &callCommand{app: a}
	command := &cobra.Command{
		Use: "call SERVICE[/PATH]", Short: "Send an HTTP request by service ID",
		Long: `Send an HTTP request by service ID, routed as a service with this config would.

The body goes to standard output, and who answered to standard error.`,
		Example: "  rollcall call inventory/items/42 -l version=2.0\n  rollcall call inventory/items -d @item.json -H 'Content-Type: application/json'",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), args[0]) },
	}
	c.addTo(command)
	flags := command.Flags()
	flags.StringVarP(&c.method, "method", "X", "", "the method (default GET, or POST with --data)")
	flags.StringVarP(&c.data, "data", "d", "", "the body: text, @FILE, or @- for standard input")
	flags.StringVar(&c.instance, "instance", "", "call only the instance with this `ID` or host:port")
	flags.BoolVarP(&c.include, "include", "i", false, "print the response's headers too")
	return command
}

func (c *callCommand) run(ctx context.Context, target string) error {
	calling, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	req, err := c.request(calling, target)
	if err != nil {
		return exitError{exitUsage, err}
	}
	options := rollcall.Options{Observer: &loadbalancer.Observer{Attempt: c.noteAttempt}}
	if c.instance != "" {
		options.Filters = []loadbalancer.Filter{{Name: "--instance", Keep: func(_ string, i registration.Instance) bool {
			return i.ID == c.instance || i.Addr() == c.instance
		}}}
	}
	return c.withBalancer(ctx, req, options, func(s *session) error {
		// The body has no limit in time: it may be a stream.
		patience := time.AfterFunc(c.timeout, func() { giveUp(fmt.Errorf("no answer in %s: raise --timeout", c.timeout)) })
		res, err := s.node.Client().Do(req)
		patience.Stop()
		if failed, ok := errors.AsType[*url.Error](err); ok {
			return failed.Err // Without the URL, whose query may be secret.
		} else if err != nil {
			return err
		}
		defer res.Body.Close()
		if err := c.print(res); err != nil || res.StatusCode < http.StatusBadRequest {
			return err
		}
		return fmt.Errorf("%s answered %s", req.URL.Hostname(), res.Status)
	})
}

func (c *callCommand) request(ctx context.Context, target string) (*http.Request, error) {
	question, err := c.question(target)
	if err != nil {
		return nil, err
	}
	get, err := question.Request(ctx)
	if err != nil {
		return nil, err
	}
	body, err := c.body()
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	method := http.MethodGet
	if c.data != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(get.Context(), strings.ToUpper(cmp.Or(c.method, method)), get.URL.String(), bytes.NewReader(body))
	if err == nil {
		req.Header, req.Host = get.Header, cmp.Or(get.Header.Get("Host"), req.Host)
	}
	return req, err
}

func (c *callCommand) body() ([]byte, error) {
	path, fromFile := strings.CutPrefix(c.data, "@")
	if !fromFile {
		return []byte(c.data), nil
	} else if path == "-" {
		return readLimited(c.in, maxBodyBytes)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readLimited(file, maxBodyBytes)
}

func readLimited(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the body is over %d MiB", limit>>20)
	}
	return data, err
}

func (c *callCommand) noteAttempt(_ context.Context, event loadbalancer.AttemptEvent) {
	made := attempt{Instance: event.Endpoint.Instance().ID, Address: event.Endpoint.Addr(), Duration: event.Duration}
	if event.Err != nil {
		made.Error = event.Err.Error()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attempts = append(c.attempts, made)
}

func (c *callCommand) print(res *http.Response) error {
	c.mu.Lock()
	attempts := slices.Clone(c.attempts)
	c.mu.Unlock()
	for name := range res.Header {
		if !c.showSecrets && (name == "Set-Cookie" || name == "Authorization" || masked.NamesSecret(name)) {
			res.Header.Set(name, masked.Placeholder)
		}
	}
	if c.json {
		return c.printJSON(res, attempts)
	}
	for _, made := range attempts {
		c.notef("%s at %s, %s: %s", made.Instance, made.Address, made.Duration.Round(100*time.Microsecond), cmp.Or(made.Error, "answered"))
	}
	if c.include {
		term.Printf(c.out, "%s %s", res.Proto, res.Status)
		for _, name := range slices.Sorted(maps.Keys(res.Header)) {
			term.Printf(c.out, "%s: %s", name, strings.Join(res.Header[name], ", "))
		}
		fmt.Fprintln(c.out)
	}
	if file, ok := c.out.(*os.File); ok && (isatty.IsTerminal(file.Fd()) || isatty.IsCygwinTerminal(file.Fd())) {
		return term.Copy(c.out, res.Body)
	}
	_, err := io.Copy(c.out, res.Body)
	return err
}

func (c *callCommand) printJSON(res *http.Response, attempts []attempt) error {
	body, err := readLimited(res.Body, maxBodyBytes)
	if err != nil {
		return err
	}
	answer := struct {
		Status   int         `json:"status"`
		Header   http.Header `json:"header"`
		Body     *string     `json:"body,omitempty"`
		Binary   []byte      `json:"body_base64,omitempty"`
		Attempts []attempt   `json:"attempts"`
	}{Status: res.StatusCode, Header: res.Header, Attempts: attempts}
	if utf8.Valid(body) {
		answer.Body = new(string(body))
	} else {
		answer.Binary = body
	}
	return term.JSON(c.out, answer)
}
