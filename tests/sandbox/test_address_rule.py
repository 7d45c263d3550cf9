"""The rule as a pure function. Nothing here is looked up or connected to."""

import pytest

from whyflow.addresses import is_granted, is_public, parse_pattern

NOT_PUBLIC = """
    127.0.0.1 127.8.9.10 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1
    169.254.169.254 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff0e::1 ::7f00:1 2001::1
    ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::1
"""
PUBLIC = "1.2.3.4 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.2.3.4 64:ff9b::102:304 2002:102:304::1"


def test_only_addresses_of_the_internet_are_public():
    assert [each for each in NOT_PUBLIC.split() if is_public(each)] == []
    assert [each for each in PUBLIC.split() if not is_public(each)] == []


@pytest.mark.parametrize(
    ("pattern", "covered", "other"),
    [
        ("db.internal", "DB.internal. 10.0.0.1 1", "db.internal.example 10.0.0.1 1"),
        ("db.internal:5432", "db.internal 10.0.0.1 5432", "db.internal 10.0.0.1 22"),
        ("*.corp.example", "a.b.corp.example 10.0.0.1 80", "notcorp.example 10.0.0.1 80"),
        ("10.0.0.0/8", "any.example 10.9.9.9 80", "10.0.0.1.example 127.0.0.1 80"),
        ("10.0.0.0/8:443", "a ::ffff:10.0.0.1 443", "a 10.0.0.1 80"),
        ("127.0.0.1:8080", "localhost 127.0.0.1 8080", "localhost 127.0.0.2 8080"),
        ("::1", "a ::1 80", "a 127.0.0.1 80"),
        ("[fd00::/8]:80", "a fd00::5 80", "a fd00::5 81"),
        ("*:80", "a 127.0.0.1 80", "a 127.0.0.1 81"),
    ],
)
def test_a_grant_covers_what_it_names_and_no_more(pattern, covered, other):
    def granted(text):
        name, address, port = text.split()
        return is_granted([pattern], name, address, int(port))

    assert (granted(covered), granted(other)) == (True, False)


@pytest.mark.parametrize(
    "text", ["", "10.*", "*corp", "http://a", "a:0", "a:99999", "10.0.0.1/8", "a b", "1"]
)
def test_a_pattern_that_could_mislead_is_refused(text):
    with pytest.raises(ValueError):
        parse_pattern(text)
