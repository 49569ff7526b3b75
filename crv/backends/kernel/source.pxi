# Turns the records of one file into events: it finds each one's shape, and keeps the file's clock.

cdef enum:
    MOST_SHAPES = 1 << 16
    NAME_FILTER_BYTES = 1 << 16
    MOST_STAMPS = 8
    # The most room that an event takes among a chunk's values, if its own route lies there too.
    MOST_EVENT_VALUES = 2 * MOST_CELLS + 16
    # What a sparse route has in place of a cell's slot.
    UNKNOWN_CELL = -1
    UNREAD_CELL = -2
    MOST_STRETCHES = 16  # For one chunk, since each keeps its block in memory.

cdef extern from *:
    const uint64_t ANY_FOREIGN_NAME "0x5851F42D4C957F2Dull"  # Added to a variant.
    const uint64_t ANY_FILLED_CELLS "0x2545F4914F6CDD1Dull"  # So is this.

cdef struct StampCell:
    int cell
    bint is_converted, is_clock
    void *reader

cdef struct Chunk:  # Some events, in the order in which they are to be consumed.
    int count, room
    ScannedEvent *events
    int128 *times  # NULL, unless the events are to be merged.
    Value *values
    Value *next_value
    Value *values_end  # One more event's values fit after this.


cdef int allocate_chunk(Chunk *chunk, int room) except -1:
    chunk.events = <ScannedEvent *> zeroed(room, sizeof(ScannedEvent))
    chunk.values = chunk.next_value = <Value *> zeroed(3 * room + MOST_EVENT_VALUES, sizeof(Value))
    chunk.room, chunk.values_end = room, chunk.values + 3 * room
    return 0


cdef void free_chunk(Chunk *chunk) noexcept:
    PyMem_RawFree(chunk.events)
    PyMem_RawFree(chunk.values)
    PyMem_RawFree(chunk.times)


cdef inline bint has_room(Chunk *chunk) noexcept:
    return chunk.count < chunk.room and chunk.next_value < chunk.values_end


cdef inline uint64_t add_letter(uint64_t hashed, char letter) noexcept:
    return hashed * 31 + (letter | 32)


@cython.final
cdef class Shape:
    """What is done with the records that have one name, one variant and the same filled cells."""

    cdef Route route
    cdef bint is_event, needs_all_cells, converts
    cdef int stamp_count
    cdef StampCell *stamps
    # If an argument is a number from a clock with no format: its distance from the arguments' end.
    cdef int clock_from_end
    cdef StampReader clock_reader
    cdef int64_t count
    cdef object sample  # Kept only if there are searches, whose findings are counted.
    cdef list owned  # What the route and the stamps point into.
    # For a sparse route, the slot of each cell's value. The route then has only the other values.
    cdef int32_t *slots
    cdef int slot_count

    def __dealloc__(self):
        PyMem_RawFree(self.route.arguments)
        PyMem_RawFree(self.stamps)
        PyMem_RawFree(self.slots)

    cdef bint add_slots(self, dict slots) except -1:
        """Give further cells their slots. Return False if a cell or a slot would then have two."""
        known = {cell: self.slots[cell] for cell in range(self.slot_count) if self.slots[cell] != UNKNOWN_CELL}
        read = [slot for slot in (known | slots).values() if slot != UNREAD_CELL]
        if known | slots != slots | known or len(set(read)) < len(read):
            return False
        known |= slots
        cdef int count = max(known, default=0) + 1
        cdef int32_t *table = <int32_t *> zeroed(count, sizeof(int32_t))
        PyMem_RawFree(self.slots)
        self.slots, self.slot_count = table, count
        for cell in range(count):
            table[cell] = known.get(cell, UNKNOWN_CELL)
        return True

    cdef inline int read_clock(self, Value *end) except -1:
        """Turn the clock among an event's values into a number, if only Python could otherwise."""
        cdef Value *value = end - self.clock_from_end
        cdef Decimal time
        if self.clock_from_end and value.word == ALL_BITS:
            if self.clock_reader.read_by_template(value.text, value.length, &time):
                value.word = pack(time.digits, time.places)
                value.word = ALL_BITS if value.word == NONE else value.word
        return 0


