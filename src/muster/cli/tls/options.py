"""The options that both kinds of certificate take."""

import re
from typing import Any

import click

from muster.cli.command import Decorator, option

DEFAULT_DOMAIN = "nomad"
MAX_DAYS = 36500


def name_part(value: str) -> str:
    """It goes into a DNS name and a file's name."""
    if not re.fullmatch(r"\w[\w.-]*", value, re.ASCII):
        raise ValueError(f'"{value}" cannot be part of a DNS name')
    return value


def days_option(default: int) -> Decorator[Any]:
    help = f"How long it is valid; by default {default}."
    return option("-days", "N", help, type=click.IntRange(1, MAX_DAYS), default=default)


def domain_option(help: str) -> Decorator[Any]:
    return option("-domain", "DOMAIN", help, type=name_part, default=DEFAULT_DOMAIN)
