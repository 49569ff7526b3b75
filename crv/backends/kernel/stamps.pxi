# Converts stamps to seconds for the scanners. It knows no format: the plain converter reads the
# first stamp of each day, and gives back a template that the rest of that day's stamps fit.

cdef enum:
    LONGEST_TEMPLATE = 96
    MOST_HOLES = 3
    START_OF_FRACTION = 20  # In an ISO 8601 time.
    MOST_FRACTION_DIGITS = 9
    MOST_TEMPLATE_MISSES = 1000  # After so many in a row, templates cost more than they save.

cdef enum Shortcut:
    NO_SHORTCUT, BY_SCALE, BY_TEMPLATE

cdef struct StampHole:
    size_t offset
    int unit, most

cdef struct IsoSecond:  # An ISO 8601 time, but for the digits of its fraction.
    char text[START_OF_FRACTION]
    size_t length
    int places
    uint64_t zone, zone_mask  # In its last eight bytes.
    int64_t seconds


cdef inline void drop_trailing_zeros(Decimal *number) noexcept nogil:
    while number.places and number.digits % 10 == 0:
        number.digits //= 10
        number.places -= 1


cdef inline bint append_last_digits(const char *end, size_t count, int64_t *number) noexcept nogil:
    """Append the last bytes of a text of eight or more to a number, if they are digits and few enough."""
    if count > 8 or number[0] >= POWERS[MOST_PLACES - 8]:
        return False
    cdef uint64_t digits = (load_word(end - 8) ^ EACH_BYTE * 0x30) & ~HEAD_MASKS[8 - count]
    if not are_digits(digits):
        return False
    number[0] = number[0] * POWERS[count] + join_digits(digits)
    return True


cdef bint parse_scaled(const char *text, size_t length, char mark, int shift, Decimal *number) noexcept nogil:
    """Parse a plain numeral, and move its point left. Return whether it is one, and fits."""
    cdef bint negative = length > 0 and text[0] == c'-'
    cdef size_t at, point = length
    cdef int64_t digits = 0
    cdef uint8_t digit
    if length == <size_t> negative:
        return False
    for at in range(parse_head(text, length, &digits) or <size_t> negative, length):
        digit = text[at] - c'0'
        if likely(digit <= 9 and digits < 900000000000000000ll):
            digits = digits * 10 + digit
        elif text[at] == mark and point == length and <size_t> negative < at < length - 1:
            point = at
            if length >= 8 and append_last_digits(text + length, length - at - 1, &digits):
                break
        else:
            return False
    if point < length and length - point > MOST_PLACES:
        return False
    number.digits = -digits if negative else digits
    number.places = shift + (0 if point == length else length - point - 1)
    drop_trailing_zeros(number)
    return number.places <= MOST_PLACES


cdef void keep_second(IsoSecond *second, const char *text, size_t length, Decimal time) noexcept nogil:
    """Remember a valid time that has a fraction and is not negative, for those in the same second."""
    cdef size_t end = START_OF_FRACTION
    while end < length and c'0' <= text[end] <= c'9':
        end += 1
    memcpy(second.text, text, START_OF_FRACTION)
    second.length, second.places, second.seconds = length, end - START_OF_FRACTION, time.digits // POWERS[time.places]
    second.zone_mask = ~HEAD_MASKS[8 - (length - end)]
    second.zone = load_word(text + length - 8) & second.zone_mask


cdef int read_rare_time(bytes text, Decimal *time) except -1:
    """Have Python read any other spelling that needs no format. That beats ending the scan."""
    seconds = read_time(text.decode(errors="replace"))
    if seconds is None:
        return 0
    cdef bytes numeral = numbers.text(seconds).encode()
    return parse_scaled(numeral, len(numeral), c'.', 0, time)


