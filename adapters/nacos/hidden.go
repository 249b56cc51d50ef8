package nacos

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// The console's lists, which alone have the disabled instances.
var (
	catalogV2 = endpoint{http.MethodGet, "/v2/ns/catalog/instances"}
	catalogV3 = endpoint{http.MethodGet, "/v3/admin/ns/instance/list"}
)

const catalogPage = 500 // on Nacos 2; Nacos 3 has no pages, and sends the whole list

// Hidden implements [registry.Hider]. On Nacos 3 it sees only this process's cluster,
// and r-nacos has no such list outside its console.
func (d *driver) Hidden(ctx context.Context, name string) ([]registration.Instance, error) {
	s, err := d.reader.Get(ctx)
	if err != nil || s.rNacos {
		return nil, err
	}
	var hosts hostList
	for page := 1; ; page++ {
		body, err := s.catalog(ctx, d.locate(name), cmp.Or(d.options.Cluster, defaultCluster), page)
		if r := refusalOf(err); r.code == http.StatusNotFound && strings.Contains(r.text, "is not found") {
			break // Nacos 3's answer for a service or cluster with no instances.
		} else if err != nil {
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

// catalog returns one page. Nacos 2 takes the group only in the name, and Nacos 3 only beside it.
func (s *session) catalog(ctx context.Context, of service, cluster string, page int) (body []byte, err error) {
	err = s.dialer.account.use(ctx, s, func(token string) (err error) {
		body, err = s.dialer.web.send(ctx, s.server, catalogV2, url.Values{
			"namespaceId": {of.Namespace}, "serviceName": {registry.InGroup(of.Group, of.Name)},
			"pageNo": {fmt.Sprint(page)}, "pageSize": {fmt.Sprint(catalogPage)},
		}, token)
		if refusalOf(err).code > http.StatusForbidden {
			body, err = s.dialer.web.send(ctx, s.server, catalogV3, url.Values{
				"namespaceId": {of.Namespace}, "groupName": {of.Group}, "serviceName": {of.Name}, "clusterName": {cluster},
			}, token)
		}
		return err
	})
	return body, err
}

// parseCatalog reads a page, which each server wraps in its own way.
func parseCatalog(body []byte) (hosts hostList, total int, err error) {
	var page struct {
		Data      json.RawMessage
		Count     int
		Instances hostList
	}
	switch err := json.Unmarshal(body, &page); {
	case err != nil:
		return nil, 0, err
	case page.Data == nil:
		return page.Instances, page.Count, nil
	case json.Unmarshal(page.Data, &hosts) == nil:
		return hosts, len(hosts), nil
	}
	return parseCatalog(page.Data)
}
