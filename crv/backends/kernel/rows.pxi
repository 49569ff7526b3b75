# Cuts the layout `Delimited`.

cdef struct Separators:
    # `ahead` has a bit for each separator not yet passed in the 64 bytes from `window`.
    const char *window
    uint64_t ahead


cdef inline const char *next_separator(Separators *separators, char delimiter) noexcept:
    while separators.ahead == 0:
        separators.window += 64
        separators.ahead = find_either(separators.window, delimiter, c'\n')
    cdef const char *separator = separators.window + lowest_bit(separators.ahead)
    separators.ahead &= separators.ahead - 1
    return separator


cdef inline bint is_bare_edge(char byte) noexcept:
    """Return whether a cell that starts or ends with this byte is certain to have no padding."""
    return <int8_t> byte > c'"'


@cython.final
cdef class RowCutter(Cutter):
    cdef char delimiter
    cdef str odd_blanks
    cdef bint is_bare  # Whether the block has only ASCII, and no blank, quote or #.
    cdef bint has_hashes, has_quoted_lines, seeks_remarks
    cdef WordSet names  # With the next, the layout's `inner_names`.
    cdef int name_cell
    cdef const char *start  # Of the block.
    cdef size_t line_start, written_start  # Of one line, in the block and as it is written.
    cdef int breaks  # Within the quotes of the row that is being cut.
    cdef bint has_gap  # Whether a blank follows one of its quotes.
    cdef int width  # Of the last row.
    cdef Separators separators
    cdef const char *resumed  # The row for which the separators stand ready.
    cdef const char *quote  # The first one from there on, or a place past the block.

    def __cinit__(self, layout):
        self.delimiter, self.odd_blanks = ord(layout.delimiter), layout.odd_blanks
        self.has_quoted_lines, self.seeks_remarks = layout.has_quoted_lines, layout.seeks_remarks
        if layout.inner_names:
            self.name_cell, self.names = layout.inner_names[0], WordSet(layout.inner_names[1])

    cdef int load(self, const char *start, const char *end) except -1:
        cdef const char *at = start
        cdef unsigned odd = self.delimiter == c'#'
        cdef char delimiter = self.delimiter
        while at < end and not odd:
            odd = has_others_below(at, c'$', c'\n', delimiter)
            at += 64
        self.is_bare, self.resumed, self.quote = not odd, NULL, NULL
        self.start, self.line_start, self.written_start = start, 0, 0
        self.has_hashes = odd and memchr(start, c'#', end - start) != NULL
        return 0

    cdef const char *cut(self, const char *at, const char *end, Cells *cells) except? NULL:
        return self.cut_row(at, end, cells)

    cdef inline const char *cut_row(self, const char *at, const char *end, Cells *cells) except? NULL:
        cdef Separators separators = self.separators
        cdef const char *start = at
        cdef const char *stop
        cdef uint64_t filled = 0
        cdef int cell = 0
        cdef bint is_bare = self.is_bare
        cdef char delimiter = self.delimiter
        if at != self.resumed:
            separators = Separators(at, find_either(at, delimiter, c'\n'))
            self.quote = NULL
        self.resumed, self.breaks, self.has_gap = NULL, 0, False
        while True:
            stop = next_separator(&separators, delimiter)
            cells.at[cell] = Cell(at, stop - at)
            if not is_bare and at != stop and not (
                stop <= self.quote and is_bare_edge(at[0]) and is_bare_edge((stop - 1)[0])
            ):
                stop = self.unwrap(cells.at + cell, stop, end, &separators)
                if stop == NULL:
                    return NULL
            filled |= <uint64_t> (cells.at[cell].length != 0) << (cell & 63)
            at = stop + 1
            if stop[0] == c'\n':
                break
            cell += 1
            if cell & 63 == 0:
                if cell == MOST_CELLS:
                    return self.refuse("a row has over 4,096 cells")
                cells.filled[(cell >> 6) - 1], filled = filled, 0
        cells.filled[cell >> 6], cells.words = filled, (cell >> 6) + 1
        cells.variant, cells.lines, self.width = cell + 1, 1 + self.breaks, cell + 1
        if self.breaks and self.has_gap:
            return self.refuse("a row with a line break has a blank after a quote")
        if self.breaks and self.names is not None and self.may_hold_rows(start, stop):
            return self.refuse("a quoted value holds what looks like further rows")
        if not filled and not any_filled(cells):  # Such a row is no event, whatever is ignored.
            cells.variant += 1ull << 32
        self.separators, self.resumed = separators, at
        if self.has_hashes and self.may_have_comment(start, stop):
            return self.refuse("a row has a # that may start a comment")
        return at

    cdef inline bint may_have_comment(self, const char *start, const char *stop) noexcept:
        """Return whether a row starts with #, or has no quote and ends with what may be a remark."""
        cdef const char *last = stop  # The start of its last cell.
        cdef Cell row = self.without_blanks(start, stop)
        if row.length and row.text[0] == c'#':
            return True
        if not self.seeks_remarks:
            return False
        while last > start and (last - 1)[0] != self.delimiter:
            last -= 1
        return find_text(last, stop, " # ", 3) != NULL and memchr(start, c'"', stop - start) == NULL

    cdef bint may_hold_rows(self, const char *at, const char *stop) except -1:
        """Return whether a later line of a row has several cells, and a known name in its place."""
        cdef Separators separators
        cdef Cell name = Cell(NO_TEXT, 0)
        cdef const char *separator
        cdef int cell = 0
        at = <const char *> memchr(at, c'\n', stop - at) + 1
        separators = Separators(at, find_either(at, self.delimiter, c'\n'))
        while at <= stop:
            separator = next_separator(&separators, self.delimiter)
            if cell == self.name_cell:
                name = Cell(at, separator - at)
            if cell == max(self.name_cell, 1) and self.names.may_have(name.text, name.length):
                return True
            at, cell = separator + 1, 0 if separator[0] == c'\n' else cell + 1
        return False

    cdef const char *unwrap(
        self, Cell *cell, const char *stop, const char *end, Separators *separators
    ) except? NULL:
        """Take the quotes and blanks off a cell. Return the separator after it, or NULL."""
        cdef const char *start = cell.text
        cdef const char *close = stop
        cdef bint has_doubled = False
        cdef int breaks = self.breaks
        if self.quote < start:
            self.find_quote(start, end)
        while start[0] == c' ' and start < stop:
            start += 1
        cdef bint has_quote = self.quote < stop
        if has_quote and start == self.quote:
            start += 1
            close = self.find_quote(start, end)
            while close[1] == c'"':
                close, has_doubled = self.find_quote(close + 2, end), True
            while stop < close and (stop[0] != c'\n' or (self.has_quoted_lines and close < end)):
                self.breaks += stop[0] == c'\n'
                stop = next_separator(separators, self.delimiter)
            if stop <= close or trimmed(close + 1, stop).length:
                return self.refuse("a cell's quote does not close at its end")
            self.has_gap |= stop > close + 1
        if has_quote:
            self.find_quote(stop, end)
        cell[0] = self.without_blanks(start, close)
        if cell.length == 0:
            return stop
        if cell.text[0] == c'"' and start[0] != c'"' and start[0] != c' ':
            return self.refuse("an unusual blank stands before a quote")
        if self.breaks > breaks and self.written is not None:
            self.restore_endings(cell)
        if has_doubled:
            self.undouble(cell)
        if start[0] == c'=' and cell.length > 2 and cell.text[1] == c'"' and cell.text[cell.length - 1] == c'"':
            # This is the spreadsheets' form of exact text, unless a blank comes after it.
            if (close - 1)[0] != c'"' or stop > close + 1 or memchr(cell.text + 2, c'"', cell.length - 3) != NULL:
                return self.refuse("a cell starts with = and has quotes")
            cell[0] = Cell(cell.text + 2, cell.length - 3)
        return stop

    cdef inline Cell without_blanks(self, const char *start, const char *end) noexcept:
        cdef Cell cell = trimmed(start, end)
        while cell.length and self.is_odd_blank(cell.text):
            cell = trimmed(cell.text + character_length(cell.text[0]), cell.text + cell.length)
        while cell.length and self.is_odd_blank(end := previous_character(cell.text + cell.length, cell.text)):
            cell = trimmed(cell.text, end)
        return cell

    cdef int restore_endings(self, Cell *cell) except -1:
        """Give a cell's line breaks the endings that they have in the file."""
        cdef size_t first = self.written_offset(cell.text), last = self.written_offset(cell.text + cell.length)
        cdef char *text = self.reserve(last - first)
        memcpy(text, <const char *> self.written + first, last - first)
        self.free, cell[0] = text + (last - first), Cell(text, last - first)
        return 0

    cdef size_t written_offset(self, const char *at) except? 0:
        """Return where a place in the block lies in the block as it is written."""
        cdef const char *written = self.written
        cdef const char *line_feed
        cdef size_t ending, offset = at - self.start
        if offset < self.line_start:
            self.line_start = self.written_start = 0
        while True:
            line_feed = <const char *> memchr(self.start + self.line_start, c'\n', offset - self.line_start)
            ending = self.written_start + ((at if line_feed == NULL else line_feed) - self.start - self.line_start)
            if ending >= <size_t> len(self.written):
                raise ValueError("the block is not the one that is written")
            if line_feed == NULL:
                return ending
            self.line_start = line_feed + 1 - self.start
            self.written_start = ending + 1 + (written[ending] == c'\r' and written[ending + 1] == c'\n')

    cdef inline const char *find_quote(self, const char *at, const char *end) noexcept:
        self.quote = <const char *> memchr(at, c'"', end - at)
        if self.quote == NULL:
            self.quote = end
        return self.quote

    cdef inline bint is_odd_blank(self, const char *at) noexcept:
        return not is_bare_edge(at[0]) and <Py_UCS4> code_point(at) in self.odd_blanks

    cdef int undouble(self, Cell *cell) except -1:
        cdef char *text = self.reserve(cell.length)
        cdef size_t at = 0
        while at < cell.length:
            self.free[0] = cell.text[at]
            self.free += 1
            at += 1 + (cell.text[at] == c'"')
        cell[0] = Cell(text, self.free - text)
        return 0

    cdef list present(self, Cells *cells):
        return list(range(self.width))


cdef bint any_filled(Cells *cells) noexcept:
    cdef uint64_t filled = 0
    for number in range(cells.words):
        filled |= cells.filled[number]
    return filled != 0
