import gzip
import io
import json
import shutil
import ssl
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from PIL import Image

from tests.support.website import Website
from thermos.config.settings_schema import Settings
from thermos.tools.agent.generate_image import GENERATE_IMAGE
from thermos.tools.browser.tool import BROWSER
from thermos.tools.core import sites
from thermos.tools.core.approvals import describe_grants, unmet
from thermos.tools.core.base import ToolError
from thermos.tools.core.sites import check_site, parse_url, reach_of
from thermos.tools.web import download
from thermos.tools.web.web_fetch import WEB_FETCH
from thermos.tools.web.web_search import WEB_SEARCH
from thermos_protocol.task import Answer


@pytest.fixture
def site(host):
    with Website() as site:
        host.settings = Settings(searxng_url=site.url)
        yield site


@pytest.fixture
def resolve_to(monkeypatch):
    """Gives every name these addresses, and returns the list of names that were looked up."""

    def use(*addresses):
        async def resolve(name):
            lookups.append(name)
            return addresses

        lookups = []
        monkeypatch.setattr(sites, "resolve", resolve)
        return lookups

    return use


@pytest.mark.parametrize(
    ("definitions", "tokens"),
    [
        ([WEB_FETCH.definition, WEB_SEARCH.definition], 130),
        ([BROWSER.capability(Settings(browser=True)).definition], 170),
        ([GENERATE_IMAGE.definition], 80),
    ],
)
def test_definitions_are_short(definitions, tokens):
    wire = [
        {"name": each.name, "description": each.description, "input_schema": each.parameters}
        for each in definitions
    ]
    assert len(json.dumps(wire)) < tokens * 4


@pytest.mark.parametrize(
    ("reach", "addresses"),
    [
        ("public", "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822"),
        ("loopback", "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 0.0.0.0 ::"),
        ("private", "10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 0.1.2.3"),
        ("private", "fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1"),
        ("private", "64:ff9b::a00:1 64:ff9b::7f00:1 2002:a00:1::1"),
    ],
)
def test_addresses_are_classified(reach, addresses):
    assert [each for each in addresses.split() if reach_of(each) != reach] == []


async def test_a_public_site_is_remembered_by_its_host(resolve_to):
    resolve_to("93.184.216.34")
    site = await check_site("https://Docs.Example.test./a")
    assert describe_grants([site.need()]) == "visits to docs.example.test"
    assert unmet([site.need()], (), "ask")
    assert not unmet([site.need()], {"site:docs.example.test"}, "ask")
    assert not unmet([site.need()], (), "auto")
    assert site.covers(parse_url("http://docs.example.test/b"))
    assert not site.covers(parse_url("https://docs.example.test.other.test/"))


@pytest.mark.parametrize("addresses", [["10.0.0.1"], ["127.0.0.1"], ["93.184.216.34", "::1"]])
async def test_a_name_with_any_private_address_always_asks(addresses, resolve_to):
    resolve_to(*addresses)
    need = (await check_site("https://docs.example.test/")).need()
    assert need.grant is None
    assert unmet([need], {"site:docs.example.test"}, "auto")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("file:///a.txt", "must start with http"),
        ("example.test", "must start with http"),
        ("http://user:word@example.test/", "password"),
        ("http:///path", "no valid host"),
        ("http://a\\b.test/", "valid"),
        ("http://example.test:99999/", "valid"),
        ("http://example.test/\0", "not a valid URL"),
    ],
)
async def test_bad_urls_are_refused_before_any_lookup(url, expected, resolve_to):
    lookups = resolve_to()
    with pytest.raises(ToolError, match=expected):
        await check_site(url)
    assert lookups == []


async def test_the_connection_goes_to_the_address_that_was_checked(host, site, resolve_to):
    lookups = resolve_to("127.0.0.1")
    site.redirect("/old", "new", set_cookie="id=1")
    site.add("/new", "arrived", "text/plain")
    url = f"http://app.test:{site.port}"
    output = await host.call("web_fetch", url=f"{url}/old")
    assert output.text == f"[Redirected to {url}/new]\narrived"
    assert lookups == ["app.test"]
    assert len(host.asked) == 1
    headers = site.requests[-1][1]
    assert (headers["Host"], headers["Cookie"]) == (f"app.test:{site.port}", None)


async def test_the_users_proxy_is_used_except_for_loopback(host, site, monkeypatch):
    async def no_such_name(_):
        raise OSError("no such name")

    with Website() as proxy:
        proxy.add("http://docs.example.test/a", "by proxy", "text/plain")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "inside.test")
        direct = site.add("/a", "direct", "text/plain")
        assert (await host.call("web_fetch", url=direct)).text == "direct"

        monkeypatch.setattr(sites, "resolve", no_such_name)
        assert (await host.call("web_fetch", url="http://docs.example.test/a")).text == "by proxy"
        assert "no such name" in (await host.call("web_fetch", url="http://inside.test/")).text
        assert len(proxy.requests) == 1
    unchecked = await check_site("http://docs.example.test/")
    assert unmet([unchecked.need()], {"site:docs.example.test"}, "auto")

    monkeypatch.setenv("http_proxy", "gopher://me:hunter2@127.0.0.1")
    failed = await host.call("web_fetch", url="http://docs.example.test/a")
    assert "proxy setting" in failed.text and "hunter2" not in failed.text


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
async def test_a_certificate_is_checked_against_the_name(host, tmp_path, monkeypatch, resolve_to):
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 2 "
        "-subj /CN=app.test -addext subjectAltName=DNS:app.test"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    resolve_to("127.0.0.1")
    with Website(tls) as site:
        site.add("/", "secure", "text/plain")
        assert (await host.call("web_fetch", url=f"https://app.test:{site.port}/")).is_error
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert (await host.call("web_fetch", url=f"https://app.test:{site.port}/")).text == "secure"
        wrong = await host.call("web_fetch", url=f"https://other.test:{site.port}/")
        assert "certificate" in wrong.text


