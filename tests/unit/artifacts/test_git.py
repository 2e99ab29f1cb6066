"""Clones with real git from a real server."""

import pytest

from tests.harness.artifacts import commit, files_in, git

pytestmark = pytest.mark.lengthy


def test_a_ref_a_depth_and_a_single_file(fetch, site, local):
    source, folder = f"git::{site.url}/r.git", site.repositories / "r.git"
    first = commit(folder, {"a": "1"})
    git(folder, "tag", "v1")
    commit(folder, {"a": "2"})
    assert fetch(f"{source}?ref={first}", to="app/local/commit") == ""
    assert fetch(f"{source}?ref=v1&depth=1", to="app/local/tag") == ""
    assert fetch(f"{source}?depth=1", to="app/local/shallow") == ""
    assert fetch(f"{source}//a", to="app/local/file", getter_mode="file") == ""
    assert "git checkout failed" in fetch(f"{source}?ref=missing")
    assert files_in(local) == {"commit/a": b"1", "tag/a": b"1", "shallow/a": b"2", "file": b"2"}
    assert git(local / "shallow", "rev-list", "--count", "HEAD") == "1"


def test_a_password_opens_submodules_too_and_is_kept_nowhere(fetch, site, local):
    inner = commit(site.repositories / "inner.git", {"a": "1"})
    commit(site.repositories / "r.git", {}, ("sub", "../inner.git", inner))
    site.login = "Basic bWU6aHVudGVyMg=="
    failure = fetch(f"git::{site.url.replace('//', '//me:mistaken@')}/r.git")
    assert "Authentication failed" in failure and "mistaken" not in failure
    assert fetch(f"git::{site.url.replace('//', '//me:hunter2@')}/r.git") == ""
    assert files_in(local)["sub/a"] == b"1"
    assert not any(b"hunter2" in path.read_bytes() for path in local.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("path", "url", "cause"),
    [
        ("sub", "{}/inner.git", "transport 'file' not allowed"),
        ("sub", "ext::touch {}/ran", "transport 'ext' not allowed"),
        ("sub\r", "../inner.git", "control character"),
    ],
)
def test_a_submodule_reaches_nothing_of_the_host(path, url, cause, fetch, site, local):
    inner = commit(site.repositories / "inner.git", {"a": "1"})
    commit(site.repositories / "r.git", {}, (path, url.format(site.repositories), inner))
    assert cause in fetch(f"git::{site.url}/r.git")
    assert list(local.iterdir()) == [] and not (site.repositories / "ran").exists()


def test_the_agents_own_login_is_not_lent(fetch, site, tmp_path, monkeypatch):
    commit(site.repositories / "r.git", {"a": "1"})
    site.login = "Basic bWU6aHVudGVyMg=="
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password hunter2\n")
    (tmp_path / ".gitconfig").write_text(f"[http]\nextraHeader = Authorization: {site.login}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "could not read Username" in fetch(f"git::{site.url}/r.git")
