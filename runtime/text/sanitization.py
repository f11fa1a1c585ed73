"""Making text safe to print and to record."""

import re

# A URL in a message can have spaces in its password, so it extends to ": ", the line's end or the next URL.
_URL_IN_TEXT = re.compile(r"[a-z][a-z0-9+.-]{0,15}://.*?(?=: |$|['\"]?\s+['\"]?[a-z]+://)", re.I | re.M)
_HOST_AND_PORT = re.compile(r"(?P<host>\[[^\]]*\]|[^:]*)(?P<port>:\d+)?")
_QUERY_START = re.compile(r"\?[\w-]+=")
_FILE_NAME_WITH_AT_SIGN = re.compile(r"[^@]*/[^/@]*@[^/@:]*\.[a-z]\w{1,4}(?:\s[^@]*)?", re.I)
# Some cameras take their login in the path, as in /user=admin_password=secret_channel=1.
_PATH_CREDENTIALS = re.compile(
    r"[&;/_,][a-z-]*(?:user|login|pas|pwd|token|key|secret|auth|sig|session)[a-z-]*=.*", re.I | re.S
)


def escape_control_characters(text: str) -> str:
    """Replace unprintable characters with backslash escapes, so that a terminal does not interpret them."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )


def redact_url(location: str) -> str:
    """Return `location` without its user information, query, fragment or RTMP stream key.

    A location that is not a URL is returned unchanged.
    """
    scheme, separator, remainder = location.partition("://")
    if not separator:
        return location
    remainder = re.split(r"[?#]", _remove_user_information(remainder), maxsplit=1)[0]
    if scheme.lower().startswith("rtmp"):  # The path is the application, and then the stream key.
        remainder = re.sub(r"(?s)^([^/\s]*/(?:[^/\s]*/)?).*", r"\1", remainder)
    return f"{scheme}://{_PATH_CREDENTIALS.sub('', remainder)}"


def redact_credentials(text: str) -> str:
    """Apply `redact_url` to every URL in a message. Text that directly follows a secret can go with it."""
    return _URL_IN_TEXT.sub(lambda url: redact_url(url[0]), text)


def _remove_user_information(remainder: str) -> str:
    """Remove the user information from the part of a URL after "://", even if it is not percent-encoded.

    `urllib.parse.urlsplit` would end the authority at a "/", "?" or "#" in the password, and expose the rest.
    """
    authority = re.split(r"[/?#]", remainder, maxsplit=1)[0]
    user_information, _, address = authority.rpartition("@")
    path = re.split(r"[?#]", remainder[len(authority) :], maxsplit=1)[0]
    parsed_address = _HOST_AND_PORT.fullmatch(address)
    is_qualified = "." in address or address.startswith(("[", "localhost"))
    could_be_password = bool(user_information or parsed_address is None or parsed_address["port"])
    # An "@" in a file name, such as door@2x.mp4, ends no password.
    is_in_file_name = _FILE_NAME_WITH_AT_SIGN.fullmatch(path) is not None
    if parsed_address is None or (could_be_password and not is_qualified and not is_in_file_name):
        # The password ends at the last "@" before the query, which has the form /path?key=value.
        query = _QUERY_START.search(remainder, remainder.find("@") + 1 if parsed_address is None else 0)
        return remainder[remainder.rfind("@", 0, query.start() if query else None) + 1 :]
    return remainder[len(authority) - len(address) :]
