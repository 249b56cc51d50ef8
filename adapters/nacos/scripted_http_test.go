package nacos_test

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/rollcall/rollcall/internal/testserver"
)

const scriptedPassword = "s3cret&more"

func startScripted(t *testing.T, script script) (*scripted, target) {
	s := &scripted{
		script: script, clients: map[string]*scriptedClient{}, edits: map[string]host{},
		protected: map[string]bool{}, tokens: map[string]time.Time{}, requests: map[string]int{},
	}
	web := httptest.NewUnstartedServer(http.StripPrefix(cmp.Or(s.contextPath, "/nacos"), s))
	web.Config.ErrorLog = log.New(t.Output(), "", 0)
	if s.tls != nil {
		web.TLS = s.tls.Config()
		web.TLS.ClientAuth = tls.RequireAndVerifyClientCert
		s.serveGRPC(t, grpc.Creds(credentials.NewTLS(web.TLS)))
	} else {
		s.serveGRPC(t)
	}
	if s.tls != nil && !s.plainHTTP {
		web.StartTLS()
	} else {
		web.Start()
	}
	t.Cleanup(web.Close)
	server := &testserver.Server{Scheme: "nacos", Addr: web.Listener.Addr().String()}
	if s.login {
		server.Username, server.Password = "nacos", scriptedPassword
	}
	return s, target{Server: server, grpcPort: s.grpcPort, alibaba: true}
}

func (s *scripted) admits(token string) bool { return !s.login || time.Now().Before(s.tokens[token]) }

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	service := r.FormValue("namespaceId") + "/" + r.FormValue("groupName") + "/" + r.FormValue("serviceName")
	switch version3 := strings.HasPrefix(r.URL.Path, "/v3/"); {
	case s.version3 && r.URL.Path == "/v1/auth/users/login" && r.PostFormValue("password") != scriptedPassword:
		http.Error(w, `{"message":"Handle API Compatibility failed, please see log for detail."}`, http.StatusInternalServerError)
	case !s.version3 && r.URL.Path == "/v2/ns/catalog/instances":
		hosts := s.all(r.FormValue("namespaceId") + "/" + strings.Replace(r.FormValue("serviceName"), "@@", "/", 1))
		slices.SortFunc(hosts, func(a, b host) int { return cmp.Compare(a.Port, b.Port) })
		page, _ := strconv.Atoi(r.FormValue("pageNo"))
		size, _ := strconv.Atoi(r.FormValue("pageSize"))
		instances, _ := json.Marshal(hosts[min((page-1)*size, len(hosts)):min(page*size, len(hosts))])
		fmt.Fprintf(w, `{"data":{"count":%d,"instances":%s}}`, len(hosts), instances)
	case s.version3 && r.URL.Path == "/v3/admin/ns/instance/list": // It has no pages.
		_ = json.NewEncoder(w).Encode(map[string][]host{"data": s.all(service)})
	case s.version3 && !version3:
		http.Error(w, "deprecated", http.StatusGone)
	case version3 && !s.version3:
		http.NotFound(w, r)
	case r.URL.Path == "/v1/auth/users/login" || r.URL.Path == "/v3/auth/user/login":
		s.logIn(w, r)
	case !s.admits(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		http.Error(w, "user not found!", http.StatusForbidden)
	case strings.HasSuffix(r.URL.Path, "/ns/service"):
		s.protected[service] = true
	case strings.Contains(r.URL.Path, "/ns/instance"):
		s.serveInstance(w, r, service)
	default:
		http.NotFound(w, r)
	}
}

func (s *scripted) logIn(w http.ResponseWriter, r *http.Request) {
	s.requests["login"]++
	switch password := r.PostFormValue("password"); {
	case password == scriptedPassword:
		token, lifetime := rand.Text(), cmp.Or(s.tokenLifetime, time.Hour)
		s.tokens[token] = time.Now().Add(lifetime)
		fmt.Fprintf(w, `{"accessToken":%q,"tokenTtl":%.0f}`, token, lifetime.Seconds())
	case s.version3:
		http.Error(w, `{"status":500,"error":"Internal Server Error","message":"No message available"}`, http.StatusInternalServerError)
	default:
		http.Error(w, "user not found with "+password, http.StatusForbidden)
	}
}

func (s *scripted) serveInstance(w http.ResponseWriter, r *http.Request, service string) {
	port, _ := strconv.Atoi(r.FormValue("port"))
	key, hosts := editKey(service, host{IP: r.FormValue("ip"), Port: port, Cluster: r.FormValue("clusterName")}), s.all(service)
	at := slices.IndexFunc(hosts, func(h host) bool { return editKey(service, h) == key })
	switch {
	case at < 0:
		http.Error(w, "no matched ip found!", http.StatusNotFound)
	case r.Method == http.MethodGet && s.version3:
		_ = json.NewEncoder(w).Encode(map[string]host{"data": hosts[at]})
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(hosts[at])
	case s.refuse != nil && r.FormValue("metadata") == "{}" && s.refuse("edit", 0) != 0:
		http.Error(w, "authorization failed!", http.StatusForbidden)
	default:
		edit := host{Enabled: r.FormValue("enabled") != "false", Metadata: s.edits[key].Metadata}
		edit.Weight, _ = strconv.ParseFloat(cmp.Or(r.FormValue("weight"), "1"), 64)
		if text := r.FormValue("metadata"); text != "" {
			edit.Metadata = nil
			_ = json.Unmarshal([]byte(text), &edit.Metadata)
		}
		s.edits[key] = edit
		s.changed(service)
	}
}
