# Holds the scanned events of one file until a merge takes them, in order of time.

cdef enum:
    HELD_EVENTS = 8192  # After so many, the reader gets a turn, which lets the merge go on.
    READER_EVENT_BYTES = 400  # Python needs more than this to hold an event.
    STRETCH_BYTES = 400
    VALUES_ROOM = 8 * HELD_EVENTS

cdef struct HeldEvent:
    int128 time
    ScannedEvent event
    int64_t rank  # How many were held before it.
    void *stretch


@cython.final
cdef class Backlog:
    """A queue of events. It is sorted, stably, when they are asked for."""

    cdef HeldEvent *events
    cdef size_t taken, sorted, count, room  # These ascend.
    cdef int64_t added
    cdef int recent_events, recent_stretches  # Since the reader's last turn.
    cdef int turn_events  # How many it takes between two turns of the reader.
    cdef size_t bytes  # The memory that its stretches and their events take.
    cdef size_t most_bytes, spare_bytes  # See `is_full`.
    cdef list stretches  # From the first that has an event here.
    cdef Chunk chunk
    cdef bytearray values  # The chunk's. Each stretch keeps those of its events.

    def __cinit__(self):
        self.stretches, self.turn_events = [], HELD_EVENTS
        self.most_bytes = self.spare_bytes = SIZE_MAX // 2

    def __dealloc__(self):
        PyMem_RawFree(self.events)
        PyMem_RawFree(self.chunk.events)
        PyMem_RawFree(self.chunk.times)

    cdef void limit(self, size_t share, bint is_capped) noexcept:
        """Fit itself to its file's share of the memory."""
        self.most_bytes, self.spare_bytes = share if is_capped else SIZE_MAX, share // 8
        self.turn_events = min(<size_t> HELD_EVENTS, share // (2 * READER_EVENT_BYTES) + 1)

    cdef inline bint is_full(self) noexcept:
        """Return whether it is over its cap, or takes much more memory than the reader would.

        It may, since an event keeps its whole block, in which few lines may be events.
        """
        return self.bytes > min(self.most_bytes, self.spare_bytes + READER_EVENT_BYTES * (self.count - self.taken))

    cdef Chunk *open_chunk(self) except? NULL:
        """Return an empty chunk, or NULL if it is the reader's turn."""
        cdef Chunk *chunk = &self.chunk
        self.forget_taken()
        if self.recent_events >= self.turn_events or self.recent_stretches >= MOST_STRETCHES or self.is_full():
            return NULL
        if chunk.events == NULL:
            chunk.events = <ScannedEvent *> zeroed(HELD_EVENTS, sizeof(ScannedEvent))
        if chunk.times == NULL:
            chunk.times = <int128 *> zeroed(HELD_EVENTS, sizeof(int128))
        if chunk.next_value >= chunk.values_end or (self.count and chunk.values_end - chunk.next_value < HELD_EVENTS):
            # It is not cleared, so only the pages that are used take memory.
            self.values = PyByteArray_FromStringAndSize(NULL, (VALUES_ROOM + MOST_EVENT_VALUES) * sizeof(Value))
            chunk.values = chunk.next_value = <Value *> <char *> self.values
            chunk.values_end = chunk.values + <size_t> VALUES_ROOM
        if not self.count:
            chunk.next_value = chunk.values
        chunk.count, chunk.room = 0, self.turn_events - self.recent_events
        return chunk

    cdef int forget_taken(self) except -1:
        cdef Py_ssize_t done = 0
        while done < len(self.stretches) and not (<Stretch> self.stretches[done]).held:
            self.bytes -= (<Stretch> self.stretches[done]).bytes
            done += 1
        del self.stretches[:done]
        if self.taken == self.count:
            self.recent_events = self.recent_stretches = 0
        if 0 < self.count <= 2 * self.taken:
            memmove(self.events, self.events + self.taken, (self.count - self.taken) * sizeof(HeldEvent))
            self.taken, self.sorted, self.count = 0, self.sorted - self.taken, self.count - self.taken
        return 0

    cdef int add(self, Stretch stretch) except -1:
        """Take over the chunk's events."""
        cdef HeldEvent *events = self.events
        cdef int number, count = self.chunk.count
        cdef bint is_sorted = self.sorted == self.count
        if self.count + count > self.room:
            events = <HeldEvent *> PyMem_RawRealloc(events, 2 * (self.count + count) * sizeof(HeldEvent))
            if events == NULL:
                raise MemoryError
            self.events, self.room = events, 2 * (self.count + count)
        if not self.stretches or (<Stretch> self.stretches[len(self.stretches) - 1]).padded is not stretch.padded:
            stretch.bytes += len(stretch.padded) + len(stretch.written or b"")
        if count:  # Sorting needs room for half as many again.
            stretch.bytes += count * sizeof(HeldEvent) * 3 // 2
            stretch.bytes += (self.chunk.next_value - self.chunk.events[0].values) * sizeof(Value)
        stretch.bytes += STRETCH_BYTES + sum(map(len, stretch.pages[1:]))
        self.bytes += stretch.bytes
        self.stretches.append(stretch)
        stretch.pages.append(self.values)
        cdef HeldEvent *held = events + self.count
        cdef int128 *times = self.chunk.times
        cdef ScannedEvent *scanned = self.chunk.events
        cdef int64_t added = self.added
        if count and self.count:
            is_sorted &= (held - 1).time <= times[0]
        for number in range(count):
            held[number].time, held[number].rank = times[number], added + number
            held[number].event = scanned[number]
            held[number].stretch = <void *> stretch
            is_sorted &= number == 0 or times[number - 1] <= times[number]
        self.count += count
        self.sorted = self.count if is_sorted else self.sorted
        stretch.held, self.added = count, self.added + count
        self.recent_events += count
        self.recent_stretches += 1
        return 0

    cdef int sort(self) except -1:
        cdef size_t count = self.count - self.sorted
        if count == 0:
            return 0
        cdef HeldEvent *spare = <HeldEvent *> zeroed(count, sizeof(HeldEvent))
        if self.sorted - self.taken < count:
            self.sorted, count = self.taken, self.count - self.taken
        sort_held(self.events + self.sorted, count, spare)
        merge_held(self.events + self.taken, self.events + self.sorted, self.events + self.count, spare)
        PyMem_RawFree(spare)
        self.sorted = self.count
        return 0

    cdef size_t count_until(self, int128 time) except? 0:
        """Return how many of the waiting events are not after a time."""
        cdef size_t middle, low = self.taken, high = self.count
        self.sort()
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.events[middle].time <= time else (low, middle)
        return low - self.taken

    cdef inline HeldEvent *take(self) noexcept:
        """Return the first event. It stays valid until a chunk is opened."""
        cdef HeldEvent *held = self.events + self.taken
        (<Stretch> held.stretch).held -= 1
        self.taken += 1
        return held

    cdef inline void put_back(self) noexcept:
        self.taken -= 1
        (<Stretch> self.events[self.taken].stretch).held += 1


cdef void sort_held(HeldEvent *events, size_t count, HeldEvent *spare) noexcept:
    """A merge sort. It is quick on events that are nearly in order, since runs then barely overlap."""
    cdef size_t half = (count + 1) // 2
    if count > 1:
        sort_held(events, half, spare)
        sort_held(events + half, count - half, spare)
        merge_held(events, events + half, events + count, spare)


cdef inline void merge_held(HeldEvent *start, HeldEvent *middle, HeldEvent *end, HeldEvent *spare) noexcept:
    """Merge two neighbouring runs, from the back. `spare` must have room for the second."""
    while start < middle < end and (middle - 1).time <= (end - 1).time:
        end -= 1
    if start == middle or middle == end:
        return
    cdef HeldEvent *second = spare + (end - middle)
    memcpy(spare, middle, (end - middle) * sizeof(HeldEvent))
    while second > spare:
        end -= 1
        if middle > start and (middle - 1).time > (second - 1).time:
            middle -= 1
            end[0] = middle[0]
        else:
            second -= 1
            end[0] = second[0]
