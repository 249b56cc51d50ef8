package redis_test

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/redis"
	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func open(t *testing.T, url string, instances ...registration.Instance) *registry.Registry {
	t.Helper()
	return drivertest.Open(t, redis.Backend, url, instances...)
}

func TestFailures(t *testing.T) {
	t.Parallel()
	setter := func(kind string) func(*testing.T, *testserver.Server, registration.Instance, string) {
		return func(t *testing.T, server *testserver.Server, i registration.Instance, text string) {
			command(t, server, fmt.Sprintf("HSET rollcall:%s:%s %s %q", kind, i.Service, i.ID, text))
			command(t, server, fmt.Sprintf("ZADD rollcall:leases NX +inf %s/%s", i.Service, i.ID))
		}
	}
	drivertest.Subject{
		Backend: redis.Backend, Start: testserver.Redis, SetRecord: setter("instances"), SetOverride: setter("overrides"),
		Erase: func(t *testing.T, server *testserver.Server) { command(t, server, "FLUSHALL") },
	}.Run(t)
}

func TestServer(t *testing.T) {
	t.Parallel()
	drivertest.Parallel(t, map[string]func(*testing.T){
		"MissedMessageIsRepaired":  missedMessageIsRepaired,
		"ReaderSeesTheLastOneDie":  readerSeesTheLastOneDie,
		"FullServerKeepsLeases":    fullServerKeepsLeases,
		"RefusedWritesAreAnOutage": refusedWritesAreAnOutage,
		"PasswordIsNotEchoed":      passwordIsNotEchoed,
		"MarkWithoutAnID":          markWithoutAnID,
		"DatabasesAndPrefixes":     databasesAndPrefixes,
		"ManyWatchesOneConnection": manyWatchesOneConnection,
		"MasterKilled":             failover(func(_ *testing.T, group *testserver.Sentinels) { group.Master.Stop() }),
		"MasterFrozen":             failover(func(_ *testing.T, group *testserver.Sentinels) { group.Master.Pause() }),
		"MasterReplacedByOrder": failover(func(t *testing.T, group *testserver.Sentinels) {
			drivertest.Eventually(t, "the order accepted", func() bool {
				_, err := group.Nodes[0].Redis(t.Context(), "SENTINEL FAILOVER "+testserver.RedisMasterName)
				return err == nil
			})
		}),
		"CloseUnderCalls": closeUnderCalls,
		"SentinelsLost":   sentinelsLost,
		"DemotedMaster":   demotedMaster,
	})
}

func missedMessageIsRepaired(t *testing.T) {
	server, first, second := testserver.Redis(t, testserver.Options{}), drivertest.Instance(1), drivertest.Instance(2)
	open(t, server.URL(), first)
	w := drivertest.Watch(t, open(t, server.URL()), "pay", first)

	// What a Put stores, without its message.
	command(t, server, `HSET rollcall:instances:pay `+second.ID+` '{"host":"127.0.0.1","port":8002}'`)
	command(t, server, "ZADD rollcall:leases +inf pay/"+second.ID)
	command(t, server, "HINCRBY rollcall:state version:pay 1")
	command(t, server, "HINCRBY rollcall:state changes 1")
	w.Sees(first, second)

	command(t, server, "PUBLISH rollcall:changes:0:pay nonsense")
	command(t, server, "CLIENT KILL TYPE pubsub")
	open(t, server.URL(), drivertest.Instance(3))
	w.Sees(first, second, drivertest.Instance(3))
}

func readerSeesTheLastOneDie(t *testing.T) {
	server, instance := testserver.Redis(t, testserver.Options{Auth: true}), drivertest.Instance(1)
	command(t, server, "ACL SETUSER reader on >"+server.Password+" "+callerRights)
	reader := *server
	reader.Username = "reader"
	caller := open(t, reader.URL())
	w := drivertest.Watch(t, caller, "pay")

	dying, _ := open(t, server.URL()+"?ttl=4s").Driver().(registry.Writer)
	drivertest.Must(t, dying.Put(t.Context(), instance))
	w.Sees(instance)
	w.Sees()
	if err := caller.Register(drivertest.Context(t), instance); !errors.Is(err, registry.ErrDenied) {
		t.Errorf("the reader's registration gave %v, want ErrDenied", err)
	}

	// Any living owner clears the remains away.
	other := drivertest.Instance(2)
	other.Service = "other"
	open(t, server.URL(), other)
	drivertest.Eventually(t, "the remains go", func() bool {
		return command(t, server, "EXISTS rollcall:instances:pay") == ":0\r\n" &&
			!strings.Contains(command(t, server, "HKEYS rollcall:state"), instance.ID)
	})
}

