"""What the bridge refuses. Each value is a row of the table in docs/limits.md."""

KB = 1024
MB = 1024 * KB

HEAD_BYTES = 32 * KB
IDLE_S = 75  # longer than load balancers keep a connection
BODY_BYTES = 8 * MB  # Vapi's bodies carry the whole conversation
JSON_BYTES = 1 * MB  # any other JSON body
FORM_BYTES = 64 * KB
FORM_FIELDS = 200  # checking a signature takes time by the square of their number
BODY_S = 10
TEXT_CHARS = 50_000
PAUSE_S = 10
NESTING = 32

FLOW_BYTES = 1 * MB
FLOW_TIMEOUT_S = 300
YAML_NODES = 200_000  # after aliases are expanded
PROMPT_LIST_BYTES = 16 * MB
RECORDING_BYTES = 50 * MB
RECORDING_S = 600
WHOLE_AUDIO_BYTES = 64 * MB  # before compression, in one answer of /v1/tts or one prompt
ALL_WHOLE_AUDIO_BYTES = 256 * MB
BACKEND_REPLY_BYTES = 1 * MB
ENGINE_FRAME_BYTES = 8 * MB
SENTENCE_S = 120

PHONE_MESSAGE_BYTES = 16 * KB
APP_MESSAGE_BYTES = 256 * KB
MESSAGES_PER_S = 500
MESSAGE_BURST = 5_000
START_S = 5
SILENT_PHONE_S = 20
SILENT_APP_S = 60
UNATTENDED_S = 600  # music, or noise on the line, can go on for ever
SLOW_CLIENT_S = 60
WAITING_SOCKETS = 1_000

QUEUED_CHARS = 100_000
QUEUED_UTTERANCES = 500
UNREAD_MESSAGES = 1_000  # for each subscriber to a channel of the store
CALL_S = 4 * 3600
RESCUES = 3
