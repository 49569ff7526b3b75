"""The markers and fields of a recording, whatever the language of the recorded program."""

VERSION = 1

# The first and the last row of each process. The message of the first is the format's version.
BEGIN, END = "@begin", "@end"
INCOMPLETE = "@incomplete"  # In place of the last, with the reason.
UNSEEN = "@unseen"  # Some of the program could not be watched.
# These follow a property's name and a dot.
START = "@start"  # The property is recorded from here. The message is a digest of its events.
THREW = "@threw"  # The property's own code failed, so an event is missing.

PLACE, TEST, THREAD, MESSAGE = "@place", "@test", "@thread", "@message"