func fullServerKeepsLeases(t *testing.T) {
	server, instance := testserver.Redis(t, testserver.Options{}), drivertest.Instance(1)
	open(t, server.URL(), instance)
	command(t, server, "CONFIG SET maxmemory 1")
	lease := func() string { return command(t, server, "ZSCORE rollcall:leases pay/"+instance.ID) }
	before := lease()
	drivertest.Eventually(t, "a renewal", func() bool { return lease() != before })
	open(t, server.URL(), instance) // as after a reconnect
}

func refusedWritesAreAnOutage(t *testing.T) {
	server, instance := testserver.Redis(t, testserver.Options{}), drivertest.Instance(1)
	open(t, server.URL()+"?ttl=4s", instance)
	w := drivertest.Watch(t, open(t, server.URL()), "pay", instance)

	command(t, server, "CONFIG SET min-replicas-to-write 1")
	w.Until("the refusal", func(s registry.Snapshot) bool {
		if s.Len() == 0 {
			t.Fatal("the list was emptied")
		}
		return s.Err != nil && strings.Contains(s.Err.Error(), "NOREPLICAS")
	})
	command(t, server, "CONFIG SET min-replicas-to-write 0")
	w.Sees(instance)
}

// Redis repeats the arguments of a command that it does not know.
func passwordIsNotEchoed(t *testing.T) {
	server := testserver.Redis(t, testserver.Options{Args: []string{"--rename-command", "AUTH", "", "--rename-command", "HELLO", ""}})
	for _, url := range []string{"redis://:hush@" + server.Addr, "redis://" + server.Addr + "?master_name=m&sentinel_password=hush"} {
		_, err := open(t, url).Driver().List(drivertest.Context(t), "pay")
		if !errors.Is(err, registry.ErrDenied) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v", err)
		}
	}
}

func markWithoutAnID(t *testing.T) {
	instance := registration.Instance{Service: "pay", Host: "127.0.0.1", Port: 8001}
	client := open(t, testserver.Redis(t, testserver.Options{}).URL(), instance)
	drivertest.Must(t, client.SetOutOfService(drivertest.Context(t), instance, true))
	if status, err := client.Status(drivertest.Context(t), instance); status != registration.StatusOutOfService {
		t.Errorf("the instance is %s, %v", status, err)
	}
}

func databasesAndPrefixes(t *testing.T) {
	server := testserver.Redis(t, testserver.Options{})
	var watchers []*drivertest.Watcher
	places := []string{"", "/1", "?database=2", "?prefix=dev"}
	for _, place := range places {
		watchers = append(watchers, drivertest.Watch(t, open(t, server.URL()+place), "pay"))
	}
	for n, place := range places {
		open(t, server.URL()+place, drivertest.Instance(n))
	}
	for n, w := range watchers {
		w.Sees(drivertest.Instance(n))
	}
}

func manyWatchesOneConnection(t *testing.T) {
	server := testserver.Redis(t, testserver.Options{})
	client := open(t, server.URL())
	w, instance := drivertest.WatchMany(t, client, 500)
	if subscribers := command(t, server, "CLIENT LIST TYPE pubsub"); strings.Count(subscribers, "id=") != 1 || !strings.Contains(subscribers, " sub=500 ") {
		t.Errorf("the subscribers are %s", subscribers)
	}
	scripts := func() int {
		count, _ := strconv.Atoi(regexp.MustCompile(`cmdstat_evalsha:calls=(\d+)`).FindStringSubmatch(command(t, server, "INFO commandstats"))[1])
		return count
	}
	before, began := scripts(), time.Now()
	drivertest.Eventually(t, "two probes", func() bool { return scripts() >= before+2 })
	if made, took := scripts()-before, time.Since(began); made > 2+2*int(took.Seconds()) {
		t.Errorf("idle watches ran %d scripts in %v", made, took)
	}
	drivertest.Must(t, client.Register(drivertest.Context(t), instance))
	w.Sees(instance)
}

