# Cuts records out of bytes, as `crv.model.layouts` describes. Cutters know nothing of events.

cdef enum:
    MOST_CELLS = 4096  # As in crv.model.layouts. After these, each search has 64.
    MOST_SEARCHES = 32
    LONGEST_RECORD = 1 << 20
    PAGE_BYTES = 1 << 14
    COLOUR_START = 27  # The escape character.

cdef struct Cell:
    const char *text
    size_t length

cdef struct Cells:  # One record.
    # Records with other variants are never of one shape. Those with other orders may be.
    uint64_t variant, order
    int ahead, lines  # The line breaks before its own line, and all of them.
    int words  # How many of the next the cutter uses.
    uint64_t filled[(MOST_CELLS >> 6) + MOST_SEARCHES]  # A bit for each cell that is not empty.
    Cell at[MOST_CELLS + 64 * MOST_SEARCHES]


cdef inline void set_cell(Cells *cells, int cell, const char *text, size_t length) noexcept:
    """Set a cell that is not yet marked as filled."""
    while cell >> 6 >= cells.words:
        cells.filled[cells.words] = 0
        cells.words += 1
    cells.at[cell] = Cell(text, length)
    cells.filled[cell >> 6] |= <uint64_t> (length != 0) << (cell & 63)


cdef inline bint is_filled(const Cells *cells, int cell) noexcept:
    return (cell >> 6 < cells.words or cell >= MOST_CELLS) and cells.filled[cell >> 6] >> (cell & 63) & 1


cdef inline Cell trimmed(const char *start, const char *end) noexcept:
    while start < end and (start[0] == c' ' or start[0] == c'\t'):
        start += 1
    while start < end and ((end - 1)[0] == c' ' or (end - 1)[0] == c'\t'):
        end -= 1
    return Cell(start, end - start)


cdef inline int count_lines(const char *at, const char *end) noexcept:
    cdef int count = 0
    cdef unsigned found
    while at < end:
        found = lanes_equal(at, c'\n') & ((1 << min(end - at, 16)) - 1)
        while found:
            found &= found - 1
            count += 1
        at += 16
    return count


cdef inline int128 fine_time(Decimal time) noexcept:
    """Return a time in units of the last decimal place that the kernel has."""
    return <int128> time.digits * POWERS[MOST_PLACES - time.places]


cdef class Cutter:
    """The base of the cutters. It keeps the text that is made for cells, in pages."""

    cdef uint64_t ignored[MOST_CELLS >> 6]  # The cells that have no say in a record's shape.
    cdef int carried_count
    cdef bint is_starved  # Whether the last record went on past the end of the block.
    cdef const char *refusal  # What kept the last record from being cut, if that is known.
    cdef object loaded, carried_owner  # What the block and the carried cells lie in.
    cdef bytes written  # The block with the file's own line endings, if those are others.
    cdef list pages  # Whoever holds this list keeps that text alive.
    cdef bytearray page
    cdef char *free
    cdef char *page_end

    cdef int load(self, const char *start, const char *end) except -1:
        """Get ready to cut a block, which has PADDING line feeds after its end."""
        return 0

    cdef const char *cut(self, const char *at, const char *end, Cells *cells) except? NULL:
        """Cut the record that starts here. Return its end, or NULL if the bytes do not fit."""
        return NULL

    cdef void accept(self, Cells *cells) noexcept:
        """Take the carried values from the record that was cut last."""

    cdef Cell *carried(self, int number, Cells *cells) noexcept:
        return NULL

    cdef list present(self, Cells *cells):
        """Return the numbers of the cells that the last record has, even if they are empty."""
        return []

    cdef dict paths(self):
        return {}

    cdef int list_filled(self, Cells *cells, int32_t *numbers) noexcept:
        """List the last record's filled cells, in the file's order. Return their count."""
        cdef int word, count = 0
        cdef uint64_t bits
        for word in range(cells.words):
            bits = cells.filled[word]
            while bits:
                numbers[count] = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                count += 1
        return count

    cdef inline const char *refuse(self, const char *refusal) noexcept:
        self.refusal = refusal
        return NULL

    cdef inline char *reserve(self, size_t length) except NULL:
        """Return room for some text. Move `free` past what is to be kept."""
        if <size_t> (self.page_end - self.free) <= length:
            self.page = bytearray(length + PAGE_BYTES + PADDING)
            self.pages.append(self.page)
            self.free = self.page
            self.page_end = self.free + length + PAGE_BYTES
        return self.free

    cdef const char *without_colours(self, const char *at, const char *stop) except NULL:
        """Copy a text but for its colour codes. Return the copy, which ends at `free`."""
        cdef char *start = self.reserve(stop - at)
        cdef const char *code
        cdef size_t length
        while at < stop:
            code = <const char *> memchr(at, COLOUR_START, stop - at)
            length = 0 if code == NULL else colour_length(code)
            if length == 0 or code + length > stop:
                code, length = stop if code == NULL else code + 1, 0
            memcpy(self.free, at, code - at)
            self.free += code - at
            at = code + length
        return start


