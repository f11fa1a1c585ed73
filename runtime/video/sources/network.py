"""What FFmpeg needs to open a URL, and what its errors mean."""

import errno
import os

from ...errors import E2vtsError

_TLS_SCHEMES = ("https", "rtsps", "rtmps", "tls")
_DEBIAN_CA_FILE = "/etc/ssl/certs/ca-certificates.crt"


def get_network_options(url: str) -> dict[str, str]:
    """Return the FFmpeg options that `url` needs.

    Raises:
        E2vtsError: The protocol is SRT, or `SSL_CERT_FILE` names no file.
    """
    scheme = _get_scheme(url)
    if scheme == "srt":
        raise E2vtsError(
            "srt:// is not supported; pipe a receiver into `-`, as in: "
            "srt-live-transmit URL file://con | run spot -"
        )
    if scheme not in (*_TLS_SCHEMES, "http"):  # An HTTP server can redirect to HTTPS.
        return {}
    import ssl

    ca_file = os.environ.get("SSL_CERT_FILE")
    if ca_file and not os.path.isfile(ca_file):
        raise E2vtsError(f"SSL_CERT_FILE={ca_file}: no such file")
    # The GnuTLS in PyAV's wheels looks only at Red Hat's path by itself.
    return {"ca_file": ca_file or ssl.get_default_verify_paths().cafile or _DEBIAN_CA_FILE}


def describe_open_error(location: str, error: Exception) -> str:
    """Return the cause of an error from FFmpeg or the system, without the file name that it carries."""
    cause = getattr(error, "strerror", None) or "no answer"
    # FFmpeg reports every failed TLS handshake as an I/O error.
    if _get_scheme(location) in _TLS_SCHEMES and getattr(error, "errno", None) == errno.EIO:
        return (
            f"{cause}; the server's certificate may be untrusted or for another host name: "
            "to trust a self-signed one, set SSL_CERT_FILE to its PEM file"
        )
    return str(cause)


def _get_scheme(location: str) -> str:
    return location.partition("://")[0].lower()
