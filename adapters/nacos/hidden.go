package nacos

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// The console's lists, which alone have the disabled instances.
var (
	catalogEndpoints       = [2]endpoint{{http.MethodGet, "/v2/ns/catalog/instances"}, {http.MethodGet, "/v3/admin/ns/instance/list"}}
	rNacosCatalogEndpoints = [2]endpoint{{http.MethodGet, "/v1/ns/catalog/instances"}, {http.MethodGet, "/v1/ns/catalog/instances"}}
)

const catalogPage = 500 // keeps a page of full records under maxAnswerBytes

// Hidden implements [registry.Hider]. On Nacos 3 it sees only this process's cluster.
func (d *driver) Hidden(ctx context.Context, name string) ([]registration.Instance, error) {
	s, err := d.reader.session(ctx)
	if err != nil {
		return nil, err
	}
	of := d.locate(name)
	endpoints := catalogEndpoints
	form := url.Values{
		"namespaceId": {of.Namespace}, "groupName": {of.Group}, "serviceName": {registry.InGroup(of.Group, of.Name)},
		"clusterName": {cmp.Or(d.options.Cluster, defaultCluster)}, "enabledOnly": {"false"}, "pageSize": {fmt.Sprint(catalogPage)},
	}
	if s.rNacos {
		endpoints = rNacosCatalogEndpoints
		form.Del("clusterName")
	}
	var hosts hostList
	for page := 1; ; page++ {
		form.Set("pageNo", fmt.Sprint(page))
		body, err := s.callHTTP(ctx, endpoints, form)
		println("CATALOG", string(body), fmt.Sprint(err))
		if err != nil {
			return nil, err
		}
		listed, total, err := parseCatalog(body)
		if err != nil {
			return nil, fmt.Errorf("%s did not answer with instances: check path", s.server.http)
		}
		if hosts = append(hosts, listed...); len(listed) == 0 || len(hosts) >= total {
			break
		}
	}
	return slices.DeleteFunc((&roster{service: name}).update(hosts), func(i registration.Instance) bool {
		return i.Status == registration.StatusUp
	}), nil
}

// parseCatalog reads a page, which each server wraps in its own way.
func parseCatalog(body []byte) (hosts hostList, total int, err error) {
	var page struct {
		Data            json.RawMessage
		Count           int
		List, Instances hostList
	}
	switch err := json.Unmarshal(body, &page); {
	case err != nil:
		return nil, 0, err
	case page.Data == nil:
		return append(page.List, page.Instances...), page.Count, nil
	case json.Unmarshal(page.Data, &hosts) == nil:
		return hosts, len(hosts), nil
	}
	return parseCatalog(page.Data)
}
