"""What keeps one filter from stalling the agent."""

MAX_CHARACTERS = 8192
MAX_NESTING = 32
MAX_COMPARISONS = 128
MAX_PATTERNS = 8
MAX_PATTERN_CHARACTERS = 1024
MAX_PATTERN_MEMORY_BYTES = 256 * 1024
MAX_STEPS_PER_ROW = 10_000  # A step is one item of a list or a map, or one comparison of it.
CACHED_FILTERS = 128
