// Command orders sells items. It asks the inventory service whether any are left.
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync"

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

func newHandler(peers *rollcall.Client) http.Handler {
	s := &shop{peers: peers, sold: map[string]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{item}", s.order)
	mux.HandleFunc("GET /sold/{item}", s.countSold)
	return mux
}

type shop struct {
	peers *rollcall.Client

	mu   sync.Mutex
	sold map[string]int
}

func (s *shop) order(w http.ResponseWriter, r *http.Request) {
	item := r.PathValue("item")
	req, _ := http.NewRequestWithContext(r.Context(), "GET", "http://inventory/items/"+url.PathEscape(item), nil)
	res, err := s.peers.Do(req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer res.Body.Close()
	var left int
	if res.StatusCode != http.StatusOK || json.NewDecoder(res.Body).Decode(&left) != nil {
		http.Error(w, "inventory gave no count: "+res.Status, http.StatusBadGateway)
		return
	}
	if left < 1 {
		http.Error(w, "sold out", http.StatusConflict)
		return
	}

	s.mu.Lock()
	s.sold[item]++
	s.mu.Unlock()
	fmt.Fprintf(w, "ordered, %d left\n", left-1)
}

func (s *shop) countSold(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintln(w, s.sold[r.PathValue("item")])
}
