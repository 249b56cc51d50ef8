registry: local://
