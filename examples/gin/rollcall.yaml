service: greeter
listen: 127.0.0.1:8083
registry: local://
