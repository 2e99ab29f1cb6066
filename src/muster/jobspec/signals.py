"""The signals that a job may name. They are the nodes', which are not always this machine's."""

from muster.jobspec.errors import Place, hint, quote

SIGNALS = frozenset(
    f"SIG{name}"
    for names in (
        ("ABRT", "ALRM", "BUS", "CHLD", "CONT", "FPE", "HUP", "ILL", "INT", "IO", "IOT", "KILL", "PIPE"),
        ("PROF", "QUIT", "SEGV", "STOP", "SYS", "TERM", "TRAP", "TSTP", "TTIN", "TTOU", "URG", "USR1"),
        ("USR2", "VTALRM", "WINCH", "XCPU", "XFSZ"),
    )
    for name in names
)


def validate_signal(name: str, place: Place) -> None:
    if name and name not in SIGNALS:
        place.report(
            f"{quote(name)} is not a signal{hint('SIG' + name.removeprefix('SIG'), sorted(SIGNALS))}"
        )
