package routing

// Config holds the settings of the whole process: the routing key of rollcall.yaml.
// With the zero value no header steers a call or travels on, and no call
// reaches an instance in a lane unless this process asks for that lane.
type Config struct {
	// Lanes keeps tagged calls on gray instances, across a chain of services.
	Lanes LanesConfig `yaml:"lanes"`
	// Nepxion speaks Nepxion Discovery's n-d-* headers.
	Nepxion NepxionConfig `yaml:"nepxion"`
	// Gateway is for a process that strangers call.
	Gateway GatewayConfig `yaml:"gateway"`
	// RulesFile is the path of a YAML file with a services key, which is read
	// again when it changes. What it sets for a service replaces the config's setting.
	RulesFile string `yaml:"rules_file"`
}

// LanesConfig says how calls and instances name their lane.
type LanesConfig struct {
	// Enabled obeys and forwards the lane header and Spring's hint header of inbound requests.
	Enabled bool `yaml:"enabled"`
	// Header names a call's lane. The default is X-Lane.
	Header string `yaml:"header"`
	// MetadataKey names an instance's lane. The default is lane.
	MetadataKey string `yaml:"metadata_key"`
	// Baseline lists the names that mean "in no lane", as a missing or empty
	// one does. The default is base, baseline, default and stable.
	Baseline []string `yaml:"baseline"`
	// Strict fails a call whose lane has no instance, instead of using the baseline.
	Strict bool `yaml:"strict"`
	// Carry lists further inbound headers that travel on, and that rules can match. It needs Enabled.
	Carry []string `yaml:"carry"`
}

// NepxionConfig mirrors the switches under spring.application.strategy. They do nothing without Enabled.
type NepxionConfig struct {
	// Enabled obeys and forwards n-d-* headers, and publishes Nepxion's metadata.
	Enabled bool `yaml:"enabled"`
	// ConsumerIsolation calls only this process's own group, and gateways.
	ConsumerIsolation bool `yaml:"consumer_isolation"`
	// EnvironmentFailover uses n-d-env-failover, else the env common, when n-d-env matches nothing.
	EnvironmentFailover bool `yaml:"environment_failover"`
	// ZoneAffinity calls only this process's own zone.
	ZoneAffinity bool `yaml:"zone_affinity"`
	// ZoneFailover uses n-d-zone-failover, else all, when that zone has no instance.
	ZoneFailover bool `yaml:"zone_failover"`
	// AddressFailover uses n-d-address-failover, else all, when n-d-address matches nothing.
	AddressFailover bool `yaml:"address_failover"`
	// RegionTransfer sends calls without n-d-region to n-d-region-transfer.
	RegionTransfer bool `yaml:"region_transfer"`
	// RegionFailover uses n-d-region-failover, else all, when n-d-region matches
	// nothing. It leaves out instances with active=true.
	RegionFailover bool `yaml:"region_failover"`
	// VersionPrefer sends calls without n-d-version to n-d-version-prefer, else to the stable version.
	VersionPrefer bool `yaml:"version_prefer"`
	// VersionFailover uses n-d-version-failover, else all, when n-d-version matches nothing.
	VersionFailover bool `yaml:"version_failover"`
	// VersionFailoverStable makes that failover use the stable version instead of all.
	VersionFailoverStable bool `yaml:"version_failover_stable"`
	// VersionSort says which version is the stable one: "version", the default,
	// for the lowest in text order, or "time" for that of the oldest instance.
	VersionSort string `yaml:"version_sort"`
}

// GatewayConfig replaces the routing headers of strangers with the gateway's own.
type GatewayConfig struct {
	// Strip ignores and removes every routing header that a request brings, whatever else is enabled.
	Strip bool `yaml:"strip"`
	// Stamp gives routing headers to each call that has none by that name, from the request or from a rule.
	Stamp map[string]string `yaml:"stamp"`
}