@cython.final
cdef class Stretch:
    """The part of a block that one scan has consumed. It keeps the events' text alive."""

    cdef Source source
    cdef bytes padded, written
    cdef list carried, pages
    cdef const char *start
    cdef const char *stop
    cdef int64_t line
    cdef int64_t held  # How many of its events a backlog holds.
    cdef size_t bytes  # What they cost it.


@cython.final
cdef class Source:
    """Implements `crv.backends.protocols.Source`."""

    cdef Consumer consumer
    cdef Cutter cutter
    cdef RowCutter rows  # The cutter again, if it is that one, to be called inline.
    cdef list searches, all_shapes
    cdef list objects  # The JsonCutters: the cutter itself, and those of its steps.
    cdef KeyTable shapes
    cdef dict readers  # The StampReader of each column.
    cdef int name_cell
    cdef object is_foreign
    cdef bytearray name_filter  # It has the hash of the letters and digits of each known name.
    cdef size_t longest_name
    cdef bytes block, padded  # The second has room to read past the end.
    cdef const char *at
    cdef const char *end
    cdef int64_t line  # The line in which `at` lies.
    cdef public bint watches_clock
    cdef public bytes written
    cdef bint has_sparse_routes
    cdef bint sorts
    cdef int128 delay
    cdef readonly object missed
    cdef readonly int64_t last_line
    cdef int128 latest
    cdef Cell latest_text
    cdef int64_t latest_line
    cdef Decimal spelled  # The last stamp's seconds, their text, and the page that this lies in.
    cdef Cell spelling
    cdef object spelling_page
    cdef Backlog backlog
    cdef int32_t listed[MOST_CELLS]  # For a sparse route, the record's filled cells.
    cdef int listed_count
    cdef Cells cells

    def __cinit__(self, Consumer consumer not None, Cutter cutter not None):
        self.consumer, self.cutter, self.name_cell = consumer, cutter, -1
        self.rows = <RowCutter> cutter if isinstance(cutter, RowCutter) else None
        self.all_shapes, self.readers, self.objects, self.backlog = [], {}, [], Backlog()
        self.shapes, self.searches = KeyTable(), []
        self.spelled.places = -1
        self.latest = -(<int128> 1 << 126)

    @property
    def refusal(self):
        return None if self.cutter.refusal == NULL else self.cutter.refusal.decode()

    def start_over(self, searches):
        compiled = [compile_step(number, search, self.cutter) for number, search in enumerate(searches)]
        if len(compiled) > MOST_SEARCHES or None in compiled:
            return False
        self.shapes, self.searches, self.name_cell, self.missed = KeyTable(), compiled, -1, None
        memset(self.cutter.ignored, 0, sizeof(self.cutter.ignored))
        cutters = [self.cutter, *[(<CellMembers> step).members for step in compiled if isinstance(step, CellMembers)]]
        self.objects = [cutter for cutter in cutters if isinstance(cutter, JsonCutter)]
        return True

    def know_fields(self, vocabulary, Py_ssize_t kept):
        for cutter in self.objects:
            (<JsonCutter> cutter).know_fields(WordSet(vocabulary), kept)

    def ignore(self, cells):
        for cell in cells:
            if 0 <= cell < MOST_CELLS and not any([(<JsonCutter> one).ignore_lent(cell) for one in self.objects]):
                self.cutter.ignored[<int> cell >> 6] |= 1ull << (<int> cell & 63)

    def know_names(self, names, is_foreign):
        cdef uint64_t hashed
        self.is_foreign, self.name_filter, self.longest_name = is_foreign, bytearray(NAME_FILTER_BYTES), 0
        for name in names:
            hashed, letters = 0, bytes([byte for byte in name.encode(errors="ignore") if byte < 128 and is_alphanumeric(byte)])
            for letter in letters:
                hashed = add_letter(hashed, letter)
            self.name_filter[hashed % NAME_FILTER_BYTES] = 1
            self.longest_name = max(self.longest_name, <size_t> len(letters))

    def add_shape(self, route, name_cell, bint needs_all_cells, bint is_foreign):
        if name_cell is not None and self.name_cell not in (-1, name_cell):
            return False
        cdef Shape shape = self.new_shape(route)
        # The reader has not moved the block, so the record can be cut again as it now counts.
        # Spare members that do count then keep the cells that were lent to them.
        if shape is None or self.missed is None or self.cut(self.at) == NULL:
            return False
        cdef JsonCutter cutter
        for cutter in self.objects:
            is_read = route is not None and (needs_all_cells or not cutter.lent.keys().isdisjoint(route.cells))
            if (cutter.has_new_spares or (cutter.spares and is_read)) and not self.cut_sparing(KEEPS):
                return False
        self.name_cell = self.name_cell if name_cell is None else name_cell
        cdef Cell name = Cell(NO_TEXT, 0) if is_foreign else self.name()
        cdef uint64_t variant = self.cells.variant + (ANY_FOREIGN_NAME if is_foreign else 0)
        cdef Key *key = self.shapes.entry(name.text, name.length, variant, self.filled_key(False))
        cdef bint is_new = key.value == NULL
        shape.sample, self.missed = self.missed if self.searches else None, None
        if is_new:
            shape.needs_all_cells = needs_all_cells
            self.shapes.put(name.text, name.length, variant, self.filled_key(False), shape)
        elif not (<Shape> key.value).needs_all_cells:
            return False
        if route is not None and route.is_sparse and self.add_sparse_route(route, shape, name, variant):
            return True
        if needs_all_cells or not is_new:
            self.shapes.put(name.text, name.length, ~variant + self.cells.order, self.filled_key(True), shape)
        return True

    cdef bint add_sparse_route(self, route, Shape model, Cell name, uint64_t variant) except -1:
        """Let the records like the last one fill any of the cells that it or an earlier one has."""
        cdef Argument argument
        cdef int number
        slots = {self.listed[number]: UNREAD_CELL for number in range(self.cutter.list_filled(&self.cells, self.listed))}
        cdef Key *key = self.shapes.entry(name.text, name.length, variant + ANY_FILLED_CELLS, self.filled_key(False))
        cdef bint is_new = key.value == NULL
        cdef Shape shape = self.new_shape(route) if is_new else <Shape> key.value
        if shape is None or shape.route.address != model.route.address:
            return False
        shape.route.count = 0 if is_new else shape.route.count
        for number in range(model.route.count):
            argument = model.route.arguments[number]
            if argument.cell >= 0 and argument.cell != self.name_cell:
                slots[argument.cell] = argument.slot
            elif is_new:
                shape.route.arguments[shape.route.count] = argument
                shape.route.count += 1
        if not shape.add_slots(slots):
            return False
        if is_new:
            self.shapes.put(name.text, name.length, variant + ANY_FILLED_CELLS, self.filled_key(False), shape)
        self.has_sparse_routes = True
        return True

    def add_skeleton(self, skeleton, route):
        cdef Shape shape = self.new_shape(route)
        cells = [] if shape is None else [*route.cells, *[stamp.cell for stamp in route.stamps]]
        if shape is not None and (number := (<SkeletonCutter?> self.cutter).add(skeleton.reading_only(cells))) >= 0:
            self.shapes.put(NO_TEXT, 0, number, 0, shape)

    def counts(self):
        cdef Shape shape
        found = [(shape.sample, shape.count) for shape in self.all_shapes if shape.count and shape.sample]
        for shape in self.all_shapes:
            shape.count = 0
        return found

    def set_latest(self, time):
        self.latest = fine_units(time, True)

    def take_latest(self):
        cdef Cell text = self.latest_text
        self.latest_text.text = NULL
        if text.text == NULL:
            return None
        return numbers.unscaled(self.latest, MOST_PLACES), text.text[:text.length].decode(), self.latest_line

    def allow_delay(self, delay, size_t share):
        self.sorts, self.delay = True, <int128> 1 << 126 if delay is None else fine_units(delay, False)
        self.backlog.limit(share, delay is None)

    def hold(self, bytes block not None, Py_ssize_t offset, int64_t line, list carried not None):
        cdef Stretch stretch = self.begin(block, offset, line, carried)
        cdef Chunk *chunk = self.backlog.open_chunk()
        if chunk != NULL:
            self.fill(chunk)
            if chunk.count or not self.sorts:
                self.backlog.add(stretch)
        elif self.backlog.is_full():
            self.cutter.refuse("the events that wait to be put in order have filled their memory")
        return self.finish(stretch, carried)

    def mark_held(self):
        self.backlog.recent_events = self.backlog.recent_stretches = 0
        return self.backlog.added

    def last_held(self, time):
        cdef size_t count = self.backlog.count_until(fine_units(time, False))
        if count == 0:
            return None
        cdef HeldEvent *held = self.backlog.events + self.backlog.taken + count - 1
        time = numbers.unscaled(held.time, MOST_PLACES)
        return find_stop([<Stretch> held.stretch], &held.event, time), held.rank

    def drop_held(self):
        cdef size_t count = self.backlog.count_until(max(self.latest, self.delay - (<int128> 1 << 126)) - self.delay)
        for _ in range(count - (count > 0 and self.sorts)):  # The last is kept for `last_held`.
            self.backlog.take()
        self.mark_held()

    cdef Shape new_shape(self, route):
        if len(self.all_shapes) == MOST_SHAPES:
            return None
        cdef Shape shape = Shape()
        shape.owned, shape.is_event = [], route is not None
        if route is not None:
            arguments = self.consumer.prepare(&shape.route, route.target)
            if arguments is None:
                return None
            shape.owned.append(route.on_first)
            shape.route.on_first = NULL if route.on_first is None else <void *> shape.owned[0]
            shape.route.count = len(arguments)
            shape.route.arguments = <Argument *> zeroed(len(arguments), sizeof(Argument))
            for number, (position, slot, reading) in enumerate(arguments):
                cell = route.cells[position]
                if isinstance(cell, str):
                    text = cell.encode(errors="surrogatepass") + b"\n" * PADDING
                    shape.owned.append(text)
                    shape.route.arguments[number] = Argument(-1, slot, reading, len(text) - PADDING, <bytes> text)
                else:
                    shape.route.arguments[number] = Argument(cell, slot, reading, 0, NULL)
            shape.stamps = <StampCell *> zeroed(len(route.stamps), sizeof(StampCell))
            for cell, column, is_clock in route.stamps:
                if column not in self.readers:
                    self.readers[column] = StampReader(column)
                shape.stamps[shape.stamp_count] = StampCell(cell, column is not None, is_clock, <void *> self.readers[column])
                shape.stamp_count += 1
                shape.converts |= column is not None
                for number in range(shape.route.count if column is None else 0):
                    if shape.route.arguments[number].cell == cell and shape.route.arguments[number].reading != AS_TEXT:
                        shape.clock_from_end, shape.clock_reader = shape.route.count - number, self.readers[None]
            if shape.stamp_count > MOST_STAMPS:
                return None
        self.all_shapes.append(shape)
        return shape

    cdef Stretch begin(self, bytes block, Py_ssize_t offset, int64_t line, list carried):
        """Start a scan at an offset of a block."""
        cdef Stretch stretch = Stretch()
        if not 0 <= offset <= len(block) or len(carried) > MOST_VALUES:
            raise ValueError("no such place in the block")
        if block is not self.block:
            self.block, self.padded = block, block + b"\n" * PADDING
        stretch.source, stretch.padded, stretch.written, stretch.line = self, self.padded, self.written, line
        stretch.carried = [value.encode(errors="surrogatepass") + b"\n" * PADDING for value in carried]
        stretch.start = stretch.stop = <const char *> self.padded + offset
        stretch.pages = [self.cutter.page]
        self.missed, self.cutter.refusal = None, NULL
        self.go_to(stretch)
        return stretch

    cdef int go_to(self, Stretch stretch) except -1:
        cdef bytes text
        cdef const char *end = <const char *> stretch.padded + len(stretch.padded) - PADDING
        if stretch.padded is not self.cutter.loaded:
            self.cutter.loaded, self.cutter.written = stretch.padded, stretch.written
            self.cutter.load(stretch.padded, end)
        self.at, self.end, self.line = stretch.start, end, stretch.line
        self.cutter.pages, self.cutter.carried_owner, self.cutter.is_starved = stretch.pages, stretch.carried, False
        for number, text in enumerate(stretch.carried):
            self.cutter.carried(number, &self.cells)[0] = Cell(text, len(text) - PADDING)
        return 0

    cdef tuple finish(self, Stretch stretch, list carried):
        """End a scan. Return its offset and line, and whether it needs the next block to go on."""
        cdef Cell *cell
        stretch.stop = self.at
        for number in range(len(carried) if self.at > stretch.start else 0):
            cell = self.cutter.carried(number, &self.cells)
            carried[number] = cell.text[:cell.length].decode(errors="surrogatepass")
        return self.at - <const char *> self.padded, self.line, self.at == self.end or self.cutter.is_starved

    cdef inline const char *cut(self, const char *at) except? NULL:
        """Cut and search the record that starts here. Return its end, or NULL."""
        cdef Py_ssize_t number
        if self.rows is not None:
            at = self.rows.cut_row(at, self.end, &self.cells)
        else:
            at = self.cutter.cut(at, self.end, &self.cells)
        for number in range(len(self.searches)):
            if at == NULL:
                return NULL
            if not (<CellStep> self.searches[number]).run(&self.cells):
                return NULL if self.cutter.refusal != NULL else self.cutter.refuse((<CellStep> self.searches[number]).refusal)
        return at

    cdef bint cut_sparing(self, Sparing sparing) except -1:
        """Cut the record at `at` with cells for its spare members. Return whether that can be done."""
        for cutter in self.objects:
            (<JsonCutter> cutter).sparing = sparing
        try:
            return self.cut(self.at) != NULL
        finally:
            for cutter in self.objects:
                (<JsonCutter> cutter).sparing = SKIPS

    cdef int fill(self, Chunk *chunk) except -1:
        """Add events from `at`, while there is room and the next record has a known shape."""
        cdef Cells *cells = &self.cells
        cdef const char *stop
        cdef void *shape
        cdef Route *route
        cdef int count = chunk.count
        if self.rows is not None and self.rows.is_bare and not self.searches:
            fill_from_bare_rows(self, chunk)
        while self.at < self.end and has_room(chunk):
            stop = self.cut(self.at)
            if stop == NULL:
                break
            shape = self.find_shape()
            if likely(shape != NULL):
                route = &(<Shape> shape).route
            elif self.has_sparse_routes and (shape := self.find_sparse_shape()) != NULL:
                route = self.own_route(<Shape> shape, chunk)
            else:
                self.missed = self.describe()
                break
            if (<Shape> shape).stamp_count and (self.watches_clock or (<Shape> shape).converts):
                if not self.add_stamped_by(route, <Shape> shape, chunk, stop):
                    self.cutter.refuse("a time is out of order, or is spelled in a new way")
                    break
            elif (<Shape> shape).is_event:
                add_event(route, cells, chunk, stop, self.line + cells.ahead, -1, 0)
                (<Shape> shape).read_clock(chunk.next_value)
            (<Shape> shape).count += 1
            if self.cutter.carried_count:
                self.cutter.accept(cells)
            self.at = stop
            self.line += cells.lines
        if chunk.count > count:
            self.last_line = chunk.events[chunk.count - 1].line
        return 0

    cdef inline Cell name(self) noexcept:
        if self.name_cell >= 0 and is_filled(&self.cells, self.name_cell):
            return self.cells.at[self.name_cell]
        return Cell(NO_TEXT, 0)

    cdef inline uint64_t filled_key(self, bint of_all) noexcept:
        """Return which cells are filled: all, or those that are not ignored. Over 64 are hashed."""
        cdef uint64_t kept = -<uint64_t> of_all, key = self.cells.filled[0], word
        cdef int number
        key &= ~self.cutter.ignored[0] | kept
        for number in range(1, self.cells.words):
            word = self.cells.filled[number] & (~self.cutter.ignored[number] | kept)
            if word:
                key = mix(mix(key + number, SCRAMBLE) ^ word, SCRAMBLE)
        return key

    cdef inline void *find_shape(self) except? NULL:
        cdef Cell name = self.name()
        cdef uint64_t variant = self.cells.variant, filled = self.filled_key(False)
        cdef void *shape = self.shapes.entry(name.text, name.length, variant, filled).value
        if shape == NULL and self.is_foreign is not None and self.has_foreign_name(name):
            name, variant = Cell(NO_TEXT, 0), variant + ANY_FOREIGN_NAME
            shape = self.shapes.entry(name.text, 0, variant, filled).value
        if shape != NULL and (<Shape> shape).needs_all_cells:
            return self.shapes.entry(name.text, name.length, ~variant + self.cells.order, self.filled_key(True)).value
        return shape

    cdef void *find_sparse_shape(self) except? NULL:
        """Return the shape whose sparse route knows all the record's filled cells, or NULL."""
        cdef Cell name = self.name()
        cdef uint64_t variant = self.cells.variant + ANY_FILLED_CELLS, filled = self.filled_key(False)
        cdef void *shape = self.shapes.entry(name.text, name.length, variant, filled).value
        cdef int number, cell
        if shape == NULL and self.is_foreign is not None and self.has_foreign_name(name):
            shape = self.shapes.entry(NO_TEXT, 0, variant + ANY_FOREIGN_NAME, filled).value
        self.listed_count = 0 if shape == NULL else self.cutter.list_filled(&self.cells, self.listed)
        for number in range(self.listed_count):
            cell = self.listed[number]
            if cell >= (<Shape> shape).slot_count or (<Shape> shape).slots[cell] == UNKNOWN_CELL:
                return NULL
        return shape

    cdef Route *own_route(self, Shape shape, Chunk *chunk) noexcept:
        """Make a route for the listed cells alone. It lies among the chunk's values."""
        cdef Route *route = <Route *> chunk.next_value
        cdef Argument *arguments = <Argument *> (route + 1)
        cdef int number, cell, count = shape.route.count
        for number in range(count):
            arguments[number] = shape.route.arguments[number]
        for number in range(self.listed_count):
            cell = self.listed[number]
            arguments[count] = Argument(cell, shape.slots[cell], AS_TEXT, 0, NULL)
            count += shape.slots[cell] != UNREAD_CELL
        route.address, route.count, route.hint_count, route.arguments = shape.route.address, count, 0, arguments
        route.on_first = NULL
        chunk.next_value += (sizeof(Route) + count * sizeof(Argument)) // sizeof(Value) + 1
        return route

    cdef bint has_foreign_name(self, Cell name) except -1:
        """Return whether a name is foreign. Python is asked only if it resembles a known one."""
        cdef const char *known = self.name_filter
        cdef uint64_t hashed = 0
        cdef size_t at = 0, letters = 0
        cdef char byte
        while at < name.length and letters <= self.longest_name:
            byte = name.text[at]
            if is_alphanumeric(byte):
                hashed, letters = add_letter(hashed, byte), letters + 1
            elif <int8_t> byte < c' ' or (byte != c' ' and known[hashed % NAME_FILTER_BYTES]):
                break
            at += 1
        if letters > self.longest_name or (at == name.length and letters and not known[hashed % NAME_FILTER_BYTES]):
            if name.text[0] != c'@' and find_text(name.text, name.text + name.length, ".@", 2) == NULL:
                return True
        return name.length and self.is_foreign(name.text[:name.length].decode())

    cdef inline bint add_stamped(self, Shape shape, Chunk *chunk, const char *stop) except -1:
        return self.add_stamped_by(&shape.route, shape, chunk, stop)

    cdef inline bint add_stamped_by(self, Route *route, Shape shape, Chunk *chunk, const char *stop) except -1:
        """Add an event with its stamps converted. Return False if one is for the reader to judge."""
        cdef Cell written[MOST_STAMPS]
        cdef Cell seconds[MOST_STAMPS]
        cdef Decimal time
        cdef int128 clock = self.latest
        cdef StampCell *stamp = shape.stamps
        cdef int number, clock_number = -1
        for number in range(shape.stamp_count):
            stamp = shape.stamps + number
            written[number] = seconds[number] = self.cells.at[stamp.cell]
            if not (<StampReader> stamp.reader).read(written[number].text, written[number].length, &time):
                return False
            if stamp.is_converted:
                seconds[number] = self.numeral(time)
            if stamp.is_clock and self.watches_clock:
                clock, clock_number = fine_time(time), number
                if clock < self.latest:
                    if clock + self.delay < self.latest:
                        return False
                    clock_number = -1
        if clock_number >= 0:
            self.latest, self.latest_text, self.latest_line = clock, seconds[clock_number], self.line + self.cells.ahead
        if chunk.times != NULL:
            chunk.times[chunk.count] = clock
        for number in range(shape.stamp_count):
            self.cells.at[shape.stamps[number].cell] = seconds[number]
        add_event(
            route, &self.cells, chunk, stop, self.line + self.cells.ahead,
            stamp.cell, pack(time.digits, time.places),
        )
        for number in range(shape.stamp_count):  # A carried stamp comes again.
            self.cells.at[shape.stamps[number].cell] = written[number]
        return True

    cdef inline Cell numeral(self, Decimal number) except *:
        if number.digits == self.spelled.digits and number.places == self.spelled.places and self.spelling_page is self.cutter.page:
            return self.spelling
        cdef char *end = self.cutter.reserve(LONGEST_NUMERAL) + LONGEST_NUMERAL
        cdef char *start = write_numeral(number, end)
        self.cutter.free = end
        self.spelled, self.spelling, self.spelling_page = number, Cell(start, end - start), self.cutter.page
        return self.spelling

    cdef object describe(self):
        """Return the Record that was cut last, at `at`. Its spare members have cells, if they fit."""
        cdef JsonCutter cutter
        for cutter in self.objects:
            cutter.lent = {}
        if not any([cutter.spares for cutter in self.objects]):
            return self.cut_record()
        record = self.cut_record() if self.cut_sparing(LENDS) else None
        for cutter in self.objects:
            del cutter.known_paths[len(cutter.known_paths) - len(cutter.lent):]
        self.cut(self.at)
        return record or self.cut_record()

    cdef object cut_record(self):
        cdef int cell
        present, paths, findings = self.cutter.present(&self.cells), self.cutter.paths(), []
        for number, step in enumerate(self.searches):
            if isinstance(step, CellMembers):
                present += (<CellMembers> step).members.present(&self.cells)
                paths |= (<CellMembers> step).members.paths()
            first = MOST_CELLS + 64 * number
            present += [cell for cell in range(first, first + 64) if is_filled(&self.cells, cell)]
            findings.append((<CellSearch> step).found() if isinstance(step, CellSearch) else b"")
        texts = [self.cells.at[cell].text[:self.cells.at[cell].length].decode() for cell in present]
        cells = dict(zip(present, map(CellText, texts, present)))
        return Record(cells, self.line + self.cells.ahead, tuple(findings), paths)

    cdef object cut_again(self, Stretch stretch, const char *stop):
        """Return the record of a stretch that ends at `stop`.

        Those after it are uncounted, unless sorting lets their events come earlier.
        """
        cdef const char *end
        cdef void *shape
        record = None
        self.go_to(stretch)
        while self.at < stretch.stop and (end := self.cut(self.at)) != NULL:
            if end == stop:
                record = self.describe()
                if self.sorts:
                    break
            elif (record is not None or stop == NULL) and (shape := self.find_shape()) != NULL:
                (<Shape> shape).count -= 1
            self.cutter.accept(&self.cells)
            self.at = end
            self.line += self.cells.lines
        self.missed = None
        return record


