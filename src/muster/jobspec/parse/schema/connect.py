"""The `connect` block: sidecars and gateways."""

from muster.hcl.values import to_list
from muster.jobspec.parse.schema.fields import (
    Argument,
    ByLabel,
    Field,
    FreeForm,
    Label,
    Many,
    One,
    Pairs,
    Schema,
    flag,
    integer,
    maybe_duration,
    maybe_texts,
    text,
    whole_number,
)
from muster.jobspec.parse.schema.placement import RESOURCES
from muster.jobspec.parse.schema.process import IDENTITY, LOGS, VOLUME_MOUNTS

_UPSTREAM = Schema(
    DestinationName=text("destination_name"),
    DestinationNamespace=text("destination_namespace"),
    DestinationPeer=text("destination_peer"),
    DestinationPartition=text("destination_partition"),
    DestinationType=text("destination_type"),
    LocalBindPort=integer("local_bind_port"),
    Datacenter=text("datacenter"),
    LocalBindAddress=text("local_bind_address"),
    LocalBindSocketPath=text("local_bind_socket_path"),
    LocalBindSocketMode=text("local_bind_socket_mode"),
    MeshGateway=One("mesh_gateway", Schema(Mode=text("mode"))),
    Config=FreeForm("config"),
)
_EXPOSED_PATH = Schema(
    Path=text("path"),
    Protocol=text("protocol"),
    LocalPathPort=integer("local_path_port"),
    ListenerPort=text("listener_port"),
)
_to_port = whole_number(0, 2**16 - 1)
_TRANSPARENT_PROXY = Schema(
    UID=text("uid"),
    OutboundPort=Argument("outbound_port", _to_port, 0),
    ExcludeInboundPorts=maybe_texts("exclude_inbound_ports"),
    ExcludeOutboundPorts=Argument(
        "exclude_outbound_ports", lambda ports: list(map(_to_port, to_list(ports)))
    ),
    ExcludeOutboundCIDRs=maybe_texts("exclude_outbound_cidrs"),
    ExcludeUIDs=maybe_texts("exclude_uids"),
    NoDNS=flag("no_dns"),
)
_PROXY = Schema(
    LocalServiceAddress=text("local_service_address"),
    LocalServicePort=integer("local_service_port"),
    Expose=One("expose", Schema(Paths=Many("path", _EXPOSED_PATH), Path=Field())),
    ExposeConfig=Field(),
    Upstreams=Many("upstreams", _UPSTREAM),
    TransparentProxy=One("transparent_proxy", _TRANSPARENT_PROXY),
    Config=FreeForm("config"),
)
_SIDECAR_SERVICE = Schema(
    Tags=maybe_texts("tags"),
    Port=text("port"),
    Proxy=One("proxy", _PROXY),
    DisableDefaultTCPCheck=flag("disable_default_tcp_check"),
    Meta=Pairs("meta"),
)
_SIDECAR_TASK = Schema(
    Name=text("name"),
    Driver=text("driver"),
    User=text("user"),
    Config=FreeForm("config"),
    Env=Pairs("env"),
    Resources=One("resources", RESOURCES),
    Meta=Pairs("meta"),
    KillTimeout=maybe_duration("kill_timeout"),
    LogConfig=One("logs", LOGS),
    ShutdownDelay=maybe_duration("shutdown_delay"),
    KillSignal=text("kill_signal"),
    VolumeMounts=VOLUME_MOUNTS,
    Identities=Many("identity", IDENTITY),
)

_BIND_ADDRESS = Schema(Name=Label(), Address=text("address"), Port=integer("port"))
_GATEWAY_PROXY = Schema(
    ConnectTimeout=maybe_duration("connect_timeout"),
    EnvoyGatewayBindTaggedAddresses=flag("envoy_gateway_bind_tagged_addresses"),
    EnvoyGatewayBindAddresses=ByLabel("envoy_gateway_bind_addresses", _BIND_ADDRESS),
    EnvoyGatewayNoDefaultBind=flag("envoy_gateway_no_default_bind"),
    EnvoyDNSDiscoveryType=text("envoy_dns_discovery_type"),
    Config=FreeForm("config"),
)
_GATEWAY_TLS = Schema(
    Enabled=flag("enabled"),
    TLSMinVersion=text("tls_min_version"),
    TLSMaxVersion=text("tls_max_version"),
    CipherSuites=maybe_texts("cipher_suites"),
    SDS=One("sds", Schema(ClusterName=text("cluster_name"), CertResource=text("cert_resource"))),
)
_HEADER_CHANGES = Schema(Add=Pairs("add"), Set=Pairs("set"), Remove=maybe_texts("remove"))
_to_count = whole_number(0, 2**32 - 1)
_INGRESS_SERVICE = Schema(
    Name=text("name"),
    Hosts=maybe_texts("hosts"),
    TLS=One("tls", _GATEWAY_TLS),
    RequestHeaders=One("request_headers", _HEADER_CHANGES),
    ResponseHeaders=One("response_headers", _HEADER_CHANGES),
    MaxConnections=Argument("max_connections", _to_count),
    MaxPendingRequests=Argument("max_pending_requests", _to_count),
    MaxConcurrentRequests=Argument("max_concurrent_requests", _to_count),
)
_LISTENER = Schema(
    Port=integer("port"), Protocol=text("protocol"), Services=Many("service", _INGRESS_SERVICE)
)
_LINKED_SERVICE = Schema(
    Name=text("name"),
    CAFile=text("ca_file"),
    CertFile=text("cert_file"),
    KeyFile=text("key_file"),
    SNI=text("sni"),
)
_GATEWAY = Schema(
    Proxy=One("proxy", _GATEWAY_PROXY),
    Ingress=One("ingress", Schema(TLS=One("tls", _GATEWAY_TLS), Listeners=Many("listener", _LISTENER))),
    Terminating=One("terminating", Schema(Services=Many("service", _LINKED_SERVICE))),
    Mesh=One("mesh", Schema()),
)

CONNECT = Schema(
    Native=flag("native"),
    Gateway=One("gateway", _GATEWAY),
    SidecarService=One("sidecar_service", _SIDECAR_SERVICE),
    SidecarTask=One("sidecar_task", _SIDECAR_TASK),
)