async def test_nothing_is_fetched_without_approval(host, site):
    host.answer = lambda action: Answer("deny")
    assert (await host.call("web_fetch", url=site.add("/", "x"))).is_error
    assert site.requests == []


async def test_a_redirect_to_another_site_is_left_to_the_model(host, site):
    with Website() as other:
        output = await host.call("web_fetch", url=site.redirect("/", other.add("/there", "x")))
        assert f"fetch {other.url}/there" in output.text
        assert other.requests == []


async def test_html_becomes_markdown_also_in_plan_mode(host, site):
    host.current_mode = "plan"
    page = """<title>Guide</title><script>track()</script><nav><a href=/>Menu</a></nav>
        <h1>Use</h1><p>See <a href="../api#x">snake_case</a>.<img src="data:image/png,AAAA">
        <pre>def f():\n    return 1</pre><footer>Legal</footer>"""
    text = (await host.call("web_fetch", url=site.add("/docs/guide/", page))).text
    assert text.startswith("Title: Guide\n\n# Use")
    assert f"[snake_case]({site.url}/docs/api#x)" in text
    assert "def f():\n    return 1" in text
    assert not [noise for noise in ("track", "Menu", "Legal", "AAAA") if noise in text]


@pytest.mark.parametrize(
    ("body", "kind", "expected"),
    [
        ("Привет".encode("koi8-r"), "text/plain; charset=KOI8-R", "Привет"),
        ('<meta charset="euc-jp">日本語'.encode("euc-jp"), "text/html", "日本語"),
        ("“é”".encode("cp1252"), "text/plain; charset=ISO-8859-1", "“é”"),
        ("é".encode("utf-16"), "text/plain; charset=utf-8", "é"),
        ("é".encode(), "text/plain; charset=nonsense", "é"),
        (b'{"a": "<b>x</b>"}', "application/json", '{"a": "<b>x</b>"}'),
        (b"<div>" * 3000 + b"deep", "text/html", "deep"),
    ],
    ids=["header", "meta", "latin-1", "bom", "unknown", "json", "nested"],
)
async def test_text_arrives_intact(host, site, body, kind, expected):
    assert (await host.call("web_fetch", url=site.add("/", body, kind))).text == expected


async def test_an_image_arrives_as_an_image(host, site):
    Image.new("RGB", (4, 4)).save(buffer := io.BytesIO(), "PNG")
    output = await host.call("web_fetch", url=site.add("/", buffer.getvalue(), "image/png"))
    assert [each.media_type for each in output.images] == ["image/png"]


async def test_a_long_page_is_kept_on_disk(host, site):
    body = "".join(f"line {number}\n" for number in range(20_000))
    output = await host.call("web_fetch", url=site.add("/", body, "text/plain"))
    (saved,) = host.output_dir.iterdir()
    assert str(saved) in output.text
    assert saved.read_text() == body


async def test_failures_are_clear_results(host, site):
    bomb = gzip.compress(b"a" * (download.LARGEST_BODY + 1))
    cases = {
        site.add("/bomb", bomb, content_encoding="gzip"): "over the limit",
        site.add("/broken", "plain", content_encoding="gzip"): "failed",
        site.add("/pdf", "%PDF-1.7", "application/pdf"): "neither text nor an image",
        site.add("/zip", b"PK\3\4\0\0\0\0", "application/zip"): "neither text nor an image",
        site.add("/gone", "It moved.", status=404): "[HTTP 404]\nIt moved.",
        site.redirect("/loop", "/loop"): "10 redirects",
        site.redirect("/file", "file:///a.txt"): "not followed",
    }
    for url, expected in cases.items():
        output = await host.call("web_fetch", url=url)
        assert output.is_error
        assert expected in output.text


async def test_a_stalled_page_times_out(host, site, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 0.2)
    assert "within 0.2 s" in (await host.call("web_fetch", url=site.add("/", None))).text


@pytest.mark.parametrize("path", ["/find", "/find/", "/find/search"])
async def test_search_lists_results(host, site, path):
    found = {
        "results": [{"url": f"https://a.test/{n}", "title": f"T{n}"} for n in range(30)],
        "answers": ["old", {"answer": "new"}],
        "unresponsive_engines": [["brave", "timeout"]],
    }
    found["results"][0]["content"] = "two\n lines"
    site.add("/find/search", json.dumps(found), "application/json")
    host.settings = Settings(searxng_url=site.url + path)
    text = (await host.call("web_search", query="c++ &format=é")).text
    assert text.startswith("Answer: old\n\nAnswer: new\n\nT0\nhttps://a.test/0\ntwo lines\n\nT1")
    assert text.count("https://") == 10
    query = parse_qs(urlsplit(site.requests[0][0]).query)
    assert query == {"q": ["c++ &format=é"], "format": ["json"]}


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (403, "Forbidden", "search.formats"),
        (429, "", "limiter"),
        (200, "<html>", "thermos.web.searxngUrl"),
        (200, "[]", "thermos.web.searxngUrl"),
        (200, '{"results": []}', "No results."),
        (200, '{"results": [], "unresponsive_engines": [["brave", "CAPTCHA"]]}', "brave: CAPTCHA"),
    ],
)
async def test_search_explains_what_went_wrong(host, site, status, body, expected):
    site.add("/search", body, status=status)
    assert expected in (await host.call("web_search", query="x")).text


async def test_search_without_a_server_names_the_setting(host):
    host.settings = Settings()
    output = await host.call("web_search", query="x")
    assert output.is_error
    assert "thermos.web.searxngUrl" in output.text
