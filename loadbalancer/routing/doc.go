// Package routing decides which instances of a service may take a call: by
// selectors on metadata, by rules, by lanes that follow a request through a
// chain of services, and by the headers of Spring Cloud and Nepxion Discovery.
// HTTP and gRPC share it.
//
// The work is cut in two. [Router.Route] runs for every call and reduces it to
// a [Route], a small comparable value. [Route.Resolve] turns a route and a list
// of instances into tiers, which a balancer keeps until the list changes.
//
// Applications mostly need only [WithSelector], [WithLane] and [WithSplitKey].
package routing
