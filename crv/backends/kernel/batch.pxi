# Checks the events that a scanner has cut from a block of bytes.
#
# With many live objects an event spends most of its time waiting for memory. So each level of
# each look-up is first prefetched for a batch of events together.

cdef enum:
    BATCH = 64
    MOST_VALUES = 64
    MOST_HINTS = 4
    NO_HANDLER = -1
    MOST_HINTED = 32
    MOST_CACHED_KEYS = 2048  # A table with fewer keys is taken to be in the cache.

cdef struct Argument:
    int32_t cell, slot, reading
    uint32_t length
    const char *text  # The value of every event of the route, if the cell is negative.

cdef struct Hint:  # The handler will look up some of its arguments in the collection in a slot.
    int32_t slot, count
    int32_t arguments[3]

cdef struct Route:
    int32_t address  # What the consumer does with the events. NO_HANDLER if it only counts them.
    int32_t count, hint_count
    Argument *arguments
    void *on_first  # The function to call before a merge takes its first event, or NULL.
    Hint hints[MOST_HINTS]

cdef struct Value:
    const char *text
    size_t length
    Word word  # ALL_BITS if it takes an object

cdef struct ScannedEvent:
    Route *route
    Value *values
    const char *end
    int64_t line

cdef struct Probe:
    Object *collection
    uint64_t hashed


cdef class Consumer:
    """The base of what takes a scanner's events."""

    cdef int64_t events  # Counted so far.

    cdef list prepare(self, Route *route, target):
        """Point a route at a target. Return a position, a slot and a reading for each value that
        its events need, or None if the route cannot be taken.
        """
        return None

    cdef int consume(self, ScannedEvent *batch, int size) except -1 nogil:
        """Take a batch. Return the position of the event after which no more are wanted, or `size`."""
        return size


@cython.final
cdef class BatchChecker(Consumer):
    """Feeds batches of scanned events to a machine, without holding the GIL. Targets are handlers."""

    cdef Machine machine
    cdef int32_t hinted[MOST_HINTED]  # The slots that any route's hints name.
    cdef int hinted_count

    def __cinit__(self, Machine machine not None):
        self.machine = machine

    cdef list prepare(self, Route *route, target):
        route.address, parameters, hints = (NO_HANDLER, [], []) if target is None else self.machine.handlers[target]
        for slot, arguments in [hint for hint in hints if len(hint[1]) <= 3][:MOST_HINTS]:
            route.hints[route.hint_count].slot = slot
            route.hints[route.hint_count].count = len(arguments)
            route.hints[route.hint_count].arguments = [*arguments, 0, 0][:3]
            route.hint_count += 1
            known = [self.hinted[number] for number in range(self.hinted_count)]
            if slot not in known and len(known) < MOST_HINTED:
                self.hinted[self.hinted_count] = slot
                self.hinted_count += 1
        return list(parameters) if len(parameters) <= MOST_VALUES else None

    cdef int consume(self, ScannedEvent *batch, int size) except -1 nogil:
        self.prefetch(batch, size)
        self.machine.events = self.events
        try:
            return self.machine.feed_batch(batch, size)
        finally:
            self.events = self.machine.events

    cdef inline void prefetch(self, ScannedEvent *batch, int size) noexcept nogil:
        cdef Probe probes[BATCH * MOST_HINTS]
        cdef Word key[3]
        cdef ScannedEvent *event
        cdef Hint *hint
        cdef Word collection
        cdef int number, which, part, count = 0
        if self.machine.heap.interned_alive > MOST_CACHED_KEYS:
            self.find_texts(batch, size)
        for number in range(self.hinted_count):
            count += is_large(self.machine.slots[self.hinted[number]])
        if not count:
            return
        count = 0
        for number in range(size):
            event = batch + number
            for which in range(event.route.hint_count):
                hint = event.route.hints + which
                collection = self.machine.slots[hint.slot]
                if is_large(collection):
                    for part in range(hint.count):
                        key[part] = event.values[hint.arguments[part]].word
                    probes[count] = Probe(as_object(collection), hash_words(key, hint.count))
                    count += 1
        prefetch_lookups(probes, count)

    cdef void find_texts(self, ScannedEvent *batch, int size) noexcept nogil:
        """Give the long texts that are already interned their words."""
        cdef Heap *heap = &self.machine.heap
        cdef Value *texts[BATCH * MOST_VALUES]
        cdef uint64_t hashes[BATCH * MOST_VALUES]
        cdef Object *items[BATCH * MOST_VALUES]
        cdef ScannedEvent *event
        cdef size_t at, mask = heap.interned_room - 1
        cdef int number, position, count = 0
        for number in range(size):
            event = batch + number
            for position in range(event.route.count):
                if (event.values[position].word == ALL_BITS
                        and event.route.arguments[position].reading == AS_TEXT):
                    texts[count] = event.values + position
                    hashes[count] = hash_bytes(texts[count].text, texts[count].length)
                    prefetch(heap.interned + (hashes[count] & mask))
                    count += 1
        for number in range(count):
            at = hashes[number] & mask
            while heap.interned[at].item != NULL and heap.interned[at].hash != hashes[number]:
                at = (at + 1) & mask
            items[number] = heap.interned[at].item
            prefetch(items[number])
        for number in range(count):
            if items[number] != NULL and has_text(items[number], texts[number]):
                texts[number].word = from_object(items[number])


