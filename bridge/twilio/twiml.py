"""What the bridge tells Twilio to do. The SDK does the escaping."""

from twilio.twiml.voice_response import VoiceResponse

APOLOGY = "Sorry, we are having technical trouble. Please call again later."
NOBODY = "Sorry, nobody can take your call right now. Please call again later."


def connect(stream_url: str, action_url: str, ticket: str, *, wait_s: int = 0) -> str:
    """Only the ticket travels: a stream's URL takes no query, and a parameter little text."""
    response = VoiceResponse()
    if wait_s:
        response.pause(length=wait_s)
    response.connect(action=action_url).stream(url=stream_url).parameter(
        name="ticket", value=ticket
    )
    return str(response)


def hang_up() -> str:
    response = VoiceResponse()
    response.hangup()
    return str(response)


def dial(number: str, action_url: str) -> str:
    response = VoiceResponse()
    response.dial(number, action=action_url)
    return str(response)


def apologize(words: str = APOLOGY) -> str:
    """In Twilio's own voice, which works when none of ours does."""
    response = VoiceResponse()
    response.say(words)
    response.hangup()
    return str(response)


def ask_again(url: str, *, wait_s: int) -> str:
    response = VoiceResponse()
    if wait_s:
        response.pause(length=wait_s)
    response.redirect(url)
    return str(response)
