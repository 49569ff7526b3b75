# Hands the events of sources to a consumer, in chunks. On a long file a worker thread consumes each
# chunk while the main thread reads and cuts the next ones.

cdef enum:
    CHUNKS = 6
    CHUNK_EVENTS = 2048
    WAIT_MICROSECONDS = 100000  # Between looks at Ctrl-C.


@cython.final
cdef class Scanner:
    """Implements `crv.backends.protocols.Scanner`."""

    cdef Consumer consumer
    cdef Chunk chunks[CHUNKS]
    cdef PyThread_type_lock is_cut[CHUNKS]  # Each lock is released once for each use of its chunk.
    cdef PyThread_type_lock is_consumed[CHUNKS]
    cdef list stretches  # For each chunk, those that its events come from.
    cdef bint is_open  # Whether the chunk after those that were sent is being filled.
    cdef object thread, stop
    cdef size_t sent, awaited
    cdef char[64] cache_line_gap  # The thread alone writes the rest, until its chunks have been awaited.
    cdef size_t worked
    cdef bint is_halted, is_closing
    cdef ScannedEvent *stopped_at
    cdef Chunk *stopped_in
    cdef object failure

    def __cinit__(self, Consumer consumer not None):
        self.consumer, self.stretches = consumer, [[] for _ in range(CHUNKS)]

    def __dealloc__(self):
        cdef int number
        for number in range(CHUNKS):
            free_chunk(self.chunks + number)
            if self.is_consumed[number] != NULL:
                PyThread_free_lock(self.is_cut[number])
                PyThread_free_lock(self.is_consumed[number])

    @property
    def events(self):
        return self.consumer.events

    @events.setter
    def events(self, count):
        self.consumer.events = count

    def source(self, records):
        cutter = make_cutter(records)
        return None if cutter is None else Source(self.consumer, cutter)

    def scan(
        self, Source source not None, bytes block not None, Py_ssize_t offset, int64_t line,
        list carried not None, bint in_background=False,
    ):
        cdef Stretch stretch = source.begin(block, offset, line, carried)
        cdef Chunk *chunk
        cdef list stretches
        while (chunk := self.open_chunk()) != NULL:
            stretches = self.stretches[self.sent % CHUNKS]
            stretches.append(stretch)
            source.fill(chunk)
            stretch.stop = source.at
            is_full = not has_room(chunk)
            if is_full or len(stretches) >= MOST_STRETCHES:
                self.submit(in_background)
            if not is_full:
                break
        return source.finish(stretch, carried)

    def has_stopped(self):
        return self.is_halted

    def wait(self):
        self.submit(False)
        if self.failure is not None:
            raise self.failure
        if self.stopped_at != NULL and self.stop is None:
            first = self.stopped_in - self.chunks
            count = (self.sent + CHUNKS - first) % CHUNKS + 1
            later = [one for number in range(first, first + count) for one in self.stretches[number % CHUNKS]]
            self.stop = find_stop(list(dict.fromkeys(later)), self.stopped_at, None)
        return self.stop

    def merge(self, list sources not None, time, Py_ssize_t last, rank):
        cdef ScannedEvent batch[BATCH]
        cdef HeldEvent *taken[BATCH]
        cdef HeldEvent *first
        cdef HeldEvent *least
        cdef Py_ssize_t number, best, count = len(sources)
        cdef int128 bound = 0
        cdef int64_t last_rank = (1ull << 63) - 1 if rank is None else rank
        cdef int size = 1, done
        cdef Stretch stretch
        cdef void *backlog
        if time is None:
            bound, last = <int128> 1 << 126, count
        else:
            bound = fine_units(time, False)
            last = last if bound == fine_units(time, True) else count
        cdef list backlogs = [Backlog() if one is None else (<Source?> one).backlog for one in sources]
        for one in backlogs:
            (<Backlog> one).sort()
        while size:
            size = 0
            while size < BATCH:
                best, least = -1, NULL
                for number in range(count):
                    backlog = <void *> backlogs[number]
                    if (<Backlog> backlog).taken < (<Backlog> backlog).count:
                        first = (<Backlog> backlog).events + (<Backlog> backlog).taken
                        if best < 0 or first.time < least.time:
                            best, least = number, first
                if best < 0 or least.time > bound:
                    break
                if least.time == bound and (best > last or (best == last and least.rank >= last_rank)):
                    break
                if not likely(least.event.route.on_first == NULL):
                    if size:  # One of those may end the check.
                        break
                    on_first, least.event.route.on_first = <object> least.event.route.on_first, NULL
                    on_first()
                backlog = <void *> backlogs[best]
                taken[size] = (<Backlog> backlog).take()
                batch[size] = least.event
                size += 1
            done = self.consumer.consume(batch, size)
            if done < size:
                stretch, self.is_halted = <Stretch> taken[done].stretch, True
                stretches = stretch.source.backlog.stretches
                later = [stretch] if stretch.source.sorts else stretches[stretches.index(stretch):]
                self.stop = find_stop(later, batch + done, numbers.unscaled(taken[done].time, MOST_PLACES))
                for number in range(done + 1, size):
                    (<Stretch> taken[number].stretch).source.backlog.put_back()
                break
            PyErr_CheckSignals()
        return self.stop

    def close(self):
        if self.thread is not None:
            self.is_halted = self.is_closing = True
            self.await_chunks(self.sent)
            PyThread_release_lock(self.is_cut[self.sent % CHUNKS])
            self.thread.join()
            self.thread = None
        self.is_open, self.stretches = False, [[] for _ in range(CHUNKS)]

    cdef Chunk *open_chunk(self) except? NULL:
        """Return the chunk that is being filled, or NULL if the consumer has stopped."""
        cdef Chunk *chunk = self.chunks + self.sent % CHUNKS
        if self.sent - self.awaited == CHUNKS - 1:  # Waking once for several chunks costs less.
            self.await_chunks(self.awaited + CHUNKS // 2)
        if self.is_halted:
            return NULL
        if not self.is_open:
            if chunk.room == 0:
                allocate_chunk(chunk, CHUNK_EVENTS)
            chunk.count, chunk.next_value, self.is_open = 0, chunk.values, True
            self.stretches[self.sent % CHUNKS] = []
            self.stretches[(self.sent + 1) % CHUNKS] = []
        return chunk

    cdef int submit(self, bint in_background) except -1:
        """Give the open chunk to the worker thread, or else wait for that and consume it here."""
        if not in_background:
            self.await_chunks(self.sent)
        if not self.is_open:
            return 0
        self.is_open = False
        if not in_background:
            return self.consume(self.chunks + self.sent % CHUNKS, True)
        if self.thread is None:
            from threading import Thread

            for number in range(CHUNKS):
                self.is_cut[number] = held_lock()
                self.is_consumed[number] = held_lock()
            thread = Thread(target=self.work, daemon=True)
            thread.start()
            self.thread = thread
        self.sent += 1
        PyThread_release_lock(self.is_cut[(self.sent - 1) % CHUNKS])
        return 0

    cdef int await_chunks(self, size_t count) except -1:
        cdef PyThread_type_lock lock
        cdef bint is_consumed
        while self.awaited < count:
            lock = self.is_consumed[self.awaited % CHUNKS]
            with nogil:
                is_consumed = PyThread_acquire_lock_timed(lock, WAIT_MICROSECONDS, 0) == 1
            self.awaited += is_consumed
            if not (is_consumed or self.is_closing):
                PyErr_CheckSignals()
        return 0

    def work(self):
        cdef size_t number = 0
        while True:
            try:
                with nogil:
                    while True:
                        number = self.worked % CHUNKS
                        PyThread_acquire_lock(self.is_cut[number], WAIT_LOCK)
                        if self.is_closing and self.worked == self.sent:
                            break
                        self.worked += 1
                        self.consume(self.chunks + number, False)
                        PyThread_release_lock(self.is_consumed[number])
                return
            except BaseException as failure:
                self.failure, self.is_halted = failure, True
                PyThread_release_lock(self.is_consumed[number])

    cdef int consume(self, Chunk *chunk, bint is_main) except -1 nogil:
        cdef int size, last, done = 0
        while done < chunk.count and not self.is_halted:
            size = min(chunk.count - done, BATCH)
            last = self.consumer.consume(chunk.events + done, size)
            if last < size:
                self.stopped_at, self.stopped_in, self.is_halted = chunk.events + done + last, chunk, True
            done += size
            if is_main:
                check_signals()
        return 0


cdef object find_stop(list stretches, ScannedEvent *event, time):
    """Return the Stop for an event of one of these stretches, which are in order."""
    cdef Stretch stretch
    stop = None
    for stretch in stretches:
        if stop is not None:
            stretch.source.cut_again(stretch, NULL)
        elif stretch.start < event.end <= stretch.stop:
            carried = [text[:len(text) - PADDING].decode(errors="surrogatepass") for text in stretch.carried]
            text = stretch.start[:event.end - stretch.start]
            stop = Stop(stretch.source, stretch.source.cut_again(stretch, event.end), text, carried, time)
    return stop


cdef object make_cutter(records):
    """Return the cutter for the records of a layout, or None if there can be none."""
    if isinstance(records, layouts.Delimited):
        return RowCutter(records)
    if isinstance(records, layouts.TextLines):
        return LineCutter(records)
    if isinstance(records, layouts.JsonObjects):
        return JsonCutter(records)
    if isinstance(records, layouts.Skeletons):
        return SkeletonCutter()
    regex = compile_pattern(records.pattern)
    return None if regex is None else MatchCutter(records, regex)


cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int) noexcept nogil


cdef PyThread_type_lock held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError
    PyThread_acquire_lock(lock, WAIT_LOCK)
    return lock
