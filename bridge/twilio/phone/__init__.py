"""A test phone that dials a bridge as Twilio does. It shares no wire code with what it tests."""

from bridge.twilio.phone.dialer import Dialled, Phone
from bridge.twilio.phone.ear import Recording

__all__ = ["Dialled", "Phone", "Recording"]
