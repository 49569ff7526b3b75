"""What no trace may exceed, in any format."""

LONGEST_EVENT = 16 << 20
TOO_LONG = "an event may be at most 16 MB long"
DEEPEST = 64
TOO_DEEP = "this is nested more than 64 deep"
MOST_FIELDS = 1 << 16
TOO_WIDE = "an event may have at most 65,536 values"
