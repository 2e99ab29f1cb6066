"""What JSON does not tell about a row: which objects are maps, and which fields were left out."""

# Their keys are data, so one that is missing is no mistake.
MAPS = frozenset(
    {
        *("Meta", "NodeMeta", "ServiceMeta", "TaggedAddresses", "ServiceTaggedAddresses", "Header"),
        *("Attributes", "Drivers", "Links", "HostVolumes", "HostNetworks", "Details"),
        *("CSIControllerPlugins", "CSINodePlugins", "Env", "Volumes", "Summary", "TaggedMeta", "CanaryMeta"),
        *("TaskStates", "TaskResources", "FailedTGAllocs", "QueuedAllocations", "ClassEligibility"),
        *("NodesAvailable", "ClassFiltered", "ConstraintFiltered", "ClassExhausted", "DimensionExhausted"),
    }
)
# A job's tasks are a list, and an allocation's resources have them by name.
MAPS_UNLESS_LISTS = frozenset({"Tasks"})
# Maps all the way down.
FREE_FORM = frozenset({"Config"})

OMITTED_BY_CONSUL = frozenset(
    {
        *("Kind", "Datacenter", "Namespace", "Partition", "PeerName", "SocketPath", "Locality"),
        *("TaggedAddresses", "ServiceTaggedAddresses", "ServiceSocketPath", "ServiceLocality"),
        *("Proxy", "Connect", "Native", "DestinationServiceName", "DestinationServiceID", "Mode"),
        *("LocalServiceAddress", "LocalServicePort", "LocalServiceSocketPath", "Config", "Upstreams"),
        *("MeshGateway", "Expose", "TransparentProxy", "Paths"),
    }
)
