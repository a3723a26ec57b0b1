"""What a host's name alone says about it."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or (is_ip(host) and ip_address(host).is_loopback)


def is_ip(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