@cython.final
cdef class StampReader:
    """Reads one field of one file as a `crv.model.stamps.Column` does, or, given None, as a clock
    with no format.
    """

    cdef object column
    cdef Shortcut shortcut
    cdef char mark
    cdef int shift, misses
    cdef char text[LONGEST_TEMPLATE]
    cdef uint8_t is_fixed[LONGEST_TEMPLATE]  # All ones, but in a hole.
    cdef size_t length, head, tail  # The fraction, if there is one, lies between head and tail.
    cdef bint has_fixed_length
    cdef int64_t base
    cdef int hole_count
    cdef StampHole holes[MOST_HOLES]
    cdef IsoSecond last_second

    def __cinit__(self, column):
        self.column = column

    def release(self):
        self.shortcut = NO_SHORTCUT

    def seconds(self, bytes text not None):
        """Return what `read` gives for a text, as digits and places, or None."""
        cdef Decimal time
        return (time.digits, time.places) if self.read(text, len(text), &time) else None

    cdef inline int read(self, const char *text, size_t length, Decimal *time) except -1:
        """Read a stamp as seconds with no trailing zeros. Return 0 to leave it to the reader."""
        if self.shortcut == BY_TEMPLATE:
            if likely(self.fits(text, length, time)):
                self.misses = 0
                return 1
        elif self.shortcut == BY_SCALE:
            if likely(parse_scaled(text, length, self.mark, self.shift, time)):
                return 1
        if self.column is not None:
            return self.ask_column(text[:length], time)
        if length >= SHORTEST_TIME and text[4] == c'-':
            if likely(self.read_iso(text, length, time)):
                return 1
        elif likely(parse_scaled(text, length, c'.', 0, time)):
            return 1
        return self.read_by_template(text, length, time) or read_rare_time(text[:length], time)

    cdef inline bint read_iso(self, const char *text, size_t length, Decimal *time) noexcept:
        """Do as `parse_time` does. Of a time in the same second as the last, parse only the fraction."""
        cdef IsoSecond *last = &self.last_second
        # `same_bytes` makes no call for up to 16 bytes, so the first 20 are compared in two parts.
        if (length == last.length and same_bytes(text, last.text, 16) and same_bytes(text + 12, last.text + 12, 8)
                and load_word(text + length - 8) & last.zone_mask == last.zone):
            time.digits, time.places = last.seconds, last.places
            if append_last_digits(text + START_OF_FRACTION + last.places, last.places, &time.digits):
                drop_trailing_zeros(time)
                return True
        if not parse_time(text, length, time):
            return False
        if length > START_OF_FRACTION and text[START_OF_FRACTION - 1] in b".," and time.digits >= 0:
            keep_second(last, text, length, time[0])
        return True

    cdef int read_by_template(self, const char *text, size_t length, Decimal *time) except -1:
        """Read a stamp that needs no format, and is not ISO 8601's, as another of its day was read."""
        if self.shortcut != BY_TEMPLATE or not self.fits(text, length, time):
            if self.misses == MOST_TEMPLATE_MISSES or (length >= SHORTEST_TIME and text[4] == c'-'):
                return 0
            self.misses += 1
            if (template := plain_template(text[:length].decode(errors="replace"))) is not None:
                self.keep(template)
            return self.shortcut == BY_TEMPLATE and self.fits(text, length, time)
        self.misses = 0
        return 1

    cdef inline bint fits(self, const char *text, size_t length, Decimal *time) noexcept:
        cdef size_t at, end = length - self.tail
        cdef int64_t whole = self.base, fraction = 0
        cdef uint8_t digit, differs = 0
        cdef int number, value
        if self.has_fixed_length:
            if length != self.length:
                return False
        elif not self.head + self.tail < length <= self.head + self.tail + MOST_FRACTION_DIGITS:
            return False
        for at in range(self.head):
            differs |= (text[at] ^ self.text[at]) & self.is_fixed[at]
        for at in range(self.tail):
            differs |= text[end + at] ^ self.text[self.length - self.tail + at]
        for number in range(self.hole_count):
            value = two_digits(text + self.holes[number].offset, self.holes[number].most)
            differs |= value < 0
            whole += value * self.holes[number].unit
        for at in range(self.head, end):
            digit = text[at] - c'0'
            differs |= digit > 9
            fraction = 10 * fraction + digit
        if differs:
            return False
        time.digits, time.places = fraction, end - self.head
        drop_trailing_zeros(time)
        return not (times_overflows(whole, POWERS[time.places], &whole)
                    or add_overflows(whole, time.digits, &time.digits))

    cdef int ask_column(self, bytes text, Decimal *time) except -1:
        """Have the plain converter read a stamp, and keep its shortcut for those that follow."""
        seconds = self.column.take(text.decode(errors="replace"))
        if seconds is None:
            return 0
        self.column.compiled = self
        if isinstance(self.column.shortcut, Template):
            self.keep(self.column.shortcut)
        elif self.column.shortcut is not None:
            self.mark, self.shift = ord(self.column.shortcut.mark), self.column.shortcut.places
            self.shortcut = BY_SCALE
        cdef bytes numeral = seconds.encode()
        return parse_scaled(numeral, len(numeral), c'.', 0, time)

    cdef int keep(self, template) except -1:
        cdef bytes text = template.text.encode()
        start, end = template.fraction or (len(text), len(text))
        if len(text) > LONGEST_TEMPLATE or not template.text.isascii() or len(template.holes) > MOST_HOLES:
            return 0
        if any([offset + 2 > start for offset, _, _ in template.holes]):
            return 0
        self.length, self.head, self.tail, self.base = len(text), start, len(text) - end, template.base
        memcpy(self.text, <const char *> text, self.length)
        memset(self.is_fixed, 255, self.length)
        self.has_fixed_length, self.hole_count = template.has_fixed_length, len(template.holes)
        for number, (offset, unit, most) in enumerate(template.holes):
            self.holes[number] = StampHole(offset, unit, most)
            self.is_fixed[offset] = self.is_fixed[offset + 1] = 0
        self.shortcut = BY_TEMPLATE
        return 0
