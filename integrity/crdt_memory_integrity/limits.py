"""Sizes that every replica enforces alike. Changing one changes the format."""

OP_BYTES_MAX = 256 * 1024
OP_DEPTH_MAX = 32
PREMISES_MAX = 64
SHOWN_MAX = 64
TARGETS_MAX = 4096
NAME_BYTES_MAX = 1024
ENTRY_BYTES_MAX = 512 * 1024
ENTRY_OPS_MAX = 1000

# Times are microseconds since 1970, UTC, within the years 1 to 9999.
TIME_MIN = -62_135_596_800_000_000
TIME_MAX = 253_402_300_799_999_999
