package rollcallgrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall"
)

// offerHealth adds gRPC's health service, unless the app has its own.
func offerHealth(server *grpc.Server, node *rollcall.Node) {
	services := server.GetServiceInfo()
	if _, has := services[healthpb.Health_ServiceDesc.ServiceName]; !has {
		healthpb.RegisterHealthServer(server, &readiness{node: node, services: services})
	}
}

// readiness answers health checks with the node's readiness.
type readiness struct {
	healthpb.UnimplementedHealthServer
	node     *rollcall.Node
	services map[string]grpc.ServiceInfo
}

func (r *readiness) Check(_ context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	if _, known := r.services[request.GetService()]; !known && request.GetService() != "" {
		return nil, status.Error(codes.NotFound, "unknown service")
	}
	if r.node.Auto().Ready() {
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}, nil
	}
	return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}, nil
}
