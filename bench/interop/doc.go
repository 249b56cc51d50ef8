// Package interop tests the etcd backend's formats against the libraries that own
// them: go-zero, Kratos and etcd's naming/endpoints. It holds only tests.
package interop
