"""Four properties of Java's library, each of another pattern."""

from crv.monitors import after, at_end, before, violation


class RadixInRange:
    """Integer.toString silently uses base 10 for a radix outside 2 to 36."""

    @before("java.lang.Integer.toString")
    def converting(self, call):
        if len(call.args) == 2 and not 2 <= call.args[1] <= 36:
            violation(f"there is no base {call.args[1]}")


class NextNeedsHasNext:
    """An iterator may have no further element."""

    @before("java.util.Iterator.next")
    def stepping(self, call):
        if call.receiver.history().filter("hasNext", "next")[-1:] != ["hasNext"]:
            violation("next() is called without hasNext()")


class NoChangeWhileIterating:
    """A change to a collection invalidates the iterators that it has made."""

    def __init__(self):
        self.made = {}

    @after("java.util.Collection.iterator")
    def iterating(self, call):
        self.made[call.result] = (call.receiver, self.changes(call.receiver))

    @before("java.util.Iterator.hasNext", "java.util.Iterator.next")
    def using(self, call):
        collection, changes = self.made.get(call.receiver, (None, 0))
        if collection and self.changes(collection) > changes:
            violation(f"{collection} has changed since it made this iterator")

    def changes(self, collection):
        return len(collection.history().filter("add", "addAll", "remove", "clear"))


class WriterClosed:
    """What is written to a FileWriter may be lost unless it is closed."""

    def __init__(self):
        self.open = {}

    @after("java.io.FileWriter")
    def opened(self, call):
        if not call.exception:
            self.open[call.result] = call

    @before("java.io.Closeable.close")
    def closing(self, call):
        self.open.pop(call.receiver, None)

    @at_end
    def end(self):
        for call in self.open.values():
            violation("this writer is never closed", at=call)
