# Checks ordinary CSV rows straight from their bytes.
#
# It knows no rule of matching. It leaves to the Python reader every row that is odd in any way, or
# unlike those that it has been taught, so both back ends read a file alike.

cdef enum:
    MOST_CELLS = 64  # A row's filled cells are a word of bits.
    MOST_ROUTES = 4096
    MOST_ROUTES_OF_A_NAME = 32
    PADDING = 128

cdef struct Argument:
    int32_t cell, slot, reading

cdef struct Route:
    # It is for the rows of one name whose filled cells, among `cared`, are just `wanted`.
    uint64_t cared, wanted
    int32_t address  # -1 for rows that are only counted
    int32_t other  # The next route of the same name, or -1.
    int32_t count
    Argument *arguments

cdef struct Row:
    const char *starts[MOST_CELLS]
    size_t lengths[MOST_CELLS]
    uint64_t filled

cdef struct Separators:
    # Those not yet passed among the 64 bytes from `window`.
    const char *window
    uint64_t ahead


cdef inline const char *split_bare(
    const char *start, char delimiter, Separators *separators, Row *row
) noexcept:
    """For a block with no quote or blank. Returns the next row's start, or NULL for an odd row."""
    cdef const char *end
    cdef const char *window = separators.window
    cdef uint64_t ahead = separators.ahead, filled = 0
    cdef int cell
    for cell in range(MOST_CELLS):
        while ahead == 0:
            window += 64
            ahead = find_either(window, delimiter, c'\n')
        end = window + lowest_bit(ahead)
        ahead &= ahead - 1
        row.starts[cell], row.lengths[cell] = start, end - start
        filled |= <uint64_t> (end != start) << cell
        start = end + 1
        if end[0] == c'\n':
            row.filled, separators.window, separators.ahead = filled, window, ahead
            return start
    return NULL


cdef inline bint is_blank(char character, char delimiter) noexcept:
    return (character == c' ' or character == c'\t') and character != delimiter


cdef const char *split_dressed(const char *at, char delimiter, Row *row) noexcept:
    """The same, with blanks round cells, and quotes round cells that hold no quote or newline."""
    cdef const char *start
    cdef const char *end
    cdef int cell
    row.filled = 0
    for cell in range(MOST_CELLS):
        while at[0] == c' ':
            at += 1
        if at[0] == c'"':
            start = end = at + 1
            while end[0] != c'"' and end[0] != c'\n':
                end += 1
            if end[0] != c'"':
                return NULL
            at = end + 1
            while is_blank(at[0], delimiter):
                at += 1
        else:
            start = at
            while at[0] != delimiter and at[0] != c'\n' and at[0] != c'"':
                at += 1
            end = at
        while start < end and is_blank(start[0], 0):
            start += 1
        while start < end and is_blank((end - 1)[0], 0):
            end -= 1
        row.starts[cell], row.lengths[cell] = start, end - start
        row.filled |= <uint64_t> (end != start) << cell
        if at[0] == c'\n':
            return at + 1
        if at[0] != delimiter:
            return NULL
        at += 1
    return NULL


