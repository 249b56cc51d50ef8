package routing_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

// nepxionFleet's addresses are only matched, never dialled.
func nepxionFleet() []*registration.Instance {
	up := fleet(
		"A version=1.0 region=dev env=e1 zone=z1 spring_application_uuid=u-a",
		"B version=1.0 region=qa env=common zone=z2 spring_application_uuid=u-b",
		"C version=1.1 region=dev env=common zone=z1 spring_application_uuid=u-c",
		"D version=2.0 region=qa env=e1 zone=z2 spring_application_uuid=u-d active=true",
		"E spring_application_uuid=u-e")
	for i, host := range []string{"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.1.4", "10.0.1.5"} {
		up[i].Host, up[i].Port = host, []int{8080, 8080, 8081, 8082, 8080}[i]
	}
	return up
}

func withSwitches(t *testing.T, switches string) process {
	text := "enabled: true"
	for name := range strings.FieldsSeq(switches) {
		text += ", " + name + ": true"
	}
	return start(t, "metadata: {zone: z1}\nrouting: {nepxion: {"+text+"}}")
}

type vector struct {
	headers           []string // without the prefix
	switches, reached string
}

func (v vector) check(t *testing.T) {
	p, up := withSwitches(t, v.switches), nepxionFleet()
	var pairs []string
	for i := 0; i < len(v.headers); i += 2 {
		pairs = append(pairs, "n-d-"+v.headers[i], v.headers[i+1])
	}
	route, err := p.Route(p.serving(pairs...), call())
	must(t, err)
	for _, c := range []routing.Call{call(pairs...), grpcCall(pairs...)} {
		direct, err := p.Route(plain, c)
		must(t, err)
		same(t, direct, route)
	}
	tiers, err := route.Resolve(up)
	if v.reached == "none" {
		same(t, errors.Is(err, routing.ErrNoMatch), true)
		return
	}
	must(t, err)
	same(t, len(tiers), 1)
	got := p.reach(plain, call(pairs...), up)
	if tiers[0].Weights != nil {
		got += fmt.Sprint(" ", tiers[0].Weights)
	}
	same(t, got, v.reached)
}

func TestNepxionVectors(t *testing.T) {
	for i, v := range []vector{
		{nil, "", "A B C D E"},
		{[]string{"version", "1.*;default"}, "", "A B C E"},
		{[]string{"version", "1.0; 1.1"}, "", "A B"},
		{[]string{"version", `{"svc":"1.1","x":"1.0"}`}, "", "C"},
		{[]string{"version", `{"SVC":"1.1"}`}, "", "A B C D E"},
		{[]string{"version", "9", "version-failover", "1.1"}, "", "none"},
		{[]string{"version", "9", "version-failover", "1.1"}, "version_failover", "C"},
		{[]string{"version", "9"}, "version_failover", "A B C D E"},
		{[]string{"version", "9"}, "version_failover version_failover_stable", "A B E"},
		{[]string{"address-blacklist", "10.0.0.1;10.0.0.2:8080"}, "version_prefer", "C E"},
		{[]string{"env", "e*"}, "", "none"},
		{[]string{"env", "e9"}, "environment_failover", "B C"},
		{[]string{"env", "e1", "version", "1.1"}, "environment_failover", "none"},
		{[]string{"env", "e1", "id-blacklist", "u-a;u-d"}, "environment_failover", "B C"},
		{[]string{"address", "8081;10.0.1.*"}, "", "C D E"},
		{[]string{"region", "x"}, "region_failover", "A B C E"},
		{[]string{"version", "1.0"}, "zone_affinity", "A"},
		{[]string{"version-weight", "1.0=90;1.1=10;2.0=0;default=0"}, "", "A B C [90 90 10]"},
		{[]string{"version-weight", "1.0=90;1.1=10", "version", "1.*"}, "", "A B C"},
		{[]string{"version-weight", "1.0=0;1.1=5;2.0=5;default=5", "version", "1.0"}, "", "A B"},
	} {
		t.Run(fmt.Sprint(i+1), v.check)
	}
}

