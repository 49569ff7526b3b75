# What is done to a record's cells after it is cut: the steps `Search` and `Members` of a layout.


cdef class CellStep:
    cdef int cell
    cdef const char *refusal  # Why it may leave a record to the reader.

    cdef bint run(self, Cells *cells) except -1:
        """Fill further cells. Return False if the record is to be left to the reader."""
        return False


@cython.final
cdef class CellMembers(CellStep):
    cdef JsonCutter members
    cdef bint is_json

    def __cinit__(self, step, Cutter host not None):
        self.cell, self.is_json = step.cell, step.format == "json"
        self.refusal = "a record has JSON or logfmt that is broken or unusual"
        self.members = JsonCutter(layouts.JsonObjects(False))
        self.members.host = <void *> host
        self.members.first = layouts.INNER_CELLS if step.is_inner else 64
        self.members.known_paths = [None] * self.members.first
        if not step.is_inner:
            self.members.limit = layouts.INNER_CELLS
        elif isinstance(host, JsonCutter):
            (<JsonCutter> host).limit = layouts.INNER_CELLS

    cdef bint run(self, Cells *cells) except -1:
        cdef Cell text = cells.at[self.cell]
        cdef const char *end = text.text + text.length
        self.members.start_record(end)
        if not is_filled(cells, self.cell):
            return True
        if not self.is_json:
            return self.members.pairs(text.text, end, cells)
        cdef int lines = cells.lines  # A line break within the cell was an escape in the file.
        cdef bint is_whole = text.text[0] == c'{' and self.members.members(text.text, -1, 0, cells) == end
        cells.lines = lines
        return is_whole


cdef struct Sought:  # One pattern of a search.
    void *regex
    void *words  # A list of CompiledRegex.
    void *hidden  # A list with the numbers of the patterns that may be near if this is the taker.


