package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registration"
)

// nepxionRun applies Nepxion's filters. Each sees only what the earlier ones left.
type nepxionRun struct {
	*resolver
	switches NepxionConfig
	headers  nepxionValues // those for this service
}

func (res *resolver) byNepxion(members []int) {
	s := res.scope.settings
	if !s.nepxion.Enabled || len(members) == 0 {
		res.byHint(members, nil)
		return
	}
	n := nepxionRun{res, s.nepxion, res.route.tags.nepxion.values()}
	first := res.up[members[0]]
	service := strings.ToLower(cmp.Or(first.Metadata[keyAppName], first.Service))
	for slot, value := range n.headers {
		if value != "" && slot != ndEnv {
			n.headers[slot] = forService(value, service, slot == ndVersionWeight || slot == ndRegionWeight)
		}
	}
	weightOf := n.weights(members)
	members = n.without(members, ndIDBlacklist, keyAppUUID)
	members = n.without(members, ndAddressBlacklist, addressKey)
	for _, stage := range []func([]int) []int{n.byGroup, n.byEnv, n.byZone, n.byAddress, n.byRegion, n.byVersion} {
		if len(members) > 0 {
			members = stage(members)
		}
	}
	if weightOf == nil || !slices.ContainsFunc(members, func(i int) bool { return weightOf(res.up[i]) > 0 }) {
		res.byHint(members, nil)
		return
	}
	res.byHint(res.keep(members, filter{name: "n-d-version-weight", asked: "a weight above 0", keys: []string{keyVersion, keyRegion},
		keeps: func(i *registration.Instance) bool { return weightOf(i) > 0 }}), weightOf)
}

// weights returns nil unless the headers give every instance a weight.
func (n *nepxionRun) weights(members []int) func(*registration.Instance) float64 {
	byVersion, byRegion := parseWeights(n.headers[ndVersionWeight]), parseWeights(n.headers[ndRegionWeight])
	listed := func(i *registration.Instance) (float64, bool) {
		weight, ok := byVersion[nepxionValue(i, keyVersion)]
		if !ok {
			weight, ok = byRegion[nepxionValue(i, keyRegion)]
		}
		return weight, ok
	}
	if slices.ContainsFunc(members, func(i int) bool { _, ok := listed(n.up[i]); return !ok }) {
		return nil
	}
	return func(i *registration.Instance) float64 {
		if i.Weight.Value() == 0 {
			return 0 // An operator's word outranks a header.
		}
		weight, _ := listed(i)
		return weight
	}
}

// listFilter keeps the instances whose value under key is in the header's list.
func (n *nepxionRun) listFilter(slot int, key string) filter {
	name := nepxionSteering[slot].lower
	list, err := parseAntList(n.headers[slot])
	if err != nil {
		list, n.err = &antList{}, fmt.Errorf("%w: %s: %w", ErrInvalid, name, err)
	}
	known := map[string]bool{} // Many instances share a version or a port.
	matches := func(text string) bool {
		matched, ok := known[text]
		if !ok {
			matched = list.matches(text)
			known[text] = matched
		}
		return matched
	}
	return filter{name: name, asked: name + " " + shown(n.headers[slot]), keys: []string{key}, keeps: func(i *registration.Instance) bool {
		if key != addressKey {
			return matches(nepxionValue(i, key))
		}
		return matches(strconv.Itoa(i.Port)) || list.matches(i.Host) || list.matches(i.Addr())
	}}
}

// within keeps the instances in the header's list, or all if there is no header.
func (n *nepxionRun) within(members []int, slot int, key string) []int {
	if n.headers[slot] == "" {
		return members
	}
	return n.keep(members, n.listFilter(slot, key))
}

func (n *nepxionRun) without(members []int, slot int, key string) []int {
	if n.headers[slot] == "" {
		return members
	}
	f := n.listFilter(slot, key)
	listed := f.keeps
	f.keeps = func(i *registration.Instance) bool { return !listed(i) }
	return n.keep(members, f)
}

func (n *nepxionRun) equal(members []int, name, key, value string) []int {
	return n.keep(members, filter{name: name, asked: name + " " + shown(value), keys: []string{key},
		keeps: func(i *registration.Instance) bool { return nepxionValue(i, key) == value }})
}