// TestMain fails if go-redis prints, as it does when its client is closed under a command.
func closeUnderCalls(t *testing.T) {
	server := testserver.Redis(t, testserver.Options{})
	for range 10 {
		client := open(t, server.URL())
		drivertest.Must(t, client.Ping(drivertest.Context(t)))
		driver := client.Driver()
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() {
				for err := error(nil); err == nil; {
					_, err = driver.List(t.Context(), "pay")
				}
			})
		}
		time.Sleep(20 * time.Millisecond) // Any moment will do, once the calls are flowing.
		drivertest.Must(t, driver.Close())
		calls.Wait()
	}
}

func failover(cause func(*testing.T, *testserver.Sentinels)) func(*testing.T) {
	return func(t *testing.T) {
		group, first, second := testserver.RedisSentinel(t, testserver.Options{Auth: true}), drivertest.Instance(1), drivertest.Instance(2)
		owner, caller := open(t, group.URL(), first), open(t, group.URL())
		w := drivertest.Watch(t, caller, "pay", first)
		drivertest.NeverBelow(t, caller, "pay", 1)

		group.Hasten(t)
		cause(t, group)
		drivertest.Eventually(t, "the replica's promotion", func() bool {
			reply, _ := group.Replica.Redis(t.Context(), "INFO replication") // A promotion drops its clients.
			return strings.Contains(reply, "role:master")
		})
		lease := func() string { return command(t, group.Replica, "ZSCORE rollcall:leases pay/"+first.ID) }
		inherited := lease()
		drivertest.Eventually(t, "a renewal on the new master", func() bool { return lease() != inherited })
		drivertest.Must(t, owner.Register(drivertest.Context(t), second))
		w.Sees(first, second)
	}
}

func sentinelsLost(t *testing.T) {
	group, first, second := testserver.RedisSentinel(t, testserver.Options{}), drivertest.Instance(1), drivertest.Instance(2)
	if _, err := open(t, group.URL()+"x").List(t.Context(), "pay"); err == nil || !strings.Contains(err.Error(), `no master named "registryx"`) {
		t.Errorf("an unknown master gave %v", err)
	}
	group.Nodes[0].Stop()
	group.Nodes[1].Stop()
	client := open(t, group.URL(), first)
	w := drivertest.Watch(t, client, "pay", first)

	group.Nodes[2].Stop()
	time.Sleep(3 * time.Second) // The client is to find every Sentinel gone.
	drivertest.Must(t, client.Register(drivertest.Context(t), second))
	w.Sees(first, second)
}

// The Sentinel has not heard of the demotion, and the server's copy is no longer kept up to date.
func demotedMaster(t *testing.T) {
	group, instance := testserver.RedisSentinel(t, testserver.Options{}), drivertest.Instance(1)
	for _, node := range group.Nodes { // So that they do not fail over.
		command(t, node, "SENTINEL SET "+testserver.RedisMasterName+" down-after-milliseconds 3600000")
	}
	open(t, group.URL()+"&ttl=1h", instance)
	command(t, group.Master, "ACL SETUSER reader on >secret "+callerRights)
	w := drivertest.Watch(t, open(t, group.URL()+"&username=reader&password=secret"), "pay", instance)

	command(t, group.Master, "REPLICAOF "+strings.Replace(testserver.FreeAddr(t), ":", " ", 1))
	w.Until("the demotion", func(s registry.Snapshot) bool { return s.Err != nil && strings.Contains(s.Err.Error(), "is a replica") })
	if _, err := open(t, group.URL()).List(drivertest.Context(t), "pay"); err == nil {
		t.Error("a new client read from the replica")
	}
	command(t, group.Master, "REPLICAOF NO ONE")
	w.Sees(instance)
}

func TestBadOptions(t *testing.T) {
	drivertest.Refuses(t, redis.Backend, map[string]string{
		"redis://":                               "servers",
		"redis://127.0.0.1:1,127.0.0.1:2":        "master_name",
		"redis://secret@127.0.0.1":               "redis://:password@host",
		"redis://127.0.0.1/one":                  "database",
		"redis://127.0.0.1/1?database=2":         "give one",
		"redis://127.0.0.1?ttl=1s":               "ttl",
		"redis://127.0.0.1?sentinel_password=pw": "master_name",
	})
}
