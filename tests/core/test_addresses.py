"""The guards on addresses, as pure functions: nothing here opens a socket."""

from ipaddress import ip_address

import pytest

from pagemill_core.addresses import AllowList
from pagemill_core.errors import UrlNotAllowed
from pagemill_core.storage.s3_urls import S3Url

PRIVATE_HOSTS = [
    *("127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "0.0.0.0", "0"),
    *("localhost", "LOCALHOST.", "app.localhost"),
    *("10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.0.1", "224.0.0.1"),
    *("[::1]", "[::]", "[fe80::1]", "[fd00::1]", "[fec0::1]", "[ff02::1]"),
    *("[::ffff:10.0.0.1]", "[::10.0.0.1]", "[64:ff9b::10.0.0.1]", "[2002:0a00:0001::]"),
    "public.example@10.0.0.1",
]


@pytest.mark.parametrize("host", PRIVATE_HOSTS)
def test_a_private_address_is_refused_however_it_is_spelled(host):
    with pytest.raises(UrlNotAllowed, match="OUTBOUND_ALLOW"):
        AllowList("").check(f"http://{host}/")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "example.com",
        "file:///etc/hosts",
        "ftp://example.com/",
        "http://",
        "http://a b/",
        "http://[x]/",
        "http://a:99999/",
    ],
)
def test_anything_but_a_web_url_is_refused(url):
    with pytest.raises(UrlNotAllowed):
        AllowList("").check(url)


def test_a_url_is_taken_apart_once_and_its_path_cannot_carry_a_header():
    target = AllowList("").check("https://me:p%40ss@Bücher.example/a b\r\nX: 1?q=é#part")

    assert (target.host, target.port) == ("xn--bcher-kva.example", 443)
    assert (target.path_and_query, target.credentials) == (
        "/a%20b%0D%0AX:%201?q=%C3%A9",
        "me:p%40ss",
    )


@pytest.mark.parametrize(
    ("host", "address", "is_permitted"),
    [
        ("any.example", "8.8.8.8", True),
        ("any.example", "2600::1", True),
        ("any.example", "10.0.0.1", False),
        ("any.example", "10.1.0.1", True),
        ("any.example", "::ffff:10.1.0.1", True),
        ("files.internal", "192.168.0.9", True),
        ("my.files.internal", "192.168.0.9", False),
    ],
)
def test_the_operator_opens_only_the_hosts_and_networks_listed(host, address, is_permitted):
    allowed = AllowList("10.1.0.0/16, Files.internal")

    assert allowed.permits(host, ip_address(address)) is is_permitted


@pytest.mark.parametrize(
    "key", ["a/../b", "../b", "a/./b", "a//b", "/a", "a\\..\\b", "a\nb", "x" * 1025]
)
def test_an_s3_key_that_could_leave_its_prefix_is_refused(key):
    with pytest.raises(UrlNotAllowed):
        S3Url.parse(f"s3://bucket/{key}")


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("a/b.tif", "out/a/b.tif"),
        ("../../b", "out/b"),
        ("C:\\x\\..\\é", "out/C:/x/é"),
        ("..", "out/_"),
    ],
)
def test_any_file_name_stays_below_the_output_prefix(name, key):
    assert S3Url.parse("s3://bucket/out").output_stem(name).key == key