cdef inline bint is_large(Word collection) noexcept nogil:
    return is_object(collection) and as_object(collection).size > MOST_CACHED_KEYS


cdef inline bint has_text(Object *item, Value *value) noexcept nogil:
    return (item.kind == LONG_TEXT and item.size == value.length
            and same_bytes(bytes_of(item), value.text, value.length))


cdef inline Word read_text(Heap *heap, Value *value, Word previous) except ALL_BITS nogil:
    """Return a value's text as a word. If it repeats `previous`, as times do, it is not hashed."""
    if heap.interned_alive <= MOST_CACHED_KEYS and is_object(previous) and has_text(as_object(previous), value):
        return previous
    return padded_text(heap, value.text, value.length)


cdef Word read_value(Heap *heap, Value *value, Argument *argument, Word previous) except ALL_BITS nogil:
    cdef Wide number
    if argument.reading == AS_TEXT:
        return read_text(heap, value, previous)
    if parse_wide(value.text, value.length, &number):
        return narrow(heap, number, NULL)
    return number_if_any(heap, read_text(heap, value, previous))


cdef inline void prefetch_lookups(Probe *probes, int count) noexcept nogil:
    """Prefetch what each look-up will touch: its hash cell, then its run or entry, then the value."""
    cdef Entry *entries[BATCH * MOST_HINTS]
    cdef Index *index
    cdef Table *table
    cdef Bucket *bucket
    cdef unsigned places
    cdef uint64_t hashed
    cdef size_t at
    cdef int i, found = 0
    for i in range(count):
        index, table = <Index *> probes[i].collection, <Table *> probes[i].collection
        if probes[i].collection.kind == INDEX:
            prefetch(index.cells + (probes[i].hashed & index.mask))
        else:
            prefetch(bucket_of(table, probes[i].hashed))
    for i in range(count):
        index, table = <Index *> probes[i].collection, <Table *> probes[i].collection
        hashed = probes[i].hashed
        if probes[i].collection.kind == INDEX:
            # Two probes without a branch find most runs, and a loop's end would be mispredicted.
            at = hashed & index.mask
            at = (at + (index.cells[at] ^ hashed > ADDRESS_BITS)) & index.mask
            at = (at + (index.cells[at] ^ hashed > ADDRESS_BITS)) & index.mask
            prefetch(<char *> <uintptr_t> (index.cells[at] & ADDRESS_BITS))
            prefetch(<char *> <uintptr_t> ((index.cells[at] & ADDRESS_BITS) + max(8 * index.first + 16, 56)))
        else:
            # Whether a key is there cannot be predicted, so the last place stands in for a missing one.
            bucket = bucket_of(table, hashed)
            places = places_with(bucket, tag_of(hashed))
            entries[found] = table.entries + bucket.entries[lowest_bit(places | 1 << BUCKET_PLACES - 1)]
            prefetch(entries[found])
            found += places != 0
    count = 0
    for i in range(found):
        if is_object(entries[i].value):
            prefetch_run(entries[i].value)
            entries[count] = entries[i]
            count += 1
    for i in range(count):
        if is_kind(entries[i].value, LIST):
            prefetch_run((<List *> as_object(entries[i].value)).first)
        elif is_kind(entries[i].value, RECORD):
            for at in range(min(as_object(entries[i].value).size, 3)):
                prefetch(as_object(fields_of(as_object(entries[i].value))[at]))
