"""The command, and what its server refuses."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.support import wait_for
from tests.web.browser import serving


def ask(url, target, method="GET", token=True, **headers):
    address = urlsplit(url)
    if token:
        headers["Authorization"] = f"Bearer {address.query.removeprefix('token=')}"
    connection = HTTPConnection(address.netloc, timeout=60)
    connection.request(method, target, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


@pytest.mark.parametrize("target", ["/", "/api/log", "/api/log?token=wrong", "/api/log?token=%ff"])
def test_no_token_is_refused(url, target):
    response = ask(url, target, token=False)
    assert response.status == 401
    assert b"first copy" not in response.body
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://example.invalid"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "example.invalid"},
        {"Host": "localhost.example.invalid", "Origin": "http://localhost.example.invalid"},
    ],
)
def test_a_foreign_origin_or_host_is_refused_even_with_the_token(url, headers):
    assert ask(url, "/api/log", **headers).status == 403
    assert ask(url, "/api/name?ref=1&name=taken", "POST", **headers).status == 403
    assert b"taken" not in ask(url, "/api/log").body


def test_the_page_has_a_strict_policy_and_get_changes_nothing(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    policy = ask(url, "/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert ask(url, "/api/name?ref=1&name=x").status == 405
    assert ask(url, "/api/name?ref=1&name=x", "POST", token=False).status == 401
    assert ask(url, "/static/../guard.py", token=False).status == 404


@pytest.mark.parametrize(
    ("target", "status", "cause"),
    [
        ("log?limit=501", 400, "at most 500"),
        ("log?before=x", 400, "whole number"),
        ("changes", 400, "lacks to"),
        ("changes?to=%ff", 404, "no checkpoint"),
        ("history?path=a%00", 400, "NUL"),
        ("diff?to=1&path=../elsewhere", 400, "outside the workspace"),
        ("changes?from=../other&to=1", 404, "no checkpoint"),
        ("image?ref=1&path=a.svg", 400, "not a kind of image"),
    ],
)
def test_bad_input_is_named(url, target, status, cause):
    response = ask(url, f"/api/{target}")
    assert response.status == status
    assert cause in json.loads(response.body)["cause"]


def test_the_browser_is_given_a_ticket_that_works_once(work, url, tmp_path):
    opened, program = tmp_path / "opened", tmp_path / "browser"
    program.write_text(f'#!/bin/sh\necho "$1" >{opened}\n')
    program.chmod(0o755)
    with serving(work, "--port", "0", BROWSER=str(program)) as second:
        query = urlsplit(wait_for(lambda: opened.exists() and opened.read_text().strip())).query
        assert len({query, urlsplit(second).query, urlsplit(url).query}) == 3
        assert second.endswith(ask(second, f"/?{query}", token=False).headers["Location"])
        assert ask(second, f"/?{query}", token=False).status == 401


def test_a_port_that_is_taken_is_named(work, url):
    result = work.ckptfs("ui", "--no-open", "--port", urlsplit(url).port, check=False)
    assert result.returncode == 1
    assert "already in use" in result.stderr
