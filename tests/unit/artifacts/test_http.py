"""Downloads from real servers."""

import hashlib

import pytest

from tests.harness.artifacts import files_in, redirect, serving
from tests.harness.certificates import Authority

SUM = hashlib.sha256(b"x").hexdigest()


def test_credentials_follow_a_redirect_only_to_the_same_origin(fetch, site, local):
    with serving() as other:
        site.pages |= {"/a": redirect("/b"), "/b": redirect(f"{other.url}/c")}
        other.pages["/c"] = b"x"
        assert fetch(site.url.replace("//", "//me:p%40ss@") + "/a", getter_headers={"X-Token": "t"}) == ""
    sent = [(each["Authorization"], each["X-Token"]) for _, each in site.requests + other.requests]
    assert sent == [("Basic bWU6cEBzcw==", "t")] * 2 + [(None, None)]
    assert files_in(local) == {"a": b"x"}


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (None, "bad response code: 404"),
        (redirect("/a"), "more than 10 times"),
        (redirect("file://localhost/dev/null"), "not an http or https URL"),
        (bytes(11), "limit of 10 bytes"),
        (lambda request: request.answer(200, bytes(11), {"Content-Length": None}), "limit of 10 bytes"),
        (lambda request: request.answer(200, b"half", {"Content-Length": 8}), "at byte 4 of 8"),
        (lambda request: request.wfile.write(request.path.encode()), "not whole, valid HTTP"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(page, cause, fetch, site, local):
    site.pages["/a"] = page
    failure = fetch("/a?token=hunter2", limits={"http_max_size": 10})
    assert cause in failure and "hunter2" not in failure
    assert files_in(local) == {}


@pytest.mark.parametrize("kind", ["md5", "sha1", "sha256", "sha512"])
def test_only_what_matches_its_checksum_is_placed(kind, fetch, site, local):
    site.pages |= {"/good": b"x", "/bad": b"y"}
    options = {"checksum": f"{kind}:{hashlib.new(kind, b'x').hexdigest()}"}
    assert fetch("/good", getter_options=options) == ""
    assert "checksums did not match" in fetch("/bad", getter_options=options)
    assert files_in(local) == {"good": b"x"}


@pytest.mark.parametrize("line", [f"{SUM}  a", f"{SUM} *./a", f"SHA256 (a) = {SUM}"])
def test_a_checksum_may_come_from_a_list(line, fetch, site):
    site.pages |= {"/a": b"x", "/b": b"x", "/ba": b"x", "/sums": f"{'0' * 64}  b\n{line}\n".encode()}
    options = {"checksum": f"file:{site.url}/sums"}
    assert fetch("/a", getter_options=options) == ""
    assert "did not match" in fetch("/b", getter_options=options)
    assert "no line for 'ba'" in fetch("/ba", getter_options=options)


def test_a_certificate_must_be_trusted_unless_insecure(fetch, tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    with serving(certificate=authority.issue("site")) as secure:
        secure.pages["/a"] = b"x"
        assert "certificate verify failed" in fetch(f"{secure.url}/a")
        assert fetch(f"{secure.url}/a", getter_insecure=True) == ""
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
        assert fetch(f"{secure.url}/a") == ""
