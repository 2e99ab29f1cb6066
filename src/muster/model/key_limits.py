"""The limits of a key, apart from the records so that the command starts without msgspec."""

MAX_KEY_BYTES = 4096
MAX_VALUE_BYTES = 512 * 1024
MAX_UNSIGNED = 2**64 - 1  # For flags and indexes.
