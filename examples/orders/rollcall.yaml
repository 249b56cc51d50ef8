service: orders
listen: 127.0.0.1:8080
registry: local://
# registry: nacos://127.0.0.1:8848
# registry: consul://127.0.0.1:8500
# registry: etcd://127.0.0.1:2379