@cython.final
cdef class LineCutter(Cutter):
    """Cuts the layout `TextLines`."""

    cdef str odd
    cdef bint sees_next_line

    def __cinit__(self, layout):
        self.odd, self.sees_next_line = layout

    cdef const char *cut(self, const char *at, const char *end, Cells *cells) except? NULL:
        cdef const char *stop = skip_printable(at)
        cdef const char *first = at
        cdef const char *last
        cdef bint has_colours = False
        cdef size_t length
        while stop[0] != c'\n':
            if (length := colour_length(stop)):
                has_colours = True
            elif <Py_UCS4> code_point(stop) in self.odd:
                return self.refuse("a line has an unusual blank or a control character")
            else:
                length = character_length(stop[0])
            stop = skip_printable(min(stop + length, end))
        if stop >= end or stop - at > LONGEST_RECORD:
            return NULL
        last = stop
        if has_colours:
            first = self.without_colours(at, stop)
            last = self.free
        while last > first and ((last - 1)[0] == c' ' or (last - 1)[0] == c'\t'):
            last -= 1
        cells.at[0], cells.at[1] = Cell(at, stop - at), Cell(first, last - first)
        cells.filled[0], cells.words = (stop > at) | (last > first) << 1, 1
        cells.variant, cells.order, cells.lines = 0, 0, 1
        return stop + 1 if not self.sees_next_line or self.cut_next(stop + 1, end, cells) else NULL

    cdef inline bint cut_next(self, const char *at, const char *end, Cells *cells) noexcept:
        while at < end and at[0] == c'\n':
            at += 1
        cdef const char *stop = <const char *> memchr(at, c'\n', end - at)
        self.is_starved = stop == NULL
        if stop == NULL:
            return False
        set_cell(cells, 2, at, stop - at)
        while at < stop and (<Py_UCS4> code_point(at)).isspace():
            at += character_length(at[0])
        return at < stop

    cdef list present(self, Cells *cells):
        return [0, 1, 2] if self.sees_next_line else [0, 1]


cdef inline size_t colour_length(const char *at) noexcept:
    """Return the length of the match of `crv.trace.blanks.COLOURS` that starts here, or 0."""
    cdef size_t length = 2
    if at[0] != COLOUR_START or at[1] != c'[':
        return 0
    while c'0' <= at[length] <= c'9' or at[length] == c';':
        length += 1
    return length + 1 if at[length] == c'm' or at[length] == c'K' else 0


cdef inline const char *skip_printable(const char *at) noexcept:
    """Return the next control character, or byte past ASCII. The padding has one."""
    while not lanes_below(at, c' '):
        at += 16
    return at + lowest_bit(lanes_below(at, c' '))


