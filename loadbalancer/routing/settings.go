package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/registration"
)

const (
	defaultLaneHeader = "X-Lane"
	defaultLaneKey    = "lane"
)

// settings is a Config with its defaults filled in. It never changes.
type settings struct {
	self       registration.Instance
	laneHeader headerName
	laneKey    string
	baseline   []string
	strict     bool
	carry      []headerName
	nepxion    NepxionConfig
	identity   []field
	strip      bool
	stamp      tags
	// Whether a request's headers of each kind are obeyed and forwarded.
	trustLanes, trustNepxion bool
}

// field is one header with its value.
type field struct {
	name  headerName
	value string
}

func settingsOf(c Config, self registration.Instance) (*settings, error) {
	if err := cmp.Or(c.Lanes.Validate(), c.Nepxion.Validate()); err != nil {
		return nil, err
	}
	s := laneSettingsOf(c.Lanes)
	s.self, s.nepxion, s.strip = self.Clone(), c.Nepxion, c.Gateway.Strip
	s.trustLanes, s.trustNepxion = c.Lanes.Enabled && !s.strip, c.Nepxion.Enabled && !s.strip
	if c.Nepxion.Enabled {
		s.identity = s.nepxionIdentity()
	}
	var err error
	if s.stamp, err = s.stampOf(c.Gateway.Stamp); err != nil {
		return nil, fmt.Errorf("gateway: %w", err)
	}
	return s, nil
}

func laneSettingsOf(c LanesConfig) *settings {
	s := &settings{
		laneHeader: headerNameOf(cmp.Or(c.Header, defaultLaneHeader)),
		laneKey:    cmp.Or(c.MetadataKey, defaultLaneKey),
		baseline:   slices.Clone(c.Baseline),
		strict:     c.Strict,
	}
	if c.Baseline == nil {
		s.baseline = []string{"base", "baseline", "default", "stable"}
	}
	for _, name := range c.Carry {
		s.carry = append(s.carry, headerNameOf(name))
	}
	return s
}

func (s *settings) isBaseline(lane string) bool {
	return lane == "" || slices.Contains(s.baseline, lane)
}

// headerKind says what a header is to routing.
type headerKind uint8

const (
	ordinaryHeader headerKind = iota
	laneOrHintHeader
	steeringHeader // one of nepxionSteering
	identityHeader // says who calls, and is written anew at each hop
	nepxionOther   // travels without steering
)

func (s *settings) kindOf(key string) headerKind {
	switch {
	case s.laneHeader.is(key), hintHeader.is(key):
		return laneOrHintHeader
	case !hasNepxionPrefix(key):
		return ordinaryHeader
	case nepxionSlotOf(key) >= 0:
		return steeringHeader
	case isNepxionIdentity(key):
		return identityHeader
	}
	return nepxionOther
}

// Validate reports a setting that cannot work. [New] calls it.
func (c Config) Validate() error {
	_, err := settingsOf(c, registration.Instance{})
	return err
}

// Validate reports a setting that cannot work. [New] calls it.
func (c LanesConfig) Validate() error {
	if c.Header != "" {
		if err := checkTravelling(c.Header); err != nil {
			return fmt.Errorf("header: %w", err)
		}
	}
	if len(c.Carry) > 0 && !c.Enabled {
		return fmt.Errorf("carry: %w: it needs routing.lanes.enabled", ErrInvalid)
	}
	for _, name := range c.Carry {
		if strings.EqualFold(name, cmp.Or(c.Header, defaultLaneHeader)) {
			return fmt.Errorf("carry: %w: %s is the lane header, which travels already", ErrInvalid, name)
		}
		if err := checkTravelling(name); err != nil {
			return fmt.Errorf("carry: %w", err)
		}
	}
	return nil
}

// checkTravelling checks the name of a header that is to be copied from one request to the next.
func checkTravelling(name string) error {
	lower := strings.ToLower(name)
	switch {
	case !validHeaderName(name) || strings.HasPrefix(lower, "grpc-") || strings.HasSuffix(lower, "-bin"):
		return fmt.Errorf("%w: %s is not a header name that both HTTP and gRPC take", ErrInvalid, shown(name))
	case strings.HasPrefix(lower, "content-"),
		slices.Contains([]string{"connection", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}, lower):
		return fmt.Errorf("%w: %s describes one request, and cannot travel on", ErrInvalid, name)
	case hasNepxionPrefix(name):
		return fmt.Errorf("%w: %s is Nepxion's: set routing.nepxion.enabled instead", ErrInvalid, name)
	case hintHeader.is(name):
		return fmt.Errorf("%w: %s is Spring's hint header, which travels already", ErrInvalid, name)
	}
	return nil
}

// Validate reports a setting that cannot work. [New] calls it.
func (c NepxionConfig) Validate() error {
	if c.VersionSort != "" && c.VersionSort != "version" && c.VersionSort != "time" {
		return fmt.Errorf("version_sort: %w: %s is neither version nor time", ErrInvalid, shown(c.VersionSort))
	}
	return nil
}