@cython.final
cdef class CsvScanner:
    cdef Machine machine
    cdef Table *names  # Each event name, as the trace spells it, to its newest route.
    cdef Route *routes
    cdef int route_count, name_cell
    cdef char delimiter
    cdef bytes block
    cdef char *text  # The block again, with room to read past its end.
    cdef bint is_dressed
    cdef public int64_t events  # Counted so far. It is right after a Fault too.

    def __cinit__(self, Machine machine not None, str delimiter, int name_cell):
        self.machine, self.delimiter, self.name_cell = machine, ord(delimiter), name_cell
        machine.slots[machine.slot_count - 1] = new_table(&machine.heap)
        self.names = <Table *> as_object(machine.slots[machine.slot_count - 1])
        self.routes = <Route *> resize(&machine.heap, NULL, 0, MOST_ROUTES * sizeof(Route))

    def __dealloc__(self):
        for number in range(self.route_count):
            PyMem_Free(self.routes[number].arguments)
        PyMem_Free(self.routes)
        PyMem_Free(self.text)

    def teach(self, str name, handler, cells, cared, wanted):
        """`cells` has the cell of each of the handler's values; a handler of None only counts."""
        if self.route_count == MOST_ROUTES or wanted.bit_length() > MOST_CELLS:
            return
        cdef Heap *heap = &self.machine.heap
        cdef Word key = from_python(heap, name)
        cdef Entry *entry = find(self.names, key)
        cdef Route *route = self.routes + self.route_count
        route.cared, route.wanted = cared & ALL_BITS, wanted
        route.other = as_whole(entry.value) if entry != NULL else -1
        cdef int known = 0, other = route.other
        while other >= 0:
            known += 1
            if known == MOST_ROUTES_OF_A_NAME or (
                self.routes[other].cared == route.cared and self.routes[other].wanted == route.wanted
            ):
                return
            other = self.routes[other].other
        route.address, parameters = (-1, []) if handler is None else self.machine.handlers[handler]
        route.count = len(parameters)
        route.arguments = <Argument *> resize(heap, NULL, 0, route.count * sizeof(Argument) + 1)
        self.route_count += 1
        for number, (position, slot, reading) in enumerate(parameters):
            route.arguments[number] = Argument(cells[position], slot, reading)
        put(heap, self.names, key, from_whole(self.route_count - 1))

    def scan(self, bytes block not None, Py_ssize_t offset, int64_t line):
        """Check rows from an offset in a block of whole lines, until one is odd or the plan stops.

        Returns the offset and line after the last, and that row's offset if the plan stopped at
        it, or else -1.
        """
        if block is not self.block:
            self.load(block)
        cdef Machine machine = self.machine
        cdef const char *at = self.text + offset
        cdef const char *end = self.text + len(block)
        cdef const char *following
        cdef Separators separators = Separators(at, find_either(at, self.delimiter, c'\n'))
        cdef Row row
        cdef Route *route
        while at < end:
            if self.is_dressed:
                following = split_dressed(at, self.delimiter, &row)
            else:
                following = split_bare(at, self.delimiter, &separators, &row)
            if following == NULL or row.starts[0][0] == c'#':
                break
            if row.filled:
                route = self.route(&row)
                if route == NULL:
                    break
                self.events += 1
                if route.address >= 0:
                    self.pass_values(route, &row)
                    if machine.handle(route.address, self.events, line + 1):
                        return following - self.text, line + 1, at - self.text
            at = following
            line += 1
        machine.pause()
        return at - self.text, line, -1

    cdef int load(self, bytes block) except -1:
        cdef size_t length = len(block)
        self.block = None
        self.text = <char *> resize(&self.machine.heap, self.text, length + PADDING, length + PADDING)
        memcpy(self.text, <const char *> block, length)
        memset(self.text + length, c'\n', PADDING)
        self.is_dressed = (
            memchr(self.text, c' ', length) != NULL or memchr(self.text, c'"', length) != NULL
            or (self.delimiter != c'\t' and memchr(self.text, c'\t', length) != NULL)
        )
        self.block = block
        return 0

    cdef inline Route *route(self, Row *row) except? NULL:
        cdef int cell = self.name_cell
        if cell >= MOST_CELLS or not (row.filled >> cell) & 1:
            return NULL
        cdef Entry *entry = find(
            self.names, padded_text(&self.machine.heap, row.starts[cell], row.lengths[cell])
        )
        cdef int number = as_whole(entry.value) if entry != NULL else -1
        while number >= 0:
            if row.filled & self.routes[number].cared == self.routes[number].wanted:
                return self.routes + number
            number = self.routes[number].other
        return NULL

    cdef inline int pass_values(self, Route *route, Row *row) except -1:
        cdef Heap *heap = &self.machine.heap
        cdef Argument *argument
        cdef Word word
        cdef int number
        for number in range(route.count):
            argument = route.arguments + number
            text, length = row.starts[argument.cell], row.lengths[argument.cell]
            if argument.reading == AS_TEXT:
                word = padded_text(heap, text, length)
            else:
                word = parse(text, length)
                if word == NONE:
                    word = number_if_any(heap, padded_text(heap, text, length))
            self.machine.slots[argument.slot] = word
        return 0
