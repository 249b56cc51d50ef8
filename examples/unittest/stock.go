// Package unittest shows how to test code that calls other services: see stock_test.go.
package unittest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/rollcall/rollcall"
)

// InStock asks the inventory service whether any of an item are left.
func InStock(ctx context.Context, peers *rollcall.Client, item string) (bool, error) {
	req, err := http.NewRequestWithContext(ctx, "GET", "http://inventory/items/"+url.PathEscape(item), nil)
	if err != nil {
		return false, err
	}
	res, err := peers.Do(req)
	if err != nil {
		return false, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return false, fmt.Errorf("inventory answered %s", res.Status)
	}
	var left int
	err = json.NewDecoder(res.Body).Decode(&left)
	return left > 0, err
}
