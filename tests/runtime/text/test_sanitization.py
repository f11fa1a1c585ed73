import pytest

from e2vts.runtime.text.sanitization import escape_control_characters, redact_credentials, redact_url

REDACTED_URLS = {
    "rtsp://admin:s3cret@camera/live": "rtsp://camera/live",
    "rtsp://admin:s3cret@x@camera:554/live": "rtsp://camera:554/live",
    "rtsp://admin:a/s3cret@camera/live": "rtsp://camera/live",
    "rtsp://admin:123/s3cret@camera/live": "rtsp://camera/live",
    "rtsp://admin:p@ss/s3cret@camera/live": "rtsp://camera/live",
    "rtsp://admin:a?b=s3cret@camera/live?key=s3cret": "rtsp://camera/live",
    "rtsp://admin:#s3cret@10.0.0.2": "rtsp://10.0.0.2",
    "rtsp://admin:my s3cret@camera/live": "rtsp://camera/live",
    "rtsp://admin:it's3cret@[::1]:554/live": "rtsp://[::1]:554/live",
    "rtsp://camera/live?loginuse=admin&loginpas=s3cret": "rtsp://camera/live",
    "rtsp://camera:554/live?password=a@s3cret": "rtsp://camera:554/live",
    "http://camera/live?password=my s3cret": "http://camera/live",
    "https://example.com/a.mp4?X-Amz-Signature=s3cret": "https://example.com/a.mp4",
    "https://example.com/a.mp4?s3cret#t=s3cret": "https://example.com/a.mp4",
    "rtsp://camera/user=admin_password=s3cret_channel=1": "rtsp://camera",
    "rtmp://example.com/live/s3cret": "rtmp://example.com/live/",
    "rtmps://example.com:443/s3cret": "rtmps://example.com:443/",
    "mqtt://robot:s3cret@broker/words": "mqtt://broker/words",
    "https://a:s3cret@cdn.example.com/door@2x.mp4": "https://cdn.example.com/door@2x.mp4",
}
UNCHANGED_LOCATIONS = [
    "https://cdn.example.com/clips/door@2x.mp4",
    "http://nas:8080/clips/door@2x.mp4",
    "http://127.0.0.1:8080/@team/date=2026/door.mp4",
    "udp://239.0.0.1:1234",
    "/dev/video0?size=640x480",
    "clips/door@2x.mp4",
]


@pytest.mark.parametrize(("url", "expected"), REDACTED_URLS.items())
def test_credentials_are_removed_from_urls_and_messages(url, expected):
    assert redact_url(url) == redact_url(expected) == expected
    assert redact_credentials(f"error: {url}: no answer") == f"error: {expected}: no answer"


@pytest.mark.parametrize("location", UNCHANGED_LOCATIONS)
def test_locations_without_credentials_are_unchanged(location):
    assert redact_url(location) == location
    assert redact_credentials(f"stopped in {location} after 3 s") == f"stopped in {location} after 3 s"


def test_every_url_of_a_message_is_redacted():
    message = "spot rtsp://a:s3cret@camera/live -o mqtt://b:s3cret@broker/words"
    assert redact_credentials(message) == "spot rtsp://camera/live -o mqtt://broker/words"


def test_control_characters_are_escaped():
    assert escape_control_characters("é\x1b[2J\n") == "é\\x1b[2J\\n"