@cython.final
cdef class MatchCutter(Cutter):
    """Cuts the layout `Matches`."""

    cdef CompiledRegex regex
    cdef Matching matching
    cdef Cell kept[MOST_MARKS >> 1]
    cdef int line_cell, stamp_cell, count_cell
    cdef bint has_tuples
    cdef uint64_t closed  # The cells of the groups that the last record has.

    def __cinit__(self, layout, CompiledRegex regex not None):
        self.regex, self.carried_count = regex, layout.carried
        self.line_cell = -1 if layout.line_cell is None else layout.line_cell
        self.stamp_cell, self.count_cell = layout.stamp_and_count or (-1, -1)
        self.has_tuples = layout.has_tuples

    cdef const char *cut(self, const char *at, const char *end, Cells *cells) except? NULL:
        cdef uint64_t present = 0
        cdef int cell
        cdef const char *stop = cut_plain_tuple(at, end, cells, &present) if self.has_tuples else NULL
        if stop == NULL:
            stop = self.cut_match(at, end, cells, &present)
        if stop == NULL or not 0 < stop - at <= LONGEST_RECORD:
            return NULL
        for cell in range(self.carried_count):
            if not present >> cell & 1:
                cells.at[cell] = self.kept[cell]
        if self.stamp_cell >= 0 and present >> self.stamp_cell & 1 and not self.pass_stamp(cells):
            return NULL
        for cell in range(self.carried_count):
            cells.filled[0] |= <uint64_t> (cells.at[cell].length != 0) << cell
        self.closed = present
        cells.variant, cells.words, cells.order = present >> self.carried_count, 1, 0
        return stop

    cdef inline const char *cut_match(self, const char *at, const char *end, Cells *cells, uint64_t *present) except? NULL:
        cdef Matching *m = &self.matching
        cdef const char *stop = self.regex.match(m, at, end)
        if stop == NULL:
            return NULL
        cdef uint64_t closed = m.closed, filled = 0
        cdef int cell, pair
        while closed:
            pair = lowest_bit(closed)
            closed &= closed - 1
            cell = self.regex.cells[pair]
            cells.at[cell] = Cell(m.marks[2 * pair], m.marks[2 * pair + 1] - m.marks[2 * pair])
            present[0] |= 1ull << cell
            filled |= <uint64_t> (cells.at[cell].length != 0) << cell
        cells.filled[0], cells.ahead, cells.lines = filled, 0, count_lines(at, stop)
        if self.line_cell >= 0 and filled >> self.line_cell & 1:
            cells.ahead = count_lines(at, cells.at[self.line_cell].text)
        return stop

    cdef inline bint pass_stamp(self, Cells *cells) except -1:
        """Count the record's new stamp. Return whether it is known to be in order."""
        cdef Cell new = cells.at[self.stamp_cell], old = self.kept[self.stamp_cell]
        cdef Cell count = self.kept[self.count_cell]
        cdef Decimal before, after
        if new.length != old.length or not same_bytes(new.text, old.text, new.length):
            if not (unpack(parse_padded(old.text, old.length), &before)
                    and unpack(parse_padded(new.text, new.length), &after)
                    and fine_time(before) <= fine_time(after)):
                return False
        if not 0 < count.length < 16:
            return count.length == 0
        cdef char *digits = self.reserve(17) + 1
        cdef char *digit = digits + count.length - 1
        self.free = digit + 1
        memcpy(digits, count.text, 16)
        (digits - 1)[0] = c'0'
        while digit[0] == c'9':
            digit[0] = c'0'
            digit -= 1
        digit[0] += 1
        digits = min(digits, digit)
        cells.at[self.count_cell] = Cell(digits, self.free - digits)
        return True

    cdef void accept(self, Cells *cells) noexcept:
        for cell in range(self.carried_count):
            self.kept[cell] = cells.at[cell]

    cdef Cell *carried(self, int number, Cells *cells) noexcept:
        return self.kept + number

    cdef list present(self, Cells *cells):
        return [cell for cell in range(64) if self.closed >> cell & 1 or cell < self.carried_count]
