package rollcallgrpc

import (
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// readMethods knows which methods their .proto marks as free of side effects.
// IDEMPOTENT is not enough: a thawed instance could apply an old write after a newer one.
type readMethods struct {
	known sync.Map // by full name. Only linked methods enter, as a proxy may be handed any name.
}

func (r *readMethods) has(fullName string) bool {
	if read, ok := r.known.Load(fullName); ok {
		return read.(bool)
	}
	name := strings.Replace(strings.TrimPrefix(fullName, "/"), "/", ".", 1)
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	method, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return false
	}
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	read := options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
	r.known.Store(fullName, read)
	return read
}
