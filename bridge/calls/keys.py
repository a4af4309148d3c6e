import hmac


def derived_key(admin_token: str, purpose: str) -> str:
    """A secret that is good for one purpose, and tells nothing of the token behind it."""
    return hmac.digest(admin_token.encode(), purpose.encode(), "sha256").hex()
