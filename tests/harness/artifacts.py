"""Archives, git repositories, and a server for both on loopback."""

import io
import os
import ssl
import subprocess
import tarfile
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.programs import require


def entry(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    for field, value in {"size": len(content), **fields}.items():
        setattr(info, field, value)
    return info, io.BytesIO(content)


def link(name, target, kind=tarfile.SYMTYPE):
    return entry(name, type=kind, linkname=str(target))


def tar(*entries, compression=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for each in entries:
            archive.addfile(*each)
    return packed.getvalue()


def zipped(*entries):
    """Each is a name, a content and a mode."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content, mode in entries:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = [require("git"), *identity, *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def commit(folder, files, submodule=None):
    """`submodule` is a path, a URL and a commit."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    if submodule:
        path, url, revision = submodule
        files = {**files, ".gitmodules": f'[submodule "sub"]\npath = "{path}"\nurl = {url}\n'}
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{revision},{path}")
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", *files)
    git(folder, "commit", "-qm", "change")
    return git(folder, "rev-parse", "HEAD")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, (path, _, query) = self.server, self.path.partition("?")
        site.requests.append((self.path, self.headers))
        page = site.pages.get(path)
        with suppress(ConnectionError):
            if site.login and self.headers["Authorization"] != site.login:
                self.answer(401, headers={"WWW-Authenticate": 'Basic realm="test"'})
            elif callable(page):
                page(self)
            elif page is not None:
                self.answer(200, page)
            elif ".git/" in path:
                self._ask_git(path, query)
            else:
                self.answer(404)

    def do_POST(self):
        self.do_GET()

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _ask_git(self, path, query):
        environment = {
            "GIT_PROJECT_ROOT": str(self.server.repositories),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        done = subprocess.run(
            [require("git"), "http-backend"], input=sent, env=environment, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), body, headers)

    def log_message(self, *_):
        pass


def redirect(location):
    return lambda request: request.answer(302, headers={"Location": location})


class Stall:
    """A page that stops halfway, until its client hangs up."""

    def __init__(self):
        self.has_begun, self.is_abandoned = threading.Event(), threading.Event()

    def __call__(self, request):
        request.answer(200, b"half", {"Content-Length": 8})
        self.has_begun.set()
        with suppress(ConnectionError):
            request.rfile.read(1)
        self.is_abandoned.set()


@contextmanager
def serving(repositories=None, certificate=None):
    """`pages` maps a path to its bytes, or to a function of the request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as site:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            site.socket = context.wrap_socket(site.socket, server_side=True)
        site.pages, site.requests, site.login, site.repositories = {}, [], None, repositories
        site.url = f"{'https' if certificate else 'http'}://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