@cython.final
cdef class CellSearch(CellStep):
    cdef int first_cell, count
    cdef Sought *sought  # One more entry stands for a text in which no pattern is found.
    cdef bint tries_all
    cdef Cutter uncolouring  # If colour codes are dropped, it keeps the text without them.
    cdef list owned
    cdef bytearray findings, folded
    cdef uint64_t untrimmed
    cdef Matching matching

    def __cinit__(self, int number, search, list patterns not None, list words, Cutter host not None):
        self.uncolouring = host if search.drops_colours else None
        self.cell, self.first_cell = search.cell, MOST_CELLS + 64 * number
        self.refusal = "a pattern backtracks too much, or the text that it tests is too long"
        self.count, self.tries_all = len(patterns), words is not None
        hidden = [*map(list, search.hidden or [()] * len(patterns)), list(range(len(words or ())))]
        self.owned = [patterns, words, hidden]
        self.sought = <Sought *> zeroed(self.count + 1, sizeof(Sought))
        for number in range(self.count + 1):
            self.sought[number].hidden = <void *> hidden[number] if hidden[number] else NULL
        for number in range(self.count):
            self.sought[number].regex = <void *> patterns[number]
            self.sought[number].words = <void *> words[number] if words else NULL
        self.findings, self.folded = bytearray(len(patterns)), bytearray()
        self.untrimmed = sum([1 << cell for cell in set(search.untrimmed) if cell < 64])

    def __dealloc__(self):
        PyMem_RawFree(self.sought)

    cdef bint run(self, Cells *cells) except -1:
        cdef Cell text = cells.at[self.cell] if is_filled(cells, self.cell) else Cell(NO_TEXT, 0)
        cdef char *findings = self.findings
        cdef Finding finding
        cdef int number, taker = self.count
        cells.filled[self.first_cell >> 6] = 0
        if self.uncolouring is not None and memchr(text.text, COLOUR_START, text.length) != NULL:
            text.text = self.uncolouring.without_colours(text.text, text.text + text.length)
            text.length = self.uncolouring.free - text.text
        if not taker:
            cells.variant += hash_bytes(text.text, text.length) + text.length
        for number in range(self.count):
            finding = (<CompiledRegex> self.sought[number].regex).search(&self.matching, text.text, text.text + text.length)
            if finding == UNDECIDED:
                return False
            findings[number] = finding
            if finding == FOUND:
                cells.variant = mix(cells.variant + 4 * number + FOUND, SCRAMBLE)
                if number < taker:
                    taker = number
                    self.take_groups(<CompiledRegex> self.sought[number].regex, cells)
                if not self.tries_all:
                    break
        if self.sought[taker].hidden != NULL and not self.find_near(<list> self.sought[taker].hidden, text, cells):
            return False
        cells.variant = mix(mix(cells.variant + 3, SCRAMBLE) + cells.filled[self.first_cell >> 6], SCRAMBLE)
        return True

    cdef bytes found(self):
        """Return what the last run found for each pattern. It left out those that it need not try."""
        cdef Py_ssize_t tried = 0 if self.tries_all else self.findings.find(FOUND) + 1
        return bytes(self.findings[:tried or self.count]).ljust(self.count, b"\0")

    cdef bint find_near(self, list numbers, Cell text, Cells *cells) except -1:
        """Note which of some patterns are near. Return False if that cannot be decided."""
        cdef Cell folded = Cell(NULL, 0)
        cdef char *findings = self.findings
        cdef Finding finding
        cdef Py_ssize_t number
        for number in numbers:
            finding = ABSENT if findings[number] else self.find_words(<list> self.sought[number].words, text, &folded)
            if finding == UNDECIDED:
                return False
            if finding == NEAR:
                findings[number], cells.variant = NEAR, mix(cells.variant + 4 * number + NEAR, SCRAMBLE)
        return True

    cdef inline void take_groups(self, CompiledRegex regex, Cells *cells) noexcept:
        cdef uint64_t closed = self.matching.closed
        cdef const char **marks
        cdef Cell *groups = cells.at + self.first_cell
        cdef Cell group
        cdef uint64_t filled = 0
        cdef int cell
        while closed:
            marks, cell = self.matching.marks + 2 * lowest_bit(closed), regex.cells[lowest_bit(closed)]
            closed &= closed - 1
            group = Cell(marks[0], marks[1] - marks[0]) if self.untrimmed >> cell & 1 else trimmed(marks[0], marks[1])
            groups[cell] = group
            filled |= <uint64_t> (group.length != 0) << cell
        cells.filled[self.first_cell >> 6] = filled

    cdef inline Finding find_words(self, list words, Cell text, Cell *folded) except? UNDECIDED:
        cdef Finding finding = ABSENT
        cdef Py_ssize_t number
        if len(words) and folded.text == NULL:
            self.fold(text, folded)
        for number in range(len(words)):
            finding = (<CompiledRegex> words[number]).search(&self.matching, folded.text, folded.text + folded.length)
            if finding != FOUND:
                break
        return NEAR if finding == FOUND else finding

    cdef inline int fold(self, Cell text, Cell *folded) except -1:
        if <size_t> len(self.folded) < text.length + PADDING:
            self.folded = bytearray(2 * text.length + PADDING)
        if not lower_ascii(text.text, text.length, self.folded):
            self.folded = bytearray(text.text[:text.length].decode().casefold().encode() + bytes(PADDING))
            text.length = len(self.folded) - PADDING
        folded[0] = Cell(self.folded, text.length)
        return 0


cdef object compile_step(int number, search, Cutter cutter):
    """Return a CellStep, or None if the matcher cannot run one of its expressions."""
    if isinstance(search, layouts.Members):
        return CellMembers(search, cutter)
    patterns = [compile_pattern(pattern) for pattern in search.patterns]
    words = [[compile_pattern(layouts.Pattern(word)) for word in own] for own in search.words or ()]
    if None in patterns or any([None in own for own in words]):
        return None
    return CellSearch(number, search, patterns, None if search.words is None else words, cutter)