func (n *nepxionRun) own(key string) string { return nepxionValue(&n.scope.settings.self, key) }

func (n *nepxionRun) byGroup(members []int) []int {
	if !n.switches.ConsumerIsolation {
		return members
	}
	group := n.own(keyGroup)
	return n.keep(members, filter{name: "consumer_isolation", asked: "consumer_isolation " + shown(group), keys: []string{keyGroup},
		keeps: func(i *registration.Instance) bool {
			return nepxionValue(i, keyGroup) == group || i.Metadata[keyAppType] == "gateway"
		}})
}

func (n *nepxionRun) byEnv(members []int) []int {
	if n.headers[ndEnv] == "" {
		return members
	}
	if kept := n.equal(members, "n-d-env", keyEnv, n.headers[ndEnv]); len(kept) > 0 || !n.switches.EnvironmentFailover {
		return kept
	}
	n.headers[ndEnvFailover] = cmp.Or(n.headers[ndEnvFailover], "common")
	return n.within(members, ndEnvFailover, keyEnv)
}

func (n *nepxionRun) byZone(members []int) []int {
	if !n.switches.ZoneAffinity {
		return members
	}
	if kept := n.equal(members, "zone_affinity", keyZone, n.own(keyZone)); len(kept) > 0 || !n.switches.ZoneFailover {
		return kept
	}
	return n.within(members, ndZoneFailover, keyZone)
}

func (n *nepxionRun) byAddress(members []int) []int {
	if kept := n.within(members, ndAddress, addressKey); len(kept) > 0 || !n.switches.AddressFailover {
		return kept
	}
	return n.within(members, ndAddressFailover, addressKey)
}

func (n *nepxionRun) byRegion(members []int) []int {
	if n.headers[ndRegion] == "" && n.switches.RegionTransfer {
		if n.headers[ndRegionTransfer] == "" {
			n.err = fmt.Errorf("%w: region_transfer is on, and the call has neither n-d-region nor n-d-region-transfer", ErrInvalid)
		}
		return n.within(members, ndRegionTransfer, keyRegion)
	}
	if kept := n.within(members, ndRegion, keyRegion); len(kept) > 0 || !n.switches.RegionFailover {
		return kept
	}
	members = n.keep(members, filter{name: "n-d-region-failover", asked: "an instance that is not active", keys: []string{keyActive},
		keeps: func(i *registration.Instance) bool { return !strings.EqualFold(i.Metadata[keyActive], "true") }})
	return n.within(members, ndRegionFailover, keyRegion)
}

func (n *nepxionRun) byVersion(members []int) []int {
	if n.headers[ndVersion] == "" && n.switches.VersionPrefer {
		return n.listedOrStable(members, ndVersionPrefer)
	}
	if kept := n.within(members, ndVersion, keyVersion); len(kept) > 0 || !n.switches.VersionFailover {
		return kept
	}
	if n.switches.VersionFailoverStable {
		return n.listedOrStable(members, ndVersionFailover)
	}
	return n.within(members, ndVersionFailover, keyVersion)
}

// listedOrStable keeps the header's versions, or without it the stable version and the instances that have none.
func (n *nepxionRun) listedOrStable(members []int, slot int) []int {
	if n.headers[slot] != "" {
		return n.within(members, slot, keyVersion)
	}
	stable := nepxionValue(n.up[slices.MinFunc(members, func(a, b int) int {
		order := strings.Compare(nepxionValue(n.up[a], keyVersion), nepxionValue(n.up[b], keyVersion))
		if n.switches.VersionSort == "time" {
			// A missing uuid reads as a word, which sorts after every date.
			return cmp.Or(strings.Compare(nepxionValue(n.up[a], keyAppUUID), nepxionValue(n.up[b], keyAppUUID)), order)
		}
		return order
	})], keyVersion)
	return n.keep(members, filter{name: nepxionSteering[slot].lower, asked: "the stable version " + shown(stable), keys: []string{keyVersion},
		keeps: func(i *registration.Instance) bool {
			version := nepxionValue(i, keyVersion)
			return version == stable || version == nepxionUnset
		}})
}
