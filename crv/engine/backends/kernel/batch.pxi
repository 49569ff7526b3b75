# Events that a scanner has cut from a block of bytes, and has not yet checked.
#
# With many live objects an event spends most of its time waiting for memory. So a batch is cut
# first, and then each level of each look-up is prefetched for all its events together.

cdef enum:
    BATCH = 32
    MOST_VALUES = 64
    MOST_HINTS = 4
    MOST_HINTED = 32
    MOST_ROUTES = 4096
    CACHED = 2048  # A table with fewer keys is taken to be in the cache.
    PADDING = 128

cdef struct Argument:
    int32_t cell, slot, reading

cdef struct Hint:  # The handler will look up some of its arguments in the collection in a slot.
    int32_t slot, count
    int32_t arguments[3]

cdef struct Route:
    int32_t address  # -1 for events that are only counted
    int32_t count, hint_count
    Argument *arguments
    Hint hints[MOST_HINTS]

cdef struct Cells:
    const char *starts[MOST_VALUES]
    size_t lengths[MOST_VALUES]

cdef struct Value:
    const char *text
    size_t length
    Word word  # ALL_BITS if it takes an object

cdef struct Pending:
    Route *route
    Value *values
    const char *start
    const char *end
    int64_t line, last_line

cdef struct Probe:
    Object *collection
    uint64_t hashed


cdef class Scanner:
    """It knows no rule of matching, and leaves to the Python reader whatever is odd in any way, or
    unlike the events that it has been taught. So a file is read alike with it and without it.
    """

    cdef public int64_t events  # Counted so far. It is right after a Fault too.
    cdef Machine machine
    cdef Route *routes
    cdef int route_count
    cdef int32_t hinted[MOST_HINTED]  # The slots that any route's hints name.
    cdef int hinted_count
    cdef bytes block
    cdef char *text  # The block again, with room to read past its end.
    cdef const char *at
    cdef const char *end
    cdef int64_t line  # The line in which `at` lies.
    cdef Pending batch[BATCH]
    cdef Value values[BATCH * MOST_VALUES]
    cdef Value *next_value
    cdef int count

    def __cinit__(self, Machine machine not None, *_):
        self.machine = machine
        self.routes = <Route *> resize(&machine.heap, NULL, 0, MOST_ROUTES * sizeof(Route))
        machine.heap.budget += MOST_ROUTES * sizeof(Route)

    def __dealloc__(self):
        for number in range(self.route_count):
            PyMem_Free(self.routes[number].arguments)
        PyMem_Free(self.routes)
        PyMem_Free(self.text)

    def scan(self, bytes block not None, Py_ssize_t offset, int64_t line):
        """Check events from an offset, which lies in `line`, until one is odd or the plan stops.

        Returns the offset and the line that it reached. Then comes the offset at which the last
        event began, if the plan stopped at it, or else -1.
        """
        if block is not self.block:
            self.load(block)
        self.at, self.line, self.count = self.text + offset, line, BATCH
        cdef Pending *last
        while self.count == BATCH:
            self.count, self.next_value = 0, self.values
            self.cut()
            self.prefetch()
            last = self.check()
            if last != NULL:
                return last.end - self.text, last.last_line, last.start - self.text
        self.machine.pause()
        return self.at - self.text, self.line, -1

    cdef int cut(self) except -1:
        """Add events from `at`, until the batch is full or the next is odd."""
        return 0

    cdef int load(self, bytes block) except -1:
        cdef size_t length = len(block)
        self.block = None
        self.text = <char *> resize(&self.machine.heap, self.text, length + PADDING, length + PADDING)
        memcpy(self.text, <const char *> block, length)
        memset(self.text + length, c'\n', PADDING)
        self.block, self.end = block, self.text + length
        return 0

    cdef Route *add_route(self, handler, cells) except? NULL:
        """`cells` has the cell of each of the handler's values; a handler of None only counts."""
        address, parameters, hints = (-1, [], []) if handler is None else self.machine.handlers[handler]
        if self.route_count == MOST_ROUTES or len(parameters) > MOST_VALUES:
            return NULL
        cdef Route *route = self.routes + self.route_count
        route.address, route.count, route.hint_count = address, len(parameters), 0
        route.arguments = <Argument *> resize(&self.machine.heap, NULL, 0, route.count * sizeof(Argument) + 1)
        self.route_count += 1
        for number, (position, slot, reading) in enumerate(parameters):
            route.arguments[number] = Argument(cells[position], slot, reading)
        for slot, arguments in [hint for hint in hints if len(hint[1]) <= 3][:MOST_HINTS]:
            route.hints[route.hint_count].slot = slot
            route.hints[route.hint_count].count = len(arguments)
            route.hints[route.hint_count].arguments = [*arguments, 0, 0][:3]
            route.hint_count += 1
            known = [self.hinted[number] for number in range(self.hinted_count)]
            if slot not in known and len(known) < MOST_HINTED:
                self.hinted[self.hinted_count] = slot
                self.hinted_count += 1
        return route

    @cython.final
    cdef inline void add(self, Route *route, Cells *cells, const char *end, int ahead, int lines) noexcept:
        """The event runs from `at` to `end`, over some lines, and its own line is `ahead`."""
        cdef Value *value = self.next_value
        cdef Argument *argument = route.arguments
        self.batch[self.count] = Pending(route, value, self.at, end, self.line + ahead, self.line + lines)
        for _ in range(route.count):
            value.text, value.length = cells.starts[argument.cell], cells.lengths[argument.cell]
            if argument.reading == AS_TEXT:
                value.word = short_text(value.text, value.length)
            else:
                value.word = parse_padded(value.text, value.length)
                value.word = ALL_BITS if value.word == NONE else value.word
            value += 1
            argument += 1
        self.at, self.next_value = end, value
        self.line += lines
        self.count += 1

    @cython.final
    cdef inline Pending *check(self) except? NULL:
        """Returns the event at which the plan stopped, if it did."""
        cdef Machine machine = self.machine
        cdef uint64_t collections = machine.heap.collections
        cdef Pending *event
        cdef Argument *argument
        cdef Value *value
        cdef Word word
        cdef int number, position
        for number in range(self.count):
            event = self.batch + number
            self.events += 1
            if event.route.address < 0:
                continue
            for position in range(event.route.count):
                argument, value = event.route.arguments + position, event.values + position
                word = value.word
                # A text that `prefetch` found may have been collected since.
                if is_object(word) and (word == ALL_BITS or collections != machine.heap.collections):
                    word = read_text(&machine.heap, value, machine.slots[argument.slot])
                    word = word if argument.reading == AS_TEXT else number_if_any(&machine.heap, word)
                machine.slots[argument.slot] = word
            if machine.handle(event.route.address, self.events, event.line):
                return event
        return NULL

    @cython.final
    cdef inline void prefetch(self) noexcept:
        cdef Probe probes[BATCH * MOST_HINTS]
        cdef Word key[3]
        cdef Pending *event
        cdef Hint *hint
        cdef Word collection
        cdef int number, which, part, count = 0
        if self.machine.heap.interned_alive > CACHED:
            self.find_texts()
        for number in range(self.hinted_count):
            count += is_large(self.machine.slots[self.hinted[number]])
        if not count:
            return
        count = 0
        for number in range(self.count):
            event = self.batch + number
            for which in range(event.route.hint_count):
                hint = event.route.hints + which
                collection = self.machine.slots[hint.slot]
                if is_large(collection):
                    for part in range(hint.count):
                        key[part] = event.values[hint.arguments[part]].word
                    probes[count] = Probe(as_object(collection), hash_words(key, hint.count))
                    count += 1
        prefetch_lookups(probes, count)

    @cython.final
    cdef void find_texts(self) noexcept:
        """Give the long texts that are already interned their words."""
        cdef Heap *heap = &self.machine.heap
        cdef Value *texts[BATCH * MOST_VALUES]
        cdef uint64_t hashes[BATCH * MOST_VALUES]
        cdef Object *items[BATCH * MOST_VALUES]
        cdef Pending *event
        cdef size_t at, mask = heap.interned_room - 1
        cdef int number, position, count = 0
        for number in range(self.count):
            event = self.batch + number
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
            if items[number] != NULL and spells(items[number], texts[number]):
                texts[number].word = from_object(items[number])


