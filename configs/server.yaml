# An example for torchdog-server --config. Every key is optional. Relative paths start from the
# server's working folder.

data: /var/lib/torchdog

# Any address beyond loopback needs tokens: torchdog-server token create NAME --role ROLE
grpc: 0.0.0.0:7878
http: 0.0.0.0:7879

# For both ports. The certificate must name the host as clients spell it.
tls_cert: /etc/torchdog/server.pem
tls_key: /etc/torchdog/server.key

# An agent that is silent for this long loses its work to others.
lease_timeout: 30s
# A cell of a matrix that no runner can serve is given up after this.
expire: 1h

# Incidents and failures must be kept at least as long as passes.
keep_passes: 90d
keep_incidents: 365d

# debug, info, warning or error. At debug, each HTTP request and each refused call is logged.
log_level: info
