"""Comes before anything else imports aiohttp."""

import os
from importlib import import_module


def import_aiohttp_without_authorities() -> None:
    """Its import reads the system's certificates twice, which takes 80 ms and 1.7 MB.

    So its default context may trust nobody, and whoever speaks TLS through it hands it a context.
    """
    given = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        import_module("aiohttp")
    finally:
        if given is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = given
