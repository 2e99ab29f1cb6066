"""A real gRPC server with the standard health service. As a program: grpc_server.py PORT [SERVING_NAME...]"""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

SERVING = health_pb2.HealthCheckResponse.SERVING
NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


@contextmanager
def grpc_server(port=0, *, key_and_certificate=None, has_health=True):
    """Yields the port and the health service, whose `set(name, status)` changes an answer."""
    server = grpc.server(ThreadPoolExecutor(2))
    statuses = health.HealthServicer()
    if has_health:
        health_pb2_grpc.add_HealthServicer_to_server(statuses, server)
    if key_and_certificate:
        port = server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials([key_and_certificate]))
    else:
        port = server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    try:
        yield port, statuses
    finally:
        server.stop(None).wait()


if __name__ == "__main__":
    with grpc_server(int(sys.argv[1])) as (_, service):
        for name in sys.argv[2:]:
            service.set(name, SERVING)
        signal.pause()
