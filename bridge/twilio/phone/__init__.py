"""A test phone that dials a bridge as Twilio does. It shares no wire code with what it tests."""

from bridge.twilio.phone.ear import Recording
from bridge.twilio.phone.handset import Handset
from bridge.twilio.phone.phone import Dialled, Phone

__all__ = ["Dialled", "Handset", "Phone", "Recording"]
