package routing

import "github.com/rollcall/rollcall/registration"

// Publish returns a copy of this process's instance with the metadata that its
// callers route by. It replaces no value, and gives the same ones each time.
//
// With Nepxion enabled, those are the spring_application_* keys. An instance
// whose lane is under a key of the user's choosing also gets it under the
// default key, so that callers without that setting keep away from it too.
func (r *Router) Publish(instance registration.Instance) registration.Instance {
	instance = instance.Clone()
	add := func(key, value string) {
		if instance.Metadata == nil {
			instance.Metadata = map[string]string{}
		}
		if instance.Metadata[key] == "" {
			instance.Metadata[key] = value
		}
	}
	s := r.settings
	if lane := instance.Metadata[s.laneKey]; !s.isBaseline(lane) {
		add(defaultLaneKey, lane)
	}
	if s.nepxion.Enabled {
		add(keyAppName, instance.Service)
		add(keyAppUUID, r.uuid)
		add(keyAppType, s.nepxionType())
	}
	return instance
}
