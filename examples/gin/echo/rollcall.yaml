service: greeter
listen: 127.0.0.1:8084
registry: local://
