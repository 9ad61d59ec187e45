"""The stated limits on input. Anything past one is refused before it costs time or memory."""

MESSAGE_BYTES = 32 * 2**20
PIXELS = 120_000_000
SIDE = 65_535
JSON_VALUES = 100_000
NAME_LENGTH = 200
DESCRIPTION_LENGTH = 1_000
CLASSES = 5_000
SHOTS = 200_000
CAMERAS = 20_000
REGIONS = 256
