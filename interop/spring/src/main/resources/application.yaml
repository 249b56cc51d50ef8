# Nothing here changes how Spring balances, caches, retries or shuts down. These
# settings mostly keep the app on loopback, and choose among the starters in its one jar.
server.address: 127.0.0.1
management.endpoints.web.exposure.include: health,serviceregistry
management.endpoint.health.probes.enabled: true
spring:
  application.name: peer
  main.banner-mode: "off"
  cloud:
    inetutils.ignored-interfaces: .*
    consul.enabled: false
    nacos.discovery.enabled: false
    discovery.reactive.enabled: false
    gateway.server.webflux.enabled: false
---
spring:
  config.activate.on-profile: consul
  cloud.consul:
    enabled: true
    host: 127.0.0.1
    discovery.hostname: localhost
---
spring:
  config.activate.on-profile: nacos
  cloud.nacos.discovery:
    enabled: true
    ip: 127.0.0.1
    fail-fast: false # On a busy machine, the first try to register can time out.
---
spring:
  config.activate.on-profile: reactive
  main.web-application-type: reactive
  cloud:
    discovery.reactive.enabled: true
    gateway.server.webflux.enabled: true
    gateway.server.webmvc.enabled: false
