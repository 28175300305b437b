"""Requests to other hosts: with no stored credentials, and with the user's own certificates."""

import os

import requests

CERTIFICATE_FIX = (
    "Set SSL_CERT_FILE to a file with the certificates of the authorities that you trust."
)


class Session(requests.Session):
    """It follows the environment's proxies. It never reads ~/.netrc, after a redirect either."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = lambda request: request
        self.verify = os.environ.get("SSL_CERT_FILE") or True

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: object) -> None:
        prepared_request.headers.pop("Authorization", None)


def is_about_certificates(error: Exception) -> bool:
    """Whether TLS trust failed. With no CA store at all, requests raises a bare OSError."""
    return isinstance(error, requests.exceptions.SSLError) or type(error) is OSError
