service: gateway
listen: 127.0.0.1:8000
registry: local://
routing:
  gateway: {strip: true} # A stranger's X-Lane or n-d-* header has no effect.
services:
  inventory:
    routing:
      rules:
        - name: opted-in
          match: {cookie: beta=yes}
          lane: gray
