# Turns the rows of a block that has no blank, quote or comment into events, in one tight loop.
# It has no rules of its own: it remembers what the source made of the first row of each kind.

cdef enum:
    KNOWN_BITS = 8
    MOST_UNKNOWN_ROWS = 128  # In one call. Free text for names would make each row a new kind.
    MOST_BARE_CELLS = 62
    NO_PLAIN_CLOCK = -2  # Not -1, which is the cell of an argument that is fixed.

cdef struct KnownRow:
    uint64_t head, empty  # The name's first bytes; and under a leading 1, a bit for each cell.
    Cell name
    void *shape
    int plain_clock  # The cell of its only stamp, if that is the clock, is read, and is not converted.
    bint has_other_stamps  # Whether any must be read in the source's general way.

cdef struct PlainStamp:
    Cell text
    Word seconds


cdef inline size_t cut_bare_row(const char *window, char delimiter, const char **stops, uint64_t *empty) noexcept:
    """List the separators of a row, after the byte before it. Return its width, or 0 if too wide."""
    cdef const char **stop = stops
    cdef const char **first
    cdef uint64_t ends = 0, separators, bits = 1, is_at_cell = 1
    stop[0] = window - 1
    while not ends:
        ends = lanes_equal(window, c'\n') | lanes_equal(window + 16, c'\n') << 16
        separators = lanes_equal(window, delimiter) | lanes_equal(window + 16, delimiter) << 16
        separators = (separators | ends) & (ends ^ (ends - 1))
        first = stop
        if separators & (2 * separators + is_at_cell):  # Some cell is empty.
            is_at_cell = separators >> 31
            while separators:
                stop += 1
                stop[0] = window + <unsigned> lowest_bit(separators)
                separators &= separators - 1
                bits += bits + (stop[0] - (stop - 1)[0] == 1)
        else:
            is_at_cell = separators >> 31
            while separators:
                stop += 1
                stop[0] = window + <unsigned> lowest_bit(separators)
                separators &= separators - 1
            bits <<= stop - first
        if stop > stops + MOST_BARE_CELLS:
            return 0
        window += 32
    empty[0] = bits
    return stop - stops


cdef inline Cell bare_cell(const char **stops, size_t number) noexcept:
    return Cell(stops[number] + 1, stops[number + 1] - stops[number] - 1)


cdef inline void add_bare_event(
    Route *route, const char **stops, Chunk *chunk, const char *end, int64_t line, int parsed_cell, Word parsed
) noexcept:
    """Do as `add_event` does, for a route that takes only cells that the row has."""
    cdef Value *value = chunk.next_value
    cdef Argument *argument = route.arguments
    cdef Argument *last = argument + route.count
    cdef Cell cell
    chunk.events[chunk.count] = ScannedEvent(route, value, end, line)
    while argument < last:
        cell = bare_cell(stops, argument.cell) if likely(argument.cell >= 0) else Cell(argument.text, argument.length)
        value.text, value.length = cell.text, cell.length
        if argument.reading == AS_TEXT:
            value.word = short_text(cell.text, cell.length)
        else:
            value.word = parsed if argument.cell == parsed_cell else parse_padded(cell.text, cell.length)
            value.word = ALL_BITS if value.word == NONE else value.word
        value += 1
        argument += 1
    chunk.next_value = value
    chunk.count += 1


cdef bint takes_only_cells_below(Shape shape, int width) noexcept:
    for number in range(shape.route.count):
        if shape.route.arguments[number].cell >= width:
            return False
    for number in range(shape.stamp_count):
        if not 0 <= shape.stamps[number].cell < width:
            return False
    return True


cdef inline bint is_same_cell(Cell one, Cell other) noexcept:
    if one.length != other.length:
        return False
    if one.length < 8:
        return (load_word(one.text) ^ load_word(other.text)) & head_mask(one.length) == 0
    return same_bytes(one.text, other.text, one.length)