func TestNepxionGrammarAndSwitches(t *testing.T) {
	for name, v := range map[string]vector{
		"one character":       {[]string{"version", "?.0"}, "", "A B D"},
		"regex":               {[]string{"version", `{major:\d{1}}.{minor:[1-9]}`}, "", "C"},
		"variable":            {[]string{"version", "2.{minor}"}, "", "D"},
		"brackets are text":   {[]string{"version", "[12].*"}, "", "none"},
		"broken JSON":         {[]string{"version", `{"svc":;1.1`}, "", "C"},
		"env has no JSON":     {[]string{"env", `{"svc":"e1"}`}, "", "none"},
		"env default":         {[]string{"env", "default"}, "", "E"},
		"env failover list":   {[]string{"env", "x", "env-failover", "e?"}, "environment_failover", "A D"},
		"zone failover":       {[]string{"region", "", "address-blacklist", "10.0.0.1;8081", "zone-failover", "z2"}, "zone_affinity zone_failover", "B D"},
		"zone is hard":        {[]string{"address-blacklist", "10.0.0.1;8081"}, "zone_affinity", "none"},
		"address failover":    {[]string{"address", "1", "address-failover", "8082"}, "address_failover", "D"},
		"region transfer":     {[]string{"region-transfer", "qa"}, "region_transfer", "B D"},
		"region failover":     {[]string{"region", "x", "region-failover", "qa"}, "region_failover", "B"},
		"prefer list":         {[]string{"version-prefer", "2.0"}, "version_prefer", "D"},
		"prefer finds none":   {[]string{"version-prefer", "9"}, "version_prefer", "none"},
		"version then region": {[]string{"version-weight", `{"SVC":" 1.0 = 7;1.1=-1;2.0=1.5"}`, "region-weight", "dev=1;default=3"}, "", "A B E [7 7 3]"},
	} {
		t.Run(name, v.check)
	}
}

func TestNepxionStableVersion(t *testing.T) {
	up := fleet("A version=1.9 spring_application_uuid=20260101", "B version=1.10 spring_application_uuid=20270101", "C version=v1")
	same(t, withSwitches(t, "version_prefer").reach(plain, call(), up), "B")
	same(t, withSwitches(t, "version_prefer").reach(plain, call(), fleet("C version=v1", "D")), "D")
	same(t, start(t, "routing: {nepxion: {enabled: true, version_prefer: true, version_sort: time}}").reach(plain, call(), up), "A")
}

func TestNepxionGroupsNamesAndOwnWeights(t *testing.T) {
	up := fleet("A spring_application_name=Stock version=1", "B group=g version=2", "C group=g spring_application_type=gateway version=2")
	same(t, withSwitches(t, "consumer_isolation").reach(plain, call(), up), "A C")
	p := withSwitches(t, "")
	same(t, p.reach(plain, call("n-d-version", `{"stock":"1","svc":"2"}`), up), "A")
	up[1].Weight = registration.WeightOf(0)
	same(t, p.reach(plain, call("n-d-version-weight", "1=1;2=1"), up), "A C")
}

func TestNepxionRefusesWhatItCannotUse(t *testing.T) {
	for _, value := range []string{strings.Repeat("x*;", 33), strings.Repeat("*a", 100), "{v:.{999}}", "{v:(?=1)}"} {
		_, err := withSwitches(t, "version_failover").resolve(plain, call("n-d-version", value), nepxionFleet())
		same(t, errors.Is(err, routing.ErrInvalid), true)
		mentions(t, err, "n-d-version")
	}
	_, err := withSwitches(t, "region_transfer").resolve(plain, call(), nepxionFleet())
	mentions(t, err, "n-d-region-transfer")
	same(t, withSwitches(t, "").reach(plain, call("n-d-address", "1"), nepxionFleet()[:2]),
		"no instance of svc matches n-d-address 1: 2 are up, with address 10.0.0.1:8080, 10.0.0.2:8080")
}

func TestNepxionHeadersTravelButIdentityIsOwn(t *testing.T) {
	p := start(t, "metadata: {group: shop, version: 1.10}\n"+nepxionOn)
	inbound := []string{"n-d-version", `{"x":"1"}`, "n-d-user", "ann", "n-d-service-group", "other", "n-d-service-zone", "z9"}
	const want = `map[N-D-Service-Group:[shop] N-D-Service-Id:[orders] N-D-Service-Type:[service] N-D-Service-Version:[1.10] N-D-User:[ann] N-D-Version:[{"x":"1"}]]`
	same(t, fmt.Sprint(p.sent(p.serving(inbound...), t, nil)), want)
	same(t, fmt.Sprint(p.sent(plain, t, header(inbound...))), want)

	ctx := p.Inbound(plain, routing.GRPCHeader(lowered(header(inbound...))))
	route, err := p.Route(ctx, grpcCall())
	must(t, err)
	md, _ := p.Outgoing(ctx, grpcCall(), route)
	same(t, fmt.Sprint(md), strings.ToLower(want))
}

func TestPublishForNepxion(t *testing.T) {
	self := registration.Instance{Service: "orders"}
	same(t, start(t, "").Publish(self).Equal(self), true)
	p := start(t, nepxionOn)
	published := p.Publish(self)
	same(t, published.Metadata["spring_application_name"], "orders")
	same(t, published.Metadata["spring_application_type"], "service")
	same(t, regexp.MustCompile(`^\d{8}-\d{6}-\d{3}-\d{4}-\d{3}-\d{3}$`).MatchString(published.Metadata["spring_application_uuid"]), true)
	same(t, p.Publish(self).Equal(published), true)
	self.Metadata = map[string]string{"spring_application_type": "test"}
	same(t, p.Publish(self).Metadata["spring_application_type"], "test")
}
