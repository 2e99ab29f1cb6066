"""Create or show the certificate of an agent or a user."""

EXAMPLE = "muster tls cert create -client\nmuster tls cert info global-client-nomad.pem"
