import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import StepError
from operations.http.request_line import as_sent, proxy_parts

HOSTS = ["example.com", "EXAMPLE.com:80", "bücher.example:8080", "faß.de", "127.0.0.1:443", "[::1]:81", "a_b.test"]
PIECES = st.sampled_from([*"/?#%. '\"<>`{}|^[]\\é€+&=:@~", "..", "%2e", "%41", "a"])


@pytest.mark.slow
@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.sampled_from(["http", "https"]), st.sampled_from(HOSTS), st.lists(PIECES, max_size=8))
def test_an_address_is_sent_as_httpx_sends_it(scheme, host, pieces):
    url = f"{scheme}://{host}/{''.join(pieces)}"
    _, sent = as_sent(url)
    theirs = httpx.URL(url)
    port = theirs.port or (443 if scheme == "https" else 80)
    assert sent == (scheme, theirs.raw_host, port, theirs.raw_path, theirs.netloc)


@pytest.mark.parametrize(
    "url", ["http://a..b/", "http://999.1.1.1/", "http://a/b\nc", pytest.param("http://a/" + "x" * 70_000, id="long")]
)
def test_a_malformed_address_is_refused(url):
    with pytest.raises(StepError, match="the address is not valid"):
        as_sent(url)


@pytest.mark.parametrize("host", ["a[::1]", "[::1]a", "[::1]a:81", "[v1.a]"])
def test_brackets_hold_a_whole_ipv6_host(host):
    with pytest.raises(StepError, match="valid"):
        as_sent(f"http://{host}/")


def test_a_proxy_has_its_user_and_password_decoded():
    url, auth = proxy_parts("http://me:p%40ss@proxy.test:3128")
    assert (url[:3], auth) == (("http", b"proxy.test", 3128), (b"me", b"p@ss"))
