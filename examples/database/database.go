// Package database connects database/sql to whichever of several MySQL servers is the primary.
//
//	registry: static://orders-db=db1:3306,db2:3306
//	services:
//	  orders-db:
//	    health: {type: mysql, username: monitor, password_env: DB_PASSWORD, writable: true}
//
// The app links the check with rollcall.Options{HealthChecks: []health.Kind{mysqlcheck.Kind}}.
package database

import (
	"database/sql"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rollcall/rollcall/loadbalancer"
)

// Open returns a pool whose new connections go to the service orders-db.
func Open(peers *loadbalancer.Balancer, user, password string) (*sql.DB, error) {
	cfg := mysql.NewConfig()
	cfg.User, cfg.Passwd = user, password
	cfg.Net, cfg.Addr, cfg.DialFunc = "tcp", "orders-db", peers.DialContext
	cfg.RejectReadOnly = true // A pooled connection to the old primary is dropped at its first write.
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetConnMaxLifetime(time.Minute)
	return db, nil
}
