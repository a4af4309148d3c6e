"""Twilio: wire messages, TwiML, signatures, REST and a test phone."""
