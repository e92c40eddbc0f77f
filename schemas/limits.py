"""Fixed limits of the wire format. Limits that an operator can change are in the policy."""

MAX_EVENT_BYTES = 64 * 1024
MAX_NESTING = 32
MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 8192
MAX_LIST_LENGTH = 2048
MAX_STAKE = 1e9
MAX_REJECTED_PAYLOAD_BYTES = 2048
MAX_LEDGER_RECORD_BYTES = 512 * 1024
