# Saves scanned events as rows in a file, and spells those rows as text.
#
# The file is a series of pages, each after its length in 8 bytes. A row is the count of its
# values in 4 bytes, its position in 8, and its values, of which the name is the first. Each comes
# after the number of its field and its length, which take 1 byte or 1 + 4.

cdef enum:
    SPOOL_PAGE_BYTES = 1 << 18
    WIDE_MARK = 255  # In place of a number, it says that 4 bytes follow.
    IS_SCANNED = 1 << 30  # Added to the count of a row that a scanner cut, so that it is UTF-8.
    # What a byte of a value calls for.
    ESCAPED = 1
    QUOTED = 2
    REFUSED = 4

cdef struct Joint:  # The fixed text before one field's value.
    Cell first, later  # In a row's first field, and in any other. NULL if it has no spelling.
    int place  # In a table, its column. Otherwise 0.

cdef struct SpooledValue:
    Cell cell
    uint32_t field

cdef struct Buffer:
    char *data
    size_t length, room


cdef inline char *buffer_room(Buffer *buffer, size_t length) except NULL nogil:
    """Return the end of a buffer, with room for so many more bytes and some to spare."""
    cdef char *grown
    if buffer.length + length + PADDING > buffer.room:
        grown = <char *> PyMem_RawRealloc(buffer.data, 2 * (buffer.length + length + PADDING))
        if grown == NULL:
            out_of_memory()
        buffer.data, buffer.room = grown, 2 * (buffer.length + length + PADDING)
    return buffer.data + buffer.length


cdef inline char *copy_padded(char *to, const char *text, size_t length) noexcept nogil:
    """Copy text, and return the copy's end. Both must be followed by 16 bytes to spare."""
    if length <= 16:
        memcpy(to, text, 16)
    else:
        memcpy(to, text, length)
    return to + length


@cython.final
cdef class RowSpool(Consumer):
    """A target has the number of each value's field.

    `digest` depends on the order of the rows, but not on that of their values. Each full page is
    given to `write`, unless that is None.
    """

    cdef object write
    cdef bint keeps_rows
    cdef Buffer page
    cdef readonly uint64_t digest

    def __cinit__(self, write):
        self.write, self.keeps_rows = write, write is not None

    def __dealloc__(self):
        PyMem_RawFree(self.page.data)

    def add(self, target, values, int64_t position):
        """Add a row that no scanner has cut. No scan may be under way."""
        cdef Value value
        cdef bytes padded
        cdef uint64_t total = 0
        self.start_row(len(values), position)
        for field, text in zip(target, values, strict=True):
            padded = text.encode(errors="surrogatepass") + NO_TEXT_OWNER
            value = Value(padded, len(padded) - PADDING, ALL_BITS)
            value.word = ALL_BITS if "\0" in text else short_text(value.text, value.length)
            total += self.add_value(&value, field)
        self.digest = mix(self.digest + total, SCRAMBLE)
        if self.page.length > SPOOL_PAGE_BYTES:
            self.flush()

    cpdef int flush(self) except -1:
        if self.page.length:
            self.write(self.page.length.to_bytes(8, "little") + self.page.data[:self.page.length])
            self.page.length = 0
        return 0

    cdef list prepare(self, Route *route, target):
        arguments = [(at, field, AS_TEXT) for at, field in enumerate(target)]
        return arguments if len(arguments) <= MOST_CELLS else None

    cdef int consume(self, ScannedEvent *batch, int size) except -1 nogil:
        cdef ScannedEvent *event
        cdef uint64_t total
        cdef int number, position
        for number in range(size):
            event, total = batch + number, 0
            self.start_row(event.route.count + IS_SCANNED, event.line)
            for position in range(event.route.count):
                total += self.add_value(event.values + position, event.route.arguments[position].slot)
            self.digest = mix(self.digest + total, SCRAMBLE)
        self.events += size
        if self.page.length > SPOOL_PAGE_BYTES:
            with gil:
                self.flush()
        return size

    cdef inline int start_row(self, int32_t count, int64_t position) except -1 nogil:
        cdef char *at
        if self.keeps_rows:
            at = buffer_room(&self.page, 12)
            memcpy(at, &count, 4)
            memcpy(at + 4, &position, 8)
            self.page.length += 12
        return 0

    cdef inline uint64_t add_value(self, Value *value, int32_t field) except? 0 nogil:
        """Add a value to the row, and return its share of the digest."""
        cdef uint32_t length = value.length
        cdef char *at
        if self.keeps_rows:
            at = spool_number(spool_number(buffer_room(&self.page, length + 10), field), length)
            at = copy_padded(at, value.text, length)
            self.page.length = at - self.page.data
        return mix(hash_value(value) ^ field * SCRAMBLE, SCRAMBLE)


