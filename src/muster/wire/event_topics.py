"""Which events a reader asks for."""

from collections.abc import Callable, Sequence

from muster.text.suggest import did_you_mean
from muster.wire.decode import InputError, printable
from muster.wire.event import STREAM_TOPIC, Event

TOPICS = ("Allocation", "Deployment", "Evaluation", "Job", "Node", "NodePool", "Service")
# Nomad's clients ask for these too. Muster has nothing of their kind.
_SILENT_TOPICS = (
    *("ACLAuthMethod", "ACLBindingRule", "ACLPolicy", "ACLRole", "ACLToken"),
    *("CSIPlugin", "CSIVolume", "HostVolume", "Operator", "Variable"),
)


class Interest:
    def __init__(
        self, topics: Sequence[str], namespace: str, is_allowed: Callable[[str, str], bool] = lambda *_: True
    ) -> None:
        """Each of `topics` is TOPIC or TOPIC:KEY, where either may be "*". Raises InputError.

        `is_allowed` takes an event's topic and namespace.
        """
        self._namespace, self._is_allowed = namespace, is_allowed
        self.named: list[str] = []  # The topics as they were given, without their keys.
        self._keys: dict[str, set[str]] = {}
        for text in topics or ["*"]:
            topic, colon, key = text.partition(":")
            if topic not in ("*", STREAM_TOPIC, *TOPICS, *_SILENT_TOPICS):
                hint = did_you_mean(topic, TOPICS) or f" The topics are {', '.join(TOPICS)} and *."
                raise InputError(f'Invalid topic "{printable(topic)}".{hint}')
            if colon and not key:
                raise InputError(f'Invalid topic "{text}": a key or * must follow the colon')
            self.named.append(topic)
            for name in TOPICS if topic == "*" else [topic]:
                self._keys.setdefault(name, set()).add(key or "*")

    def in_topic(self, topic: str) -> bool:
        return topic in self._keys

    def in_namespace(self, namespace: str) -> bool:
        return self._namespace in ("*", namespace) or not namespace

    def in_event(self, event: Event) -> bool:
        keys = self._keys.get(event.topic)
        if keys is None or not self.in_namespace(event.namespace):
            return False
        is_wanted = "*" in keys or event.key in keys or not keys.isdisjoint(event.filter_keys)
        return is_wanted and self._is_allowed(event.topic, event.namespace)
