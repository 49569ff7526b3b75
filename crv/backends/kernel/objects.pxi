# Cuts the layout `JsonObjects`, and the members within a cell. Each path gets a cell when it first
# comes. Objects that are keyed by ids have new paths without end, so once there are many, a member
# that no one can ask for is *spare*: it is only checked for its syntax. So is such a member
# whose key is repeated.

cdef enum:
    MOST_JSON_DEPTH = 32
    KEY_GUESSES = 64
    NO_CELL = -1
    SPARE = -2
    LEADING_OBJECT = 4 * MOST_CELLS  # Added to its cell in a variant, where no other cell is so high.
    MOST_SPARES = (1 << 16) - MOST_CELLS  # In one record. The reader limits an event's values.

cdef enum Sparing:  # What becomes of a member that could be spare.
    SKIPS
    LENDS  # It has a cell for one record.
    KEEPS

cdef struct KeyGuess:  # The key of logfmt that last came after some cell's, with its `=`.
    char text[16]
    int length, cell  # The length is 0 if there is none.

cdef ByteRanges LOGFMT_KEY
add_range(&LOGFMT_KEY, c'#', c'<')
add_range(&LOGFMT_KEY, c'>', c'~')
cdef bytes PADDED_TRUE = b"true" + NO_TEXT_OWNER
cdef const char *LOGFMT_TRUE = PADDED_TRUE


cdef inline const char *skip_unquoted(const char *at, const char *end) noexcept:
    """Return the next blank or control character, or `end`."""
    cdef unsigned found
    while at < end:
        found = lanes_below(at, c'!') | lanes_equal(at, 0x7F)
        if not found:
            at += 16
            continue
        at += lowest_bit(found)
        if likely(not at[0] & 0x80) or at >= end or (<Py_UCS4> code_point(at)).isspace():
            break
        at += character_length(at[0])
    return min(at, end)


cdef inline bint is_guessed(const KeyGuess *guess, const char *at, const char *end) noexcept:
    cdef uint64_t differs = (load_word(at) ^ load_word(guess.text)) & head_mask(guess.length)
    if guess.length > 8:
        differs |= (load_word(at + 8) ^ load_word(guess.text + 8)) & head_mask(guess.length - 8)
    return not differs and 0 < guess.length <= end - at


cdef inline const char *skip_digits(const char *at) noexcept:
    """Return the end of a run of digits, or NULL if there is none."""
    cdef const char *start = at
    while c'0' <= at[0] <= c'9':
        at += 1
    return at if at > start else NULL


cdef inline const char *skip_numeral(const char *at) noexcept:
    at += at[0] == c'-'
    at = at + 1 if at[0] == c'0' else skip_digits(at)
    if at != NULL and at[0] == c'.':
        at = skip_digits(at + 1)
    if at != NULL and (at[0] == c'e' or at[0] == c'E'):
        at = skip_digits(at + 1 + (at[1] == c'+' or at[1] == c'-'))
    return at


cdef inline const char *skip_constant(const char *at) noexcept:
    """Return the end of a boolean, or of what Python writes for a float that JSON lacks, or NULL."""
    if memcmp(at, b"true", 4) == 0 or memcmp(at, b"false", 5) == 0:
        return at + 4 + (at[0] == c'f')
    if memcmp(at, b"NaN", 3) == 0:
        return at + 3
    at += at[0] == c'-'
    return at + 8 if memcmp(at, b"Infinity", 8) == 0 else NULL


cdef inline const char *skip_unescaped(const char *at) noexcept:
    """Return the next quote, backslash or control character. The padding has one."""
    cdef unsigned found
    while True:
        found = lanes_equal(at, c'"') | lanes_equal(at, c'\\') | (lanes_below(at, c' ') & ~lanes_below(at, 0))
        if found:
            return at + lowest_bit(found)
        at += 16


cdef inline int hex_code(const char *at) noexcept:
    """Return the value of four hexadecimal digits, or -1."""
    cdef int code = 0
    for digit in range(4):
        if c'0' <= at[digit] <= c'9':
            code = 16 * code + at[digit] - c'0'
        elif c'a' <= at[digit] | 32 <= c'f':
            code = 16 * code + (at[digit] | 32) - c'a' + 10
        else:
            return -1
    return code