cdef inline void add_event(
    Route *route, Cells *cells, Chunk *chunk, const char *end, int64_t line, int parsed_cell, Word parsed
) noexcept:
    """Add an event to a chunk. The number in `parsed_cell`, if that is not negative, is known."""
    cdef Value *value = chunk.next_value
    cdef Argument *argument = route.arguments
    chunk.events[chunk.count] = ScannedEvent(route, value, end, line)
    for _ in range(route.count):
        if likely(argument.cell >= 0):
            value.text, value.length = cells.at[argument.cell].text, cells.at[argument.cell].length
        else:
            value.text, value.length = argument.text, argument.length
        if argument.reading == AS_TEXT:
            value.word = short_text(value.text, value.length)
        else:
            if parsed_cell >= 0 and argument.cell == parsed_cell:
                value.word = parsed
            else:
                value.word = parse_padded(value.text, value.length)
            value.word = ALL_BITS if value.word == NONE else value.word
        value += 1
        argument += 1
    chunk.next_value = value
    chunk.count += 1


cdef int128 fine_units(time, bint rounds_up) except? -1:
    """Return a Python number in the units of `fine_time`, within the range of the kernel's times."""
    numerator, denominator = time.as_integer_ratio()
    whole, rest = divmod(numerator * 10 ** <object> MOST_PLACES, denominator)
    limit = 2 ** <object> 126
    return max(-limit, min(whole + (rounds_up and rest > 0), limit))
