package nacos_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rollcall/rollcall/registration"
)

// wire and host spell the protocol apart from the driver, so that a mistake in one shows.
type wire struct {
	Namespace    string   `json:"namespace,omitempty"`
	Group        string   `json:"groupName,omitempty"`
	Service      string   `json:"serviceName,omitempty"`
	Type         string   `json:"type,omitempty"`
	Instance     *host    `json:"instance,omitempty"`
	Subscribe    bool     `json:"subscribe,omitempty"`
	PageNo       int      `json:"pageNo,omitempty"`
	PageSize     int      `json:"pageSize,omitempty"`
	RequestID    string   `json:"requestId,omitempty"`
	ResultCode   int      `json:"resultCode,omitempty"`
	ErrorCode    int      `json:"errorCode,omitempty"`
	ConnectionID string   `json:"connectionId,omitempty"`
	Count        int      `json:"count,omitempty"`
	ServiceNames []string `json:"serviceNames,omitempty"`
	ServiceInfo  *wire    `json:"serviceInfo,omitempty"`
	Name         string   `json:"name,omitempty"`
	Hosts        []host   `json:"hosts,omitempty"`

	Labels map[string]string `json:"labels,omitempty"`
}

type host struct {
	InstanceID string             `json:"instanceId,omitempty"`
	IP         string             `json:"ip"`
	Port       int                `json:"port"`
	Weight     float64            `json:"weight"`
	Healthy    bool               `json:"healthy"`
	Enabled    bool               `json:"enabled"`
	Ephemeral  bool               `json:"ephemeral"`
	Cluster    string             `json:"clusterName,omitempty"`
	Metadata   map[string]*string `json:"metadata"`
}

func (w wire) payload(kind string) *pb.Payload {
	body, _ := json.Marshal(w)
	return &pb.Payload{Metadata: &pb.Metadata{Type: kind, ClientIp: "127.0.0.1"}, Body: &anypb.Any{Value: body}}
}

// spring makes the requests of Spring Cloud Alibaba, for the test's service.
type spring struct {
	*scene
	conn *grpc.ClientConn
}

func (s *scene) spring() spring {
	conn, err := grpc.NewClient(fmt.Sprintf("passthrough:///127.0.0.1:%d", s.grpcPort), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(s.T, err)
	s.Cleanup(func() { _ = conn.Close() })
	stream, err := pb.NewBiRequestStreamClient(conn).RequestBiStream(s.Context())
	must(s.T, err)
	must(s.T, stream.Send(wire{Labels: map[string]string{"source": "sdk", "module": "naming"}}.payload("ConnectionSetupRequest")))
	go func() {
		for {
			payload, err := stream.Recv()
			var req wire
			if err != nil || json.Unmarshal(payload.Body.Value, &req) != nil {
				return
			}
			_ = stream.Send(wire{RequestID: req.RequestID, ResultCode: 200}.payload(strings.Replace(payload.Metadata.Type, "Request", "Response", 1)))
		}
	}()
	return spring{s, conn}
}

func (j spring) call(kind string, req wire) (answer wire) {
	j.Helper()
	req.Namespace, req.Group, req.Service = "public", "DEFAULT_GROUP", j.service
	eventually(j.T, func() error {
		payload, err := pb.NewRequestClient(j.conn).Request(j.ctx(), req.payload(kind))
		must(j.T, err)
		answer = wire{}
		must(j.T, json.Unmarshal(payload.Body.Value, &answer))
		return unless(answer.ResultCode == 200, "%s gave %s", kind, payload.Body.Value)
	})
	return answer
}

func (j spring) register(h host) {
	j.Helper()
	h.Healthy, h.Ephemeral = true, true
	j.call("InstanceRequest", wire{Type: "registerInstance", Instance: &h})
}

// callable returns the records that a Spring caller would use.
func (j spring) callable() []host {
	j.Helper()
	return slices.DeleteFunc(j.call("ServiceQueryRequest", wire{}).ServiceInfo.Hosts,
		func(h host) bool { return !h.Healthy || !h.Enabled || h.Weight <= 0 })
}

// calls waits until a Spring caller would use exactly the given instances.
func (j spring) calls(want ...registration.Instance) (hosts []host) {
	j.Helper()
	eventually(j.T, func() error {
		hosts = j.callable()
		missing := func(i registration.Instance) bool {
			return !slices.ContainsFunc(hosts, func(h host) bool { return h.IP+":"+strconv.Itoa(h.Port) == i.Addr() })
		}
		return unless(len(hosts) == len(want) && !slices.ContainsFunc(want, missing), "Spring calls %+v, want %+v", hosts, want)
	})
	return hosts
}

// admin calls the HTTP API of any version about the test's service.
func (s *scene) admin(method, resource string, form url.Values) {
	s.Helper()
	form.Set("namespaceId", "public")
	form.Set("groupName", "DEFAULT_GROUP")
	form.Set("serviceName", s.service)
	_, err := s.Request(s.ctx(), method, "/nacos/v1/ns/"+resource+"?"+form.Encode(), "")
	if err != nil && strings.Contains(err.Error(), "410") {
		_, err = s.Request(s.ctx(), method, "/nacos/v3/admin/ns/"+resource+"?"+form.Encode(), "")
	}
	must(s.T, err)
}

// editInConsole does as the console's form does, which sends back all that it showed.
func (s *scene) editInConsole(shown host, weight float64, enabled bool) {
	s.Helper()
	metadata, err := json.Marshal(shown.Metadata)
	must(s.T, err)
	s.admin(http.MethodPut, "instance", url.Values{
		"ip": {shown.IP}, "port": {strconv.Itoa(shown.Port)}, "metadata": {string(metadata)},
		"weight": {fmt.Sprint(weight)}, "enabled": {strconv.FormatBool(enabled)},
	})
}

func texts(pairs ...string) map[string]*string {
	values := map[string]*string{}
	for pair := range slices.Chunk(pairs, 2) {
		values[pair[0]] = &pair[1]
	}
	return values
}
