service: greeter
registry: local://
