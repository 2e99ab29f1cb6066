"""Launches periodic jobs."""

from muster.control.agenda import Agenda, Review

LAUNCHES = Agenda[str]("periodic jobs", lambda _: (), lambda _, __: (), lambda *_: Review())
