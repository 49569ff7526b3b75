# Arithmetic on numbers that fit in a word. Each quick function returns NONE where a number does
# not fit or is not plainly written. So nothing wraps or rounds here.

cdef int64_t[MOST_PLACES + 1] POWERS = [
    1, 10, 100, 1000, 10**4, 10**5, 10**6, 10**7, 10**8, 10**9, 10000000000, 100000000000,
    1000000000000, 10000000000000, 100000000000000, 1000000000000000, 10000000000000000,
    100000000000000000, 1000000000000000000,
]


cdef inline Word pack(int64_t digits, int places) noexcept nogil:
    while places and digits % 10 == 0:
        digits //= 10
        places -= 1
    if places == 0:
        return from_whole(digits) if -WHOLE_LIMIT <= digits < WHOLE_LIMIT else NONE
    if places > MOST_PLACES or not -DIGITS_LIMIT <= digits < DIGITS_LIMIT:
        return NONE
    return FRACTION | <Word> places << 56 | <Word> (digits + DIGITS_LIMIT)


cdef Word packed_time(const char *text, size_t length) noexcept nogil:
    cdef Decimal time
    return pack(time.digits, time.places) if parse_time(text, length, &time) else NONE


cdef inline Word parse(const char *text, size_t length) noexcept nogil:
    if length >= SHORTEST_TIME and text[4] == c'-':
        return packed_time(text, length)
    cdef bint negative = length > 0 and text[0] == c'-'
    cdef size_t at, point = length
    cdef int64_t digits = 0
    cdef uint8_t digit
    if not <size_t> negative < length <= 19 + <size_t> negative:
        return NONE
    for at in range(parse_head(text, length, &digits) or <size_t> negative, length):
        digit = text[at] - c'0'
        if likely(digit <= 9 and digits < WHOLE_LIMIT // 8):
            digits = digits * 10 + digit
        elif text[at] == c'.' and point == length and at > <size_t> negative:
            point = at
        elif text[at] == c',' and point == length and <size_t> negative < at < length - 1 and (
            at != length - 4 or at > 3 + <size_t> negative  # Otherwise it may part thousands.
        ):
            point = at
        else:
            return NONE
    return pack(-digits if negative else digits, 0 if point == length else length - point - 1)


cdef inline bint are_digits(uint64_t digits) noexcept nogil:
    return (digits | digits + EACH_BYTE * 0x76) & EACH_BYTE * 0x80 == 0


cdef inline int64_t join_digits(uint64_t digits) noexcept nogil:
    """Return the number whose eight digits are a word's bytes, from the lowest."""
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FFull
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFFull
    return <uint32_t> (digits * 10000 + (digits >> 32))


cdef inline size_t parse_head(const char *text, size_t length, int64_t *number) noexcept nogil:
    """Parse a numeral's first eight bytes at once, if all are digits. Return how many were parsed."""
    if length < 8 or not are_digits(load_word(text) ^ EACH_BYTE * 0x30):
        return 0
    number[0] = join_digits(load_word(text) ^ EACH_BYTE * 0x30)
    return 8


cdef inline Word parse_padded(const char *text, size_t length) noexcept nogil:
    """Parse a numeral, with no loop for a whole one of up to 16 bytes. Eight must be readable."""
    if length == 0:
        return NONE
    cdef uint64_t digits = load_word(text) ^ EACH_BYTE * 0x30, low
    cdef int64_t sign = -<int64_t> ((text[0] == c'-') & (length > 1))
    digits &= ~(sign & 0xFF)
    if likely(length <= 8):
        digits <<= 64 - 8 * length
        if likely(are_digits(digits)):
            return from_whole((join_digits(digits) ^ sign) - sign)
    elif length <= 16:
        digits, low = digits << (128 - 8 * length), load_word(text + length - 8) ^ EACH_BYTE * 0x30
        if are_digits(digits) and are_digits(low):
            return from_whole((join_digits(digits) * 100000000 + join_digits(low) ^ sign) - sign)
    return parse(text, length)


cdef inline Word quick_number(Word word) noexcept nogil:
    if is_whole(word) or is_fraction(word):
        return word
    if is_short_text(word):
        return parse_padded(<char *> &word, short_length(word))
    if is_kind(word, LONG_TEXT):
        return parse(bytes_of(as_object(word)), as_object(word).size)
    return NONE


cdef inline bint is_packed(Word word) noexcept nogil:
    """Return whether a word is itself a number, whole or not."""
    return (word >> 61) - 4 < 3


# By a word's top three bits: its XOR with another is below this if both are whole, or have the same places.
cdef Word[8] ORDERED_BITS = [0, 0, 0, 0, 1ull << 62, 1ull << 62, 1ull << 56, 0]


cdef inline bint are_in_word_order(Word left, Word right) noexcept nogil:
    """Return whether two numbers compare as their words do: both whole, or with the same places."""
    return left ^ right < ORDERED_BITS[left >> 61]


cdef inline int64_t digits_of(Word word) noexcept nogil:
    return as_whole(word) if is_whole(word) else <int64_t> (word << 8 >> 8) - DIGITS_LIMIT


cdef inline int places_of(Word word) noexcept nogil:
    return 0 if is_whole(word) else (word >> 56) & 31


cdef inline bint unpack(Word word, Decimal *number) noexcept nogil:
    word = quick_number(word)
    if word == NONE:
        return False
    number.digits, number.places = digits_of(word), places_of(word)
    return True


cdef inline bint align(Word left, Word right, Decimal *a, Decimal *b) noexcept nogil:
    """Unpack two numbers with the same places."""
    if not (unpack(left, a) and unpack(right, b)):
        return False
    if a.places > b.places:
        a, b = b, a
    cdef int shift = b.places - a.places
    a.places = b.places
    return not times_overflows(a.digits, POWERS[shift], &a.digits)


cdef inline int compare_packed(Word left, Word right) noexcept nogil:
    """Compare two numbers that fit in words, whatever their places."""
    cdef int128 a = <int128> digits_of(left) * POWERS[places_of(right)]
    cdef int128 b = <int128> digits_of(right) * POWERS[places_of(left)]
    return (a > b) - (a < b)


cdef inline Word quick_sum(Word left, Word right, int sign) noexcept nogil:
    cdef Decimal a, b
    if is_fraction(left) and is_whole(right):  # As a time and a duration are. The places stay.
        if not (times_overflows(sign * as_whole(right), POWERS[places_of(left)], &b.digits)
                or add_overflows(digits_of(left), b.digits, &a.digits)) and -DIGITS_LIMIT <= a.digits < DIGITS_LIMIT:
            return left + b.digits
    if (not align(left, right, &a, &b) or times_overflows(b.digits, sign, &b.digits)
            or add_overflows(a.digits, b.digits, &a.digits)):
        return NONE
    return pack(a.digits, a.places)


cdef Word quick_product(Word left, Word right) noexcept nogil:
    cdef Decimal a, b
    if not (unpack(left, &a) and unpack(right, &b)) or times_overflows(a.digits, b.digits, &a.digits):
        return NONE
    return pack(a.digits, a.places + b.places)


cdef Word quick_quotient(Word left, Word right) noexcept nogil:
    """Return the quotient if it is exact within a few places, and otherwise NONE."""
    cdef Decimal a, b
    if not align(left, right, &a, &b) or b.digits == 0:
        return NONE
    if a.digits % b.digits == 0:
        return pack(a.digits // b.digits, 0)
    if times_overflows(a.digits, POWERS[6], &a.digits) or a.digits % b.digits:
        return NONE
    return pack(a.digits // b.digits, 6)


cdef Word quick_modulo(Word left, Word right) noexcept nogil:
    cdef Decimal a, b
    if not align(left, right, &a, &b) or b.digits == 0:
        return NONE
    cdef int64_t rest = a.digits % b.digits
    return pack(rest + b.digits if rest and (rest < 0) != (b.digits < 0) else rest, a.places)


cdef Word quick_absolute(Word word) noexcept nogil:
    cdef Decimal a
    return pack(-a.digits if a.digits < 0 else a.digits, a.places) if unpack(word, &a) else NONE
