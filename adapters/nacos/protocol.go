package nacos

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// codeUnknownConnection answers a connection that is not set up yet, or was dropped.
const codeUnknownConnection = 301

var errUnknownConnection = errors.New("the server does not know this connection")

// service is a service's full name.
type service struct {
	Namespace string `json:"namespace,omitempty"`
	Group     string `json:"groupName,omitempty"`
	Name      string `json:"serviceName,omitempty"`
}

// request has the fields of every kind of request that the driver makes.
type request struct {
	service
	Type      string  `json:"type,omitempty"`
	Instance  *record `json:"instance,omitempty"`
	Subscribe *bool   `json:"subscribe,omitempty"`
	PageNo    int     `json:"pageNo,omitempty"`
	PageSize  int     `json:"pageSize,omitempty"`

	ClientVersion string            `json:"clientVersion,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`

	// These acknowledge a request of the server's.
	RequestID  string `json:"requestId,omitempty"`
	ResultCode int    `json:"resultCode,omitempty"`
}

// message has the fields of every answer and push that the driver reads.
type message struct {
	RequestID  string `json:"requestId"`
	ResultCode int    `json:"resultCode"`
	ErrorCode  int    `json:"errorCode"`
	Message    string `json:"message"`

	ConnectionID string       `json:"connectionId"`
	Count        int          `json:"count"`
	ServiceNames []string     `json:"serviceNames"`
	ServiceInfo  *serviceInfo `json:"serviceInfo"`
}

type serviceInfo struct {
	Name  string   `json:"name"`
	Group string   `json:"groupName"`
	Hosts hostList `json:"hosts"`
}

// hostList is a service's records. They are decoded one by one, so that a bad one hides only itself.
type hostList []json.RawMessage

func (m message) hosts() (hostList, error) {
	if m.ServiceInfo == nil {
		return nil, errors.New("the server's answer holds no list")
	}
	return m.ServiceInfo.Hosts, nil
}

// failure must be checked first: a refusal from Alibaba's server looks like an empty list.
func (m message) failure() error {
	switch {
	case m.ResultCode == http.StatusOK:
		return nil
	case m.ErrorCode == codeUnknownConnection:
		return errUnknownConnection
	}
	return &refusal{m.ErrorCode, m.Message}
}

// refusal is a server's own error. Both ports use HTTP's status codes.
type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("error %d %.300q", r.code, r.text)
	if kind := r.Unwrap(); kind != nil {
		return kind.Error() + ": " + text
	}
	return text
}

func (r *refusal) Unwrap() error {
	switch r.code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return registry.ErrDenied
	case http.StatusBadRequest:
		return registration.ErrInvalid
	}
	return nil
}

// refusalOf returns the refusal in err, or the zero one if the server gave no answer.
func refusalOf(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

func pack(kind string, body request, clientIP, token string) *pb.Payload {
	data, _ := json.Marshal(body) // Text and finite numbers cannot fail.
	metadata := &pb.Metadata{Type: kind, ClientIp: clientIP}
	if token != "" {
		metadata.Headers = map[string]string{"accessToken": token}
	}
	return &pb.Payload{Metadata: metadata, Body: &anypb.Any{Value: data}}
}

func unpack(payload *pb.Payload) (m message, err error) {
	if err := json.Unmarshal(payload.GetBody().GetValue(), &m); err != nil {
		return m, fmt.Errorf("unreadable %.80q from the server: %w", payload.GetMetadata().GetType(), err)
	}
	return m, nil
}