// ServiceConfig holds the settings for calls to one service.
type ServiceConfig struct {
	// Selector picks the instances for calls that get no selector from their context or from a rule.
	Selector Selector `yaml:"selector"`
	// Fallback is tried in order when Selector leaves no usable instance.
	Fallback Selectors `yaml:"fallback"`
	// Rules are tried in order, and the first that matches applies.
	Rules []Rule `yaml:"rules"`
	// Hint prefers instances by Spring's hint.
	Hint HintConfig `yaml:"hint"`
	// APIVersion picks instances by Spring's API_VERSION metadata.
	APIVersion APIVersionConfig `yaml:"api_version"`
	// StickyCookie prefers the instance that a cookie names.
	StickyCookie StickyCookieConfig `yaml:"sticky_cookie"`
}

// HintConfig prefers instances whose metadata hint equals the header X-SC-LB-Hint.
type HintConfig struct {
	// Enabled turns hints on, as setting Default does.
	Enabled bool `yaml:"enabled"`
	// Default is the hint of a call without the header. Its own default is the word default.
	Default string `yaml:"default"`
}

// APIVersionConfig says where a call states its API version. The first source
// that has one counts, and setting any turns the filter on.
type APIVersionConfig struct {
	// Header is the name of a header.
	Header string `yaml:"header"`
	// Query is the name of a query parameter.
	Query string `yaml:"query"`
	// PathSegment is the index of a path segment, from 0.
	PathSegment *int `yaml:"path_segment"`
	// MediaTypeParameter is the name of a parameter in Accept or Content-Type.
	MediaTypeParameter string `yaml:"media_type_parameter"`
	// Default is the version of a call that states none.
	Default string `yaml:"default"`
	// Fallback uses any instance when none has the version, instead of failing.
	Fallback bool `yaml:"fallback"`
}

// StickyCookieConfig prefers the instance whose ID a cookie holds, if routing allows that instance.
type StickyCookieConfig struct {
	// Enabled turns the cookie on, as setting Name does.
	Enabled bool `yaml:"enabled"`
	// Name is the cookie's name. The default is Spring's, sc-lb-instance-id.
	Name string `yaml:"name"`
}

// Rule sends the calls that it matches to one [Target], or splits them among several.
type Rule struct {
	// Name stands for the rule in errors and explanations.
	Name string `yaml:"name"`
	// Match says which calls the rule is for. The zero value matches all.
	Match Match `yaml:"match"`
	// Target is where they go. With Split it holds what the shares have in common.
	Target `yaml:",inline"`
	// Split lists shares that add up to 100 percent.
	Split []Share `yaml:"split"`
	// Sticky names the user key that keeps a user on one side of the split.
	Sticky Sticky `yaml:"sticky"`
}

// Match holds conditions on a call, all of which must hold.
type Match struct {
	// Header tests the first value of each header, in the grammar of selectors: X-User in (ann, bob).
	Header Selector `yaml:"header"`
	// Cookie tests cookies.
	Cookie Selector `yaml:"cookie"`
	// Query tests query parameters.
	Query Selector `yaml:"query"`
	// Path is the whole path or gRPC method, where * stands for any run of characters.
	Path string `yaml:"path"`
	// Caller is the service ID of this process, where * stands for any run of characters.
	Caller string `yaml:"caller"`
	// CallerMetadata tests the metadata of this process.
	CallerMetadata Selector `yaml:"caller_metadata"`
}

// Target is where a rule sends a call.
type Target struct {
	// Selector replaces the service's selector and fallback.
	Selector Selector `yaml:"selector"`
	// Fallback is tried in order when Selector leaves no usable instance.
	Fallback Selectors `yaml:"fallback"`
	// Lane puts a call that has no lane into this one, for this hop and all later ones.
	Lane string `yaml:"lane"`
	// Stamp gives the call further routing headers that it lacks, such as n-d-version.
	Stamp map[string]string `yaml:"stamp"`
}

// Share is one side of a split.
type Share struct {
	// Percent is from 0 to 100, in steps of 0.01.
	Percent float64 `yaml:"percent"`
	// Target is where the share goes. The zero value routes as if there were no rule.
	Target `yaml:",inline"`
}

// Sticky says where a call holds its user key. The first that is present
// counts, and a key from [WithSplitKey] comes before them.
type Sticky struct {
	// Header is the name of a header.
	Header string `yaml:"header"`
	// Cookie is the name of a cookie.
	Cookie string `yaml:"cookie"`
	// Query is the name of a query parameter.
	Query string `yaml:"query"`
}
