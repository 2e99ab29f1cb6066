"""Moves allocations off draining nodes."""

from muster.control.agenda import Agenda, Review

DRAINS = Agenda[str]("drains", lambda _: (), lambda _, __: (), lambda *_: Review())
