// Command inventory says how many of an item are left. It asks the orders service
// how many have been sold.
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
)

func main() {
	fx.New(
		rollcall.Module(adapters.All()...),
		rollcall.HTTPServer(),
		fx.Provide(newHandler),
	).Run()
}

var delivered = map[string]int{"apple": 2, "pear": 10}

func newHandler(peers *rollcall.Client) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{item}", func(w http.ResponseWriter, r *http.Request) {
		item := r.PathValue("item")
		req, _ := http.NewRequestWithContext(r.Context(), "GET", "http://orders/sold/"+url.PathEscape(item), nil)
		res, err := peers.Do(req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer res.Body.Close()
		var sold int
		if res.StatusCode != http.StatusOK || json.NewDecoder(res.Body).Decode(&sold) != nil {
			http.Error(w, "orders gave no count: "+res.Status, http.StatusBadGateway)
			return
		}
		fmt.Fprintln(w, delivered[item]-sold)
	})
	return mux
}
