package registration

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ErrInvalid marks a name or an instance that cannot be registered or looked up as it is.
var ErrInvalid = errors.New("invalid registration")

// Limits that hold on every backend. A backend may have tighter ones.
const (
	MaxNameBytes     = 512      // of a service ID, an instance ID, a host or a metadata key
	MaxMetadataKeys  = 256      // metadata keys and named ports together
	MaxMetadataBytes = 64 << 10 // keys and values together
)

// ValidateService checks a service ID. Dots, dashes, underscores, colons and
// any case are fine. What is a separator or a wildcard to a URL or a registry is not.
func ValidateService(name string) error {
	if err := validateText("service name", name); err != nil {
		return err
	}
	if at := strings.IndexFunc(name, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`/\*?[]#%@`, r) }); at >= 0 {
		refused, _ := utf8.DecodeRuneInString(name[at:])
		return fmt.Errorf("%w: service name %q contains %q", ErrInvalid, name, refused)
	}
	if name[0] == '.' {
		return fmt.Errorf("%w: service name %q starts with a dot", ErrInvalid, name)
	}
	return nil
}

// ValidateAddress checks what a caller needs in order to reach the instance and
// weigh it: the host, the ports and the weight.
func (i Instance) ValidateAddress() error {
	if err := validateHost(i.Host); err != nil {
		return err
	}
	if !validPort(i.Port) {
		return fmt.Errorf("%w: port %d is not from 1 to 65535", ErrInvalid, i.Port)
	}
	for name, port := range i.Ports {
		if !validPort(port) {
			return fmt.Errorf("%w: port %q is %d, not from 1 to 65535", ErrInvalid, name, port)
		}
	}
	if !i.Weight.valid() {
		return fmt.Errorf("%w: weight %s is not from 0 to %d", ErrInvalid, i.Weight, MaxWeight)
	}
	return nil
}

// Validate checks that the instance can be registered. The error wraps
// [ErrInvalid] and names the field or key at fault.
func (i Instance) Validate() error {
	if err := ValidateService(i.Service); err != nil {
		return err
	}
	if err := i.ValidateAddress(); err != nil {
		return err
	}
	if err := validateText("instance ID", i.ID); err != nil {
		return err
	}
	if i.Status > StatusOutOfService {
		return fmt.Errorf("%w: unknown status %d", ErrInvalid, i.Status)
	}
	for name := range i.Ports {
		if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			return fmt.Errorf("%w: port name %q is not made of lower-case letters, digits and dashes", ErrInvalid, name)
		}
	}
	return i.validateMetadata()
}

func (i Instance) validateMetadata() error {
	if count := len(i.Metadata) + len(i.Ports); count > MaxMetadataKeys {
		return fmt.Errorf("%w: %d metadata keys and ports, and the limit is %d", ErrInvalid, count, MaxMetadataKeys)
	}
	size := 0
	for key, value := range i.Metadata {
		if err := validateText("metadata key", key); err != nil {
			return err
		}
		if isReservedKey(key) {
			return fmt.Errorf("%w: metadata key %q is reserved: set Secure, Weight and Ports through their own fields", ErrInvalid, key)
		}
		if !utf8.ValidString(value) {
			return fmt.Errorf("%w: the value of metadata key %q is not UTF-8", ErrInvalid, key)
		}
		size += len(key) + len(value)
	}
	if size > MaxMetadataBytes {
		return fmt.Errorf("%w: %d bytes of metadata, and the limit is %d", ErrInvalid, size, MaxMetadataBytes)
	}
	return nil
}

func validateText(what, text string) error {
	switch {
	case text == "":
		return fmt.Errorf("%w: %s is empty", ErrInvalid, what)
	case len(text) > MaxNameBytes:
		return fmt.Errorf("%w: %s %.40q... is longer than %d bytes", ErrInvalid, what, text, MaxNameBytes)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Errorf("%w: %s %q is not printable text", ErrInvalid, what, text)
	}
	return nil
}

func validateHost(host string) error {
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip.Unmap().IsUnspecified() {
			return fmt.Errorf("%w: host %s stands for every interface, and peers need one address", ErrInvalid, host)
		}
		return nil
	}
	foreign := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
	}
	if strings.ContainsFunc(host, foreign) {
		return fmt.Errorf("%w: host %q is neither an IP address nor a host name (leave out any scheme, port and brackets)", ErrInvalid, host)
	}
	return validateText("host", host)
}

func validPort(port int) bool { return port >= 1 && port <= 65535 }
