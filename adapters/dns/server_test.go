package dns_test

import (
	"errors"
	"net"
	"sync"

	wire "github.com/miekg/dns"
)

// zone is an authoritative DNS server on loopback.
type zone struct {
	addr    string
	servers []*wire.Server

	mu      sync.Mutex
	records map[string][]wire.RR // by name
	failing map[uint16]int       // the code to answer with, by record type
}

func startZone(addr string) (*zone, error) {
	packets, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	z := &zone{addr: packets.LocalAddr().String(), records: map[string][]wire.RR{}, failing: map[uint16]int{}}
	z.servers = []*wire.Server{{PacketConn: packets}}
	if z.addr == addr { // A port that was picked for UDP may be taken for TCP.
		streams, err := net.Listen("tcp", addr)
		if err != nil {
			return nil, errors.Join(err, packets.Close())
		}
		z.servers = append(z.servers, &wire.Server{Listener: streams})
	}
	for _, server := range z.servers {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = z, func() { close(started) }
		go func() { _ = server.ActivateAndServe() }()
		<-started
	}
	return z, nil
}

func (z *zone) stop() {
	for _, server := range z.servers {
		_ = server.Shutdown() // It may be stopped already.
	}
}

// set replaces a name's records, each given as in a zone file: "A 127.0.0.1".
func (z *zone) set(name string, records ...string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	delete(z.records, name)
	for _, text := range records {
		record, err := wire.NewRR(name + " 5 IN " + text)
		if err != nil {
			panic(err)
		}
		z.records[name] = append(z.records[name], record)
	}
}

func (z *zone) fail(recordType uint16, code int) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.failing[recordType] = code
}

func (z *zone) ServeDNS(w wire.ResponseWriter, query *wire.Msg) {
	z.mu.Lock()
	defer z.mu.Unlock()
	question := query.Question[0]
	records, exists := z.records[question.Name]
	reply := new(wire.Msg).SetRcode(query, z.failing[question.Qtype])
	reply.Authoritative, reply.Compress = true, true
	if !exists && reply.Rcode == wire.RcodeSuccess {
		reply.Rcode = wire.RcodeNameError
	}
	for _, record := range records {
		if record.Header().Rrtype == question.Qtype && reply.Rcode == wire.RcodeSuccess {
			reply.Answer = append(reply.Answer, record)
		}
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(wire.MinMsgSize)
	}
	_ = w.WriteMsg(reply) // The client may have left.
}
