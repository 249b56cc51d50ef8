package interfaces

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/registration"
)

// bareClient is the least that a backend's own client must do to list an instance that can expire.
type bareClient struct {
	register func(registration.Instance)
	// watch begins to watch a service. Its result waits for an instance.
	watch func(service string) (wait func())
}

func bareRegisterToCall(t *testing.T, client bareClient, addr string) func(int) time.Duration {
	do := fleet.Do((&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do) // A new instance needs a new connection.
	return func(round int) time.Duration {
		service := fmt.Sprint("bare", round)
		wait := client.watch(service)
		time.Sleep(settle)
		began := time.Now()
		client.register(fleet.At(service, addr))
		wait()
		measure.Must(t, do.Get(t.Context(), "http://"+addr))
		return time.Since(began)
	}
}

func bareEtcd(t *testing.T, registry drill.Registry) bareClient {
	client, err := clientv3.NewFromURL(registry.Server.Addr)
	measure.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return bareClient{
		register: func(i registration.Instance) {
			lease, err := client.Grant(t.Context(), 10)
			measure.Must(t, err)
			_, err = client.Put(t.Context(), i.Service, i.Addr(), clientv3.WithLease(lease.ID))
			measure.Must(t, err)
		},
		watch: func(service string) func() {
			events := client.Watch(t.Context(), service)
			return func() { <-events }
		},
	}
}

func bareConsul(t *testing.T, registry drill.Registry) bareClient {
	client, err := consul.NewClient(&consul.Config{Address: registry.Server.Addr})
	measure.Must(t, err)
	return bareClient{
		register: func(i registration.Instance) {
			measure.Must(t, client.Agent().ServiceRegister(&consul.AgentServiceRegistration{
				Name: i.Service, Address: i.Host, Port: i.Port, Check: &consul.AgentServiceCheck{TTL: "10s", Status: consul.HealthPassing},
			}))
		},
		watch: func(service string) func() {
			found := make(chan error, 1)
			go func() {
				for index := uint64(0); ; {
					entries, meta, err := client.Health().Service(service, "", true, (&consul.QueryOptions{WaitIndex: index}).WithContext(t.Context()))
					if err != nil || len(entries) > 0 {
						found <- err
						return
					}
					index = meta.LastIndex
				}
			}()
			return func() { measure.Must(t, <-found) }
		},
	}
}

func bareRedis(t *testing.T, registry drill.Registry) bareClient {
	client := redis.NewClient(&redis.Options{Addr: registry.Server.Addr})
	t.Cleanup(func() { _ = client.Close() })
	return bareClient{
		register: func(i registration.Instance) {
			measure.Must(t, client.Set(t.Context(), i.Service, i.Addr(), 10*time.Second).Err())
			measure.Must(t, client.Publish(t.Context(), i.Service, i.Addr()).Err())
		},
		watch: func(service string) func() {
			messages := client.Subscribe(t.Context(), service).Channel()
			return func() { <-messages }
		},
	}
}

// bareNacos polls the HTTP API, and so does not wait for the server's push, as a subscriber must.
// Nacos's Go client is left out because it listens on every interface.
func bareNacos(t *testing.T, registry drill.Registry) bareClient {
	ask := func(method, path, form string) string {
		answer, err := registry.Server.Request(t.Context(), method, "/nacos/v1/ns/instance"+path, form)
		measure.Must(t, err)
		return answer
	}
	return bareClient{
		register: func(i registration.Instance) {
			ask(http.MethodPost, "", url.Values{"serviceName": {i.Service}, "ip": {i.Host}, "port": {strconv.Itoa(i.Port)}}.Encode())
		},
		watch: func(service string) func() {
			return func() {
				measure.Await(t, "Nacos lists the instance", poll, func() bool {
					return strings.Contains(ask(http.MethodGet, "/list?serviceName="+service, ""), `"ip"`)
				})
			}
		},
	}
}