cdef inline bint is_large(Word collection) noexcept:
    return is_object(collection) and as_object(collection).size > CACHED


cdef inline bint spells(Object *item, Value *value) noexcept:
    return (item.kind == LONG_TEXT and item.size == value.length
            and same_bytes(bytes_of(item), value.text, value.length))


cdef inline Word read_text(Heap *heap, Value *value, Word previous) except ALL_BITS:
    """A timestamp is often that of the event before, and then needs no hashing."""
    if heap.interned_alive <= CACHED and is_object(previous) and spells(as_object(previous), value):
        return previous
    return padded_text(heap, value.text, value.length)


cdef inline void prefetch_lookups(Probe *probes, int count) noexcept:
    """A roster's cell and run; or a table's cell, its entry, a list there, and that list's run."""
    cdef Entry *entries[BATCH * MOST_HINTS]
    cdef Roster *roster
    cdef Table *table
    cdef uint32_t *index
    cdef uint64_t hashed
    cdef size_t at, mask
    cdef int i, found = 0
    for i in range(count):
        roster, table = <Roster *> probes[i].collection, <Table *> probes[i].collection
        if probes[i].collection.kind == ROSTER:
            prefetch(roster.cells + (probes[i].hashed & roster.mask))
        else:
            prefetch(index_of(table) + (probes[i].hashed & (2 * table.room - 1)))
    for i in range(count):
        roster, table = <Roster *> probes[i].collection, <Table *> probes[i].collection
        hashed = probes[i].hashed
        if probes[i].collection.kind == ROSTER:
            at = hashed & roster.mask
            while roster.cells[at] and roster.cells[at] ^ hashed > ADDRESS_BITS:
                at = (at + 1) & roster.mask
            prefetch(<char *> <uintptr_t> (roster.cells[at] & ADDRESS_BITS))
            prefetch(<char *> <uintptr_t> ((roster.cells[at] & ADDRESS_BITS) + 8 * roster.first + 16))
        else:
            index, mask = index_of(table), 2 * table.room - 1
            at = hashed & mask
            while index[at] and index[at] ^ (hashed >> 32) > mask:
                at = (at + 1) & mask
            if index[at] >= FIRST:
                entries[found] = entry_of(table, index + at)
                prefetch(entries[found])
                found += 1
    count = 0
    for i in range(found):
        if is_object(entries[i].value):
            prefetch(as_object(entries[i].value))
            entries[count] = entries[i]
            count += 1
    for i in range(count):
        if is_kind(entries[i].value, LIST):
            prefetch(as_object((<List *> as_object(entries[i].value)).first))