cdef inline int escaped_code(const char **at) noexcept:
    """Pass an escape and return its code point, or 0 for NUL, half a pair, or a bad escape."""
    cdef const char *letters = b'"\\/bfnrt'
    cdef const char *meanings = b'"\\/\b\f\n\r\t'
    cdef int low, code = at[0][1]
    at[0] += 2
    if code != c'u':
        for low in range(8):
            if letters[low] == code:
                return meanings[low]
        return 0
    code = hex_code(at[0])
    at[0] += 4
    if not 0xD800 <= code < 0xE000:
        return max(code, 0)
    low = hex_code(at[0] + 2) if at[0][0] == c'\\' and at[0][1] == c'u' else -1
    at[0] += 6
    return 0x10000 + (code - 0xD800 << 10) + low - 0xDC00 if code < 0xDC00 <= low < 0xE000 else 0


cdef inline char *put_utf8(char *at, int code) noexcept:
    cdef int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    cdef int number
    at[0] = (0xFF80 >> more if more else 0) | code >> 6 * more
    for number in range(1, more + 1):
        at[number] = 0x80 | (code >> 6 * (more - number) & 0x3F)
    return at + more + 1


@cython.final
cdef class JsonCutter(Cutter):
    cdef bint is_in_array
    cdef WordSet barred
    cdef void *host  # The Cutter whose pages and ignored cells it uses: itself, or the record's.
    cdef KeyTable columns  # From a key or a position, and its parent's cell, to a cell.
    cdef list known_paths  # Of each cell.
    cdef WordSet fields  # The keys that are never spare. With None, none is.
    cdef Py_ssize_t first, kept  # Its first cell, and the first that spare members do not get.
    cdef Sparing sparing
    # For the record and then for each cell, a bit for spare scalars in it and one for spare objects
    # and arrays. It is set once such a member has been ignored. Until then they make a new shape.
    cdef uint8_t takes_spares[MOST_CELLS + 1]
    cdef dict lent  # The parent and the bit of each cell that was lent.
    cdef int spares  # In the record.
    cdef bint has_new_spares  # Whether a bit is missing for one of those.
    cdef uint64_t serial  # Of the record that is being cut.
    cdef uint64_t serials[MOST_CELLS]  # Of the last record that had each cell.
    cdef int32_t order[MOST_CELLS]  # Its cells, negated by ~ for objects and arrays.
    cdef KeyGuess guesses[KEY_GUESSES + 1][2]  # The latest two after each cell, and at the start.
    cdef int count
    cdef int limit  # Its cells stay below this.
    cdef const char *end
    cdef const char *reached  # How far the last attempt got, if it failed.

    def __cinit__(self, layout):
        self.is_in_array, self.columns, self.known_paths = layout.is_in_array, KeyTable(), []
        self.host, self.limit = <void *> self, MOST_CELLS
        self.lent, self.barred = {}, layout.barred_keys and WordSet(layout.barred_keys)

    cdef inline void start_record(self, const char *end) noexcept:
        self.end, self.serial, self.count = end, self.serial + 1, 0
        self.spares, self.has_new_spares = 0, False

    cdef const char *cut(self, const char *at, const char *end, Cells *cells) except? NULL:
        cdef const char *start = at
        cdef int commas = 0
        self.start_record(end)
        cells.variant = cells.order = cells.filled[0] = cells.lines = 0
        cells.words = 1
        at = self.skip_blanks(at, cells)
        while at[0] == c',':
            at, commas = self.skip_blanks(at + 1, cells), commas + 1
        cells.ahead = cells.lines
        if at[0] == c'{' and (commas == 1 or not self.is_in_array):
            at = self.members(at, -1, 0, cells)
        else:
            at = self.fail(at)
        self.is_starved = at == NULL and self.reached >= end
        return at if at != NULL and at - start <= LONGEST_RECORD else NULL

    cdef inline const char *fail(self, const char *at) noexcept:
        self.reached = at
        return NULL

    cdef inline const char *fail_for(self, const char *at, const char *refusal) noexcept:
        self.reached = at
        return (<Cutter> self.host).refuse(refusal)

    cdef inline const char *skip_blanks(self, const char *at, Cells *cells) noexcept:
        at += at[0] == c' '
        while <uint8_t> at[0] <= c' ' and at[0] in b" \t\n" and at < self.end:
            cells.lines += at[0] == c'\n'
            at += 1
        return at

    cdef const char *members(self, const char *at, int parent, int depth, Cells *cells) except? NULL:
        """Cut the object or the array that opens here, and return its end.

        The objects with which a record starts are part of its shape even if they are ignored, and
        so is whether it has nothing else, since a reader may take their keys for events' names.
        """
        cdef char closer = at[0] + 2
        cdef Cell key = Cell(NO_TEXT, 0)
        cdef Cell value = key
        cdef uint64_t position = 0
        cdef int cell
        cdef bint is_nested, has_only_objects = depth == 0
        at = self.skip_blanks(at + 1, cells)
        if at[0] == closer:
            return at + 1
        while True:
            if closer == c']':
                position += 1
            else:
                at = self.string(at, &key) if at[0] == c'"' else self.fail(at)
                if at == NULL:
                    return NULL
                if self.barred is not None and self.is_barred(key):
                    return self.fail_for(at, "an event has a key that the event path may pick too")
                at = self.skip_blanks(at, cells)
                if at[0] != c':':
                    return self.fail(at)
                at = self.skip_blanks(at + 1, cells)
            is_nested = at[0] == c'{' or at[0] == c'['
            cell = self.count_spare() if parent == SPARE else self.column(key, parent, position, is_nested, cells)
            if cell == NO_CELL:
                return self.fail(at)
            if cell != SPARE:
                self.note(cell, ~cell if is_nested else cell, cells)
            has_only_objects &= at[0] == c'{'
            if has_only_objects:
                cells.variant = mix(cells.variant + cell + LEADING_OBJECT, SCRAMBLE)
            if not is_nested:
                at = self.scalar(at, &value)
                if cell != SPARE:
                    set_cell(cells, cell, value.text, value.length)
            elif depth < MOST_JSON_DEPTH:
                at = self.members(at, cell, depth + 1, cells)
            else:
                return self.fail_for(at, "an object is nested over 32 deep")
            if at == NULL:
                return NULL
            at = self.skip_blanks(at, cells)
            if at[0] == closer:
                cells.variant += has_only_objects
                return at + 1
            if at[0] != c',':
                return self.fail(at)
            at = self.skip_blanks(at + 1, cells)

    cdef bint pairs(self, const char *at, const char *end, Cells *cells) except -1:
        """Cut logfmt. Return False unless its keys are ASCII and spaces part its pairs."""
        cdef Cell key, value
        cdef bint has_value = False
        cdef int cell
        cdef KeyGuess *guesses = self.guesses[KEY_GUESSES]
        cdef KeyGuess *guess
        while at < end:
            guess = guesses if is_guessed(guesses, at, end) else guesses + 1 if is_guessed(guesses + 1, at, end) else NULL
            key = Cell(at, guess.length - 1 if guess != NULL else skip_ranges(at, end, &LOGFMT_KEY) - at)
            at, value = at + key.length, Cell(LOGFMT_TRUE, 4)
            if at < end and at[0] == c'=':
                has_value = True
                if at + 1 < end and at[1] == c'"':
                    at = self.string(at + 1, &value)
                else:
                    value.text, at = at + 1, skip_unquoted(at + 1, end)
                    value.length = at - value.text
            if at == NULL or at > end or (at < end and at[0] != c' ') or not key.length:
                return False
            if guess != NULL and self.serials[guess.cell] != self.serial:
                cell = self.claim(guess.cell)
            else:
                cell = self.column(key, -1, 0, False, cells)
            while at < end and at[0] == c' ':
                at += 1
            if cell == SPARE:
                continue
            if cell == NO_CELL:
                return False
            if guess == NULL and key.length < sizeof(guess.text) and self.sparing != LENDS:
                guesses[1] = guesses[0]
                memcpy(guesses.text, key.text, sizeof(guess.text))
                guesses.text[key.length], guesses.length, guesses.cell = c'=', key.length + 1, cell
            guesses = self.guesses[<unsigned> cell % KEY_GUESSES]
            self.note(cell, cell, cells)
            set_cell(cells, cell, value.text, value.length)
        return has_value

    cdef inline int column(self, Cell key, int parent, uint64_t position, bint is_nested, Cells *cells) except -3:
        """Return a member's cell, SPARE, or NO_CELL if there is no room or the record has it twice."""
        cdef Key *known = self.columns.entry(key.text, key.length, parent, 2 * position + is_nested)
        if likely(known.value != NULL and self.serials[known.number] != self.serial):
            return self.claim(known.number)
        return self.new_column(key, parent, position, is_nested, known.value != NULL, cells)

    cdef inline int count_spare(self) noexcept:
        self.spares += 1
        return SPARE if self.spares < MOST_SPARES else NO_CELL

    cdef inline int claim(self, int cell) noexcept:
        if cell >= self.limit:
            (<Cutter> self.host).refuse("the objects have too many different keys")
            return NO_CELL
        self.serials[cell] = self.serial
        return cell

    cdef inline void note(self, int cell, int entry, Cells *cells) noexcept:
        self.order[self.count] = entry
        self.count += 1
        cells.order = (cells.order ^ cells.order >> 29) * SCRAMBLE + entry + 2 * MOST_CELLS
        if not (<Cutter> self.host).ignored[cell >> 6] >> (cell & 63) & 1:
            cells.variant = mix(cells.variant + entry + 2 * MOST_CELLS, SCRAMBLE)

    cdef inline const char *scalar(self, const char *at, Cell *value) except? NULL:
        if at[0] == c'"':
            return self.string(at, value)
        cdef const char *stop = skip_numeral(at)
        if stop == NULL:
            if memcmp(at, b"null", 4) == 0:
                value[0] = Cell(at, 0)
                return at + 4
            stop = skip_constant(at)
            if stop == NULL:
                return self.fail(at)
        value[0] = Cell(at, stop - at)
        return stop

    cdef inline const char *string(self, const char *at, Cell *value) except? NULL:
        cdef const char *stop = skip_unescaped(at + 1)
        if likely(stop[0] == c'"'):
            value[0] = Cell(at + 1, stop - at - 1)
            return stop + 1
        return self.escaped_string(at + 1, stop, value)

    cdef const char *escaped_string(self, const char *at, const char *stop, Cell *value) except? NULL:
        cdef const char *close = stop
        cdef int code
        while close[0] == c'\\':
            close = skip_unescaped(close + 2)
        if close[0] != c'"':
            return self.fail(close)
        cdef char *text = (<Cutter> self.host).reserve(close - at)
        cdef char *free = text
        while True:
            memcpy(free, at, stop - at)
            free += stop - at
            if stop == close:
                break
            code = escaped_code(&stop)
            if not code:
                return self.fail_for(at, "a text has \\u0000, half a surrogate pair or a bad escape")
            free, at, stop = put_utf8(free, code), stop, skip_unescaped(stop)
        (<Cutter> self.host).free, value[0] = free, Cell(text, free - text)
        return close + 1

    cdef int new_column(self, Cell key, int parent, uint64_t position, bint is_nested, bint is_repeated, Cells *cells) except -3:
        cdef int cell = len(self.known_paths)
        cdef bint is_spare = self.fields is not None and (is_repeated or cell >= self.kept) and not self.is_asked_for(key, position)
        if is_repeated and (self.sparing == KEEPS or not is_spare):
            (<Cutter> self.host).refuse("an object has a key twice")
            return NO_CELL
        if is_spare and self.sparing == SKIPS:
            cells.order = cells.order * SCRAMBLE + 1  # So it fits no shape that needs all its cells.
            if not self.takes_spares[parent + 1] >> is_nested & 1:
                cells.variant, self.has_new_spares = mix(cells.variant + 1, SCRAMBLE), True
            return self.count_spare()
        if cell < self.limit:
            step = position - 1 if position else key.text[:key.length].decode()
            self.known_paths.append((*(self.known_paths[parent] if parent >= 0 else ()), step))
            if self.sparing == LENDS:
                self.lent[cell] = parent, 1 << is_nested
            else:
                self.columns.put(key.text, key.length, parent, 2 * position + is_nested, None).number = cell
        return self.claim(cell)

    cdef bint is_barred(self, Cell key) except -1:
        cdef size_t local = key.length  # Where its name starts, after any namespace.
        while local and key.text[local - 1] != c':':
            local -= 1
        return self.barred.may_have(key.text + local, key.length - local)

    cdef inline bint is_asked_for(self, Cell key, uint64_t position) except -1:
        cdef char digits[LONGEST_NUMERAL]
        if position:
            key.text = write_numeral(Decimal(position - 1, 0), digits + <int> LONGEST_NUMERAL)
            key.length = digits + <int> LONGEST_NUMERAL - key.text
        return self.fields.may_have(key.text, key.length)

    cdef int know_fields(self, WordSet fields, Py_ssize_t kept) except -1:
        self.fields, self.kept = fields, self.first + min(kept, (self.limit - self.first) // 2)
        memset(self.takes_spares, 0, sizeof(self.takes_spares))
        return 0

    cdef bint ignore_lent(self, cell) except -1:
        """Accept spare members like the one that this cell was lent to. Return False if it was not."""
        if cell not in self.lent:
            return False
        parent, bit = self.lent[cell]
        if parent not in self.lent:
            self.takes_spares[<int> parent + 1] |= <int> bit
        return True

    cdef list present(self, Cells *cells):
        return [self.order[number] for number in range(self.count) if self.order[number] >= 0]

    cdef int list_filled(self, Cells *cells, int32_t *numbers) noexcept:
        cdef int number, count = 0
        for number in range(self.count):
            numbers[count] = self.order[number]
            count += self.order[number] >= 0 and is_filled(cells, self.order[number])
        return count

    cdef dict paths(self):
        cells = [max(self.order[number], ~self.order[number]) for number in range(self.count)]
        return {cell: self.known_paths[cell] for cell in cells}
