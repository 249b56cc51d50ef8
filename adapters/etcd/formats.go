package etcd

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net"
	"net/url"
	"strconv"

	"github.com/rollcall/rollcall/registration"
)

var errNoInstance = errors.New("the record names no instance of this service")

// instanceAt returns the instance at host:port, with an ID that depends on nothing else.
func instanceAt(service, addr string) (registration.Instance, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return registration.Instance{}, err
	}
	instance := registration.Instance{Service: service, Host: host}
	if instance.Port, err = strconv.Atoi(port); err != nil {
		return instance, err
	}
	instance.ID = instance.DefaultID()
	return instance, instance.ValidateAddress()
}

// go-zero stores the bare address of a gRPC server.

func encodeGoZero(i registration.Instance) ([]byte, error) {
	return []byte(i.AddrOf(registration.PortGRPC)), nil
}

func decodeGoZero(service string, value []byte) (registration.Instance, error) {
	return instanceAt(service, string(value))
}

// endpoint is a record of etcd's naming/endpoints, whose Metadata is any JSON.
type endpoint struct {
	Op       int
	Addr     string
	Metadata json.RawMessage
}

// encodeEndpoint leaves Metadata null: older releases of etcd's resolver pass it on to gRPC,
// which compares it with == and panics on a JSON object.
func encodeEndpoint(i registration.Instance) ([]byte, error) {
	return json.Marshal(endpoint{Addr: i.AddrOf(registration.PortGRPC)})
}

func decodeEndpoint(service string, value []byte) (registration.Instance, error) {
	var stored endpoint
	if err := json.Unmarshal(value, &stored); err != nil {
		return registration.Instance{}, err
	}
	instance, err := instanceAt(service, stored.Addr)
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(stored.Metadata, &fields) // Only an object has keys to route by.
	flat := make(map[string]string, len(fields))
	for key, raw := range fields {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		flat[key] = text
	}
	return instance.WithFlatMetadata(flat), err
}

// kratosInstance is Kratos's registry.ServiceInstance.
type kratosInstance struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Version   string            `json:"version"`
	Metadata  map[string]string `json:"metadata"`
	Endpoints []string          `json:"endpoints"`
}

const (
	versionKey = "version"
	weightKey  = "weight"
	// kratosWeight is what Kratos gives an instance without a weight, as Rollcall gives 1.
	kratosWeight = 100
)

func encodeKratos(i registration.Instance) ([]byte, error) {
	metadata := map[string]string{}
	maps.Copy(metadata, i.Metadata)
	if weight := i.Weight.Value(); weight != 1 {
		metadata[weightKey] = strconv.Itoa(max(1, int(math.Round(weight*kratosWeight))))
	}
	grpc := url.URL{Scheme: "grpc", Host: i.AddrOf(registration.PortGRPC)}
	if i.Secure {
		grpc.Scheme = "grpcs"
	}
	return json.Marshal(kratosInstance{i.ID, i.Service, i.Metadata[versionKey], metadata, []string{i.URI().String(), grpc.String()}})
}

func decodeKratos(service string, value []byte) (registration.Instance, error) {
	var stored kratosInstance
	if err := json.Unmarshal(value, &stored); err != nil {
		return registration.Instance{}, err
	}
	instance, hasHTTP := stored.endpoint("http")
	grpc, hasGRPC := stored.endpoint("grpc")
	if stored.Name != service || !hasHTTP && !hasGRPC {
		return instance, errNoInstance
	}
	if !hasHTTP {
		instance = grpc
	}
	if hasGRPC {
		instance.Ports = map[string]int{registration.PortGRPC: grpc.Port}
	}
	if stored.ID != "" {
		instance.ID = stored.ID
	}
	instance.Metadata = map[string]string{}
	maps.Copy(instance.Metadata, stored.Metadata)
	if stored.Version != "" {
		instance.Metadata[versionKey] = stored.Version
	}
	if weight, err := strconv.Atoi(stored.Metadata[weightKey]); err == nil {
		instance.Weight = registration.WeightOf(float64(weight) / kratosWeight)
		delete(instance.Metadata, weightKey)
	}
	return instance, instance.ValidateAddress()
}

// endpoint returns the first endpoint with the scheme, or with its TLS form.
func (k kratosInstance) endpoint(scheme string) (registration.Instance, bool) {
	for _, text := range k.Endpoints {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != scheme && u.Scheme != scheme+"s" {
			continue
		}
		if instance, err := instanceAt(k.Name, u.Host); err == nil {
			older, _ := strconv.ParseBool(u.Query().Get("isSecure"))
			instance.Secure = older || u.Scheme != scheme
			return instance, true
		}
	}
	return registration.Instance{}, false
}