cdef int fill_from_bare_rows(Source source, Chunk *chunk) except -1:
    """Do as `Source.fill` does, but stop at the first row that is out of the ordinary."""
    cdef KnownRow known[1 << KNOWN_BITS]
    cdef KnownRow *row
    cdef const char *stops[MOST_BARE_CELLS + 33]
    cdef Cell name, time
    cdef PlainStamp last = PlainStamp(Cell(NO_TEXT, 0), NONE)
    cdef const char *at = source.at
    cdef const char *end = source.end
    cdef const char *stop
    cdef void *shape
    cdef Chunk own = chunk[0]  # A copy can stay in registers.
    cdef uint64_t head, empty
    cdef int64_t line = source.line
    cdef size_t number, width, name_cell = source.name_cell
    cdef int unknown = 0
    cdef char delimiter = source.rows.delimiter
    for number in range(<size_t> 1 << KNOWN_BITS):
        known[number].empty = 0
    while at < end and has_room(&own):
        width = cut_bare_row(at, delimiter, stops, &empty)
        if width == 0:
            break
        stop = stops[width] + 1
        name = bare_cell(stops, name_cell) if likely(name_cell < width) else Cell(at, 0)
        head = load_word(name.text) & head_mask(name.length)
        row = known + (((head ^ empty << 40) + name.length) * SCRAMBLE >> (64 - KNOWN_BITS))
        if not likely(
            row.empty == empty and row.head == head and row.name.length == name.length
            and (name.length <= 8 or same_bytes(row.name.text, name.text, name.length))
        ):
            unknown += 1
            if unknown > MOST_UNKNOWN_ROWS or source.cut(at) == NULL:
                break
            shape = source.find_shape()
            if shape == NULL or not takes_only_cells_below(<Shape> shape, width):
                break
            row[0] = known_row(source, <Shape> shape, head, empty, name, own.times != NULL)
        shape = row.shape
        if row.plain_clock >= 0:
            time = bare_cell(stops, row.plain_clock)
            if not (is_same_cell(time, last.text) or read_plain_stamp(source, <Shape> shape, time, &last)):
                break
            source.latest_line = line if source.watches_clock else source.latest_line
        if row.has_other_stamps:
            for number in range(width):
                source.cells.at[number] = bare_cell(stops, number)
            chunk.count, chunk.next_value, source.line = own.count, own.next_value, line
            if not source.add_stamped(<Shape> shape, chunk, stop):
                break
            own.count, own.next_value, last.text.length = chunk.count, chunk.next_value, 0
        elif (<Shape> shape).is_event:
            add_bare_event(&(<Shape> shape).route, stops, &own, stop, line, row.plain_clock, last.seconds)
        (<Shape> shape).count += 1
        at = stop
        line += 1
    chunk.count, chunk.next_value, source.at, source.line = own.count, own.next_value, at, line
    return 0


cdef KnownRow known_row(Source source, Shape shape, uint64_t head, uint64_t empty, Cell name, bint is_held) noexcept:
    """Return what is remembered of a kind of row. With `is_held`, its events wait for a merge."""
    cdef bint is_plain = shape.stamp_count == 1 and shape.stamps.is_clock and not (shape.converts or is_held)
    cdef bint is_read = shape.stamp_count and (source.watches_clock or shape.converts or shape.clock_from_end)
    cdef int plain_clock = shape.stamps.cell if is_read and is_plain else NO_PLAIN_CLOCK
    return KnownRow(head, empty, name, <void *> shape, plain_clock, is_read and not is_plain)


cdef int read_plain_stamp(Source source, Shape shape, Cell text, PlainStamp *stamp) except -1:
    """Read a stamp, and move the source's clock on to it. Return 0 if it is bad, or must not be so early."""
    cdef Decimal time
    if not (<StampReader> shape.stamps.reader).read(text.text, text.length, &time):
        return 0
    if source.watches_clock:
        if fine_time(time) < source.latest:
            return 0
        source.latest, source.latest_text = fine_time(time), text
    stamp[0] = PlainStamp(text, pack(time.digits, time.places))
    return 1