@cython.final
cdef class RowSpeller:
    """Spells a spool's rows by a `crv.trace.templates.RowTemplate`. Without one, it spells none.

    `reordered` collects the first names of the rows whose values a table puts in another order.
    """

    cdef list owned
    cdef Joint *joints  # For each field.
    cdef Cell head, close, tail, bare_tail
    cdef int last_place
    cdef size_t longest_joint
    cdef uint8_t inner[256]
    cdef uint8_t first[256]
    cdef uint8_t last[256]
    cdef char escapes[128][8]  # The length of each, and its bytes.
    cdef str odd_edges
    cdef bint takes_numerals
    cdef Buffer values, text
    cdef readonly list reordered
    cdef KeyTable reordered_names
    cdef size_t most_reordered

    def __cinit__(self, template=None, size_t most_reordered=0):
        cdef bytes text
        self.owned, self.reordered, self.reordered_names, self.most_reordered = [], [], KeyTable(), most_reordered
        if template is None:
            return
        self.head, self.close = self.keep(template.head), self.keep(template.close)
        self.tail, self.bare_tail = self.keep(template.tail), self.keep(template.bare_tail)
        self.joints = <Joint *> zeroed(len(template.joints) + 1, sizeof(Joint))
        for field, joint in enumerate(template.joints, 1):
            if joint is not None:
                self.joints[field] = Joint(self.keep(joint.first), self.keep(joint.later), joint.place)
                self.last_place = max(self.last_place, <int> joint.place)
        escaping = template.escaping
        for flag, members in ((QUOTED, escaping.quoted), (REFUSED, escaping.refused)):
            for byte in members:
                self.inner[byte] |= flag
        for byte in escaping.refused_first:
            self.first[byte] = REFUSED
        for byte in escaping.refused_last:
            self.last[byte] = REFUSED
        for byte, text in escaping.escapes.items():
            self.inner[byte] |= ESCAPED if len(text) < 8 else REFUSED
            self.escapes[byte & 127][0] = min(len(text), 7)
            memcpy(self.escapes[byte & 127] + 1, <const char *> text, min(len(text), 7))
        self.odd_edges, self.takes_numerals = escaping.odd_edges, escaping.takes_numerals

    def __dealloc__(self):
        PyMem_RawFree(self.joints)
        PyMem_RawFree(self.values.data)
        PyMem_RawFree(self.text.data)

    cdef Cell keep(self, bytes text) except *:
        cdef bytes padded = text + NO_TEXT_OWNER
        self.owned.append(padded)
        self.longest_joint = max(self.longest_joint, <size_t> len(text))
        return Cell(padded, len(text))

    def spell(self, bytes page not None):
        """Return a list of text, and of each row that has no spelling: fields, a position, values."""
        cdef bytes padded = page + NO_TEXT_OWNER
        cdef const char *at = padded
        cdef const char *end = at + len(page)
        cdef const char *start
        cdef int32_t head
        cdef int64_t position
        cdef SpooledValue *values
        cdef int number, count
        cdef list spelled = []
        while at < end:
            memcpy(&head, at, 4)
            memcpy(&position, at + 4, 8)
            start, at, count = at + 12, at + 12, head & ~IS_SCANNED
            values = <SpooledValue *> buffer_room(&self.values, count * sizeof(SpooledValue))
            for number in range(count):
                at = read_spooled(at, values + number)
            if self.last_place:
                self.put_in_places(values, count)
            if head & IS_SCANNED and self.joints != NULL and self.add_row(values, count):
                continue
            self.hand_over(spelled)
            fields, texts = [], []
            for number in range(count):
                start = read_spooled(start, values)
                fields.append(values.field)
                texts.append(values.cell.text[:values.cell.length].decode("utf-8", "surrogatepass"))
            spelled.append((tuple(fields), position, texts))
        self.hand_over(spelled)
        return spelled

    cdef inline int put_in_places(self, SpooledValue *values, int count) except -1:
        """Sort a row's values by their columns (an insertion sort), and note if any moves."""
        cdef Cell name = values.cell
        cdef bint has_moved = False
        cdef int number, at
        for number in range(2, count):
            at = number
            while self.joints[values[at - 1].field].place > self.joints[values[at].field].place:
                values[at - 1], values[at] = values[at], values[at - 1]
                at, has_moved = at - 1, True
        if has_moved and self.reordered_names.count < self.most_reordered:
            if self.reordered_names.entry(name.text, name.length, 0, 0).value == NULL:
                self.reordered_names.put(name.text, name.length, 0, 0, None)
                self.reordered.append(name.text[:name.length].decode("utf-8", "surrogatepass"))
        return 0

    cdef int hand_over(self, list spelled) except -1:
        if self.text.length:
            spelled.append(self.text.data[:self.text.length])
            self.text.length = 0
        return 0

    cdef inline bint add_row(self, SpooledValue *values, int count) except -1:
        cdef size_t length = self.last_place + 2 * (count + 1) * self.longest_joint
        cdef Joint *joint
        cdef Cell text
        cdef int number, place = 0
        for number in range(count):
            length += 7 * values[number].cell.length + 2
        cdef char *at = copy_padded(buffer_room(&self.text, length), self.head.text, self.head.length)
        at = self.add_value(at, values.cell)
        for number in range(1, count):
            joint = self.joints + values[number].field
            text = joint.first if number == 1 else joint.later
            if at == NULL or text.text == NULL:
                return False
            at = copy_padded(self.add_gap(at, joint.place - place), text.text, text.length)
            at, place = self.add_value(at, values[number].cell), joint.place
        if at == NULL:
            return False
        text = self.tail if count > 1 else self.bare_tail
        at = copy_padded(self.add_gap(at, self.last_place - place), text.text, text.length)
        self.text.length = at - self.text.data
        return True

    cdef inline char *add_gap(self, char *at, int commas) noexcept:
        """End a value, and pass so many of a table's delimiters."""
        at = copy_padded(at, self.close.text, self.close.length)
        if commas <= 16:
            memset(at, c',', 16)
        else:
            memset(at, c',', commas)
        return at + commas

    cdef inline char *add_value(self, char *to, Cell value) noexcept:
        """Write a value, and return its end, or NULL if it is refused."""
        cdef const uint8_t *text = <const uint8_t *> value.text
        cdef size_t at
        cdef uint8_t needs = 0
        if value.length == 0:
            return NULL
        for at in range(value.length):
            needs |= self.inner[text[at]]
        needs |= self.last[text[value.length - 1]]
        if self.first[text[0]] and not (self.takes_numerals and is_plain_numeral(value)):
            return NULL
        if (text[0] | text[value.length - 1]) & 0x80 and (
            <Py_UCS4> code_point(value.text) in self.odd_edges
            or <Py_UCS4> code_point(previous_character(value.text + value.length, value.text)) in self.odd_edges
        ):
            return NULL
        if likely(not needs):
            return copy_padded(to, value.text, value.length)
        if needs & REFUSED:
            return NULL
        to[0] = c'"'
        to += needs & QUOTED != 0
        for at in range(value.length):
            if self.inner[text[at]] & ESCAPED:
                memcpy(to, self.escapes[text[at] & 127] + 1, 7)
                to += self.escapes[text[at] & 127][0]
            else:
                to[0] = text[at]
                to += 1
        to[0] = c'"'
        return to + (needs & QUOTED != 0)


cdef inline char *spool_number(char *at, uint32_t number) noexcept nogil:
    at[0] = min(number, <uint32_t> WIDE_MARK)
    memcpy(at + 1, &number, 4)
    return at + (5 if number >= WIDE_MARK else 1)


cdef inline const char *read_number(const char *at, uint32_t *number) noexcept:
    number[0] = <uint8_t> at[0]
    if likely(number[0] != WIDE_MARK):
        return at + 1
    memcpy(number, at + 1, 4)
    return at + 5


cdef inline const char *read_spooled(const char *at, SpooledValue *value) noexcept:
    cdef uint32_t length
    at = read_number(read_number(at, &value.field), &length)
    value.cell = Cell(at, length)
    return at + length


cdef inline bint is_plain_numeral(Cell value) noexcept:
    return value.text[0] == c'-' and value.length > 1 and parse(value.text, value.length) != NONE
