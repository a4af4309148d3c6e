from twilio.request_validator import RequestValidator


class Signatures:
    """Checks `X-Twilio-Signature` against the public URL, which a proxy hides from the request."""

    def __init__(self, auth_token: str) -> None:
        self._validator = RequestValidator(auth_token) if auth_token else None

    def covers_webhook(self, signature: str | None, url: str, form: object) -> bool:
        """`form` is a multi-dict of the POST's fields, blank ones included."""
        if self._validator is None or not signature:
            return False
        try:
            return bool(self._validator.validate(url, form, signature))
        except (ValueError, TypeError):  # a bad port in the URL, or a `bodySHA256` in the query
            return False

    def covers_handshake(self, signature: str | None, url: str) -> bool:
        url = url.rstrip("/")
        return any(self.covers_webhook(signature, each, {}) for each in (url, f"{url}/"))
