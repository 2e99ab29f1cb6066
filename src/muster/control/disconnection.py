"""Ends the wait for a disconnected node."""

from muster.control.agenda import Agenda, Review

AWAITED_NODES = Agenda[str]("disconnected nodes", lambda _: (), lambda _, __: (), lambda *_: Review())
