"""Bounds on what a file may cost."""

MAX_SOURCE_CHARACTERS = 4 * 1024 * 1024
MAX_TOKENS = 500_000
# Blocks, brackets and operators count together, so that Python's stack holds the deepest file.
MAX_NESTING = 50
MAX_EVALUATION_STEPS = 2_000_000
CHARACTERS_PER_STEP = 8
MAX_STRING_CHARACTERS = 4 * 1024 * 1024
MAX_NUMBER_DIGITS = 1000
