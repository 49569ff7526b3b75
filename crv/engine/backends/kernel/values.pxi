# Text and numbers. Each quick function returns NONE where a number does not fit in a word or is
# not plainly written, and `crv.engine.numbers` then decides. So nothing wraps or rounds here.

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
    for at in range(<size_t> negative, length):
        digit = text[at] - c'0'
        if likely(digit <= 9 and digits < WHOLE_LIMIT // 8):
            digits = digits * 10 + digit
        elif text[at] == c'.' and point == length and at > <size_t> negative:
            point = at
        else:
            return NONE
    return pack(-digits if negative else digits, 0 if point == length else length - point - 1)


cdef inline Word parse_padded(const char *text, size_t length) noexcept nogil:
    """Up to eight digits take no branch. Eight bytes may be read, whatever the length."""
    if not 0 < length <= 8:
        return parse(text, length)
    cdef uint64_t digits = (load_word(text) ^ EACH_BYTE * 0x30) << (64 - 8 * length)
    if (digits | digits + EACH_BYTE * 0x76) & EACH_BYTE * 0x80:
        return parse(text, length)
    digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FFull
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFFull
    return from_whole(<uint32_t> (digits * 10000 + (digits >> 32)))


cdef inline Word quick_number(Word word) noexcept nogil:
    if is_whole(word) or is_fraction(word):
        return word
    if is_short_text(word):
        return parse_padded(<char *> &word, short_length(word))
    if is_kind(word, LONG_TEXT):
        return parse(bytes_of(as_object(word)), as_object(word).size)
    return NONE


cdef bint unpack_long(Word word, Decimal *number) noexcept nogil:
    """A time in nanoseconds is too long for a word, though not for a Decimal."""
    if is_kind(word, LONG_TEXT):
        return parse_time(bytes_of(as_object(word)), as_object(word).size, number)
    if not is_kind(word, LONG_NUMBER):
        return False
    cdef const char *text = bytes_of(as_object(word))
    cdef size_t at, length = as_object(word).size
    number.digits = number.places = 0
    for at in range(length):
        if text[at] == c'.':
            number.places = length - at - 1
        elif (text[at] == c'-' or times_overflows(number.digits, 10, &number.digits)
                or add_overflows(number.digits, text[at] - c'0', &number.digits)):
            return False
    return number.places <= MOST_PLACES


cdef inline bint unpack(Word word, Decimal *number) noexcept nogil:
    cdef Word given = word
    word = quick_number(word)
    if word == NONE:
        return unpack_long(given, number)
    if is_whole(word):
        number.digits, number.places = as_whole(word), 0
    else:
        number.digits = <int64_t> (word << 8 >> 8) - DIGITS_LIMIT
        number.places = (word >> 56) & 31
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


cdef Word quick_sum(Word left, Word right, int sign) noexcept nogil:
    cdef Decimal a, b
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
    """Only one that comes out exactly within a few places."""
    cdef Decimal a, b
    cdef int places
    if align(left, right, &a, &b) and b.digits != 0:
        for places in range(7):
            if a.digits % b.digits == 0:
                return pack(a.digits // b.digits, places)
            if times_overflows(a.digits, 10, &a.digits):
                break
    return NONE


cdef Word quick_modulo(Word left, Word right) noexcept nogil:
    cdef Decimal a, b
    if not align(left, right, &a, &b) or b.digits == 0:
        return NONE
    cdef int64_t rest = a.digits % b.digits
    return pack(rest + b.digits if rest and (rest < 0) != (b.digits < 0) else rest, a.places)


cdef Word quick_absolute(Word word) noexcept nogil:
    cdef Decimal a
    return pack(-a.digits if a.digits < 0 else a.digits, a.places) if unpack(word, &a) else NONE


cdef int compare(Word left, Word right, int site) except -2 nogil:
    cdef Decimal a, b
    if align(left, right, &a, &b):
        return (a.digits > b.digits) - (a.digits < b.digits)
    return compare_slowly(left, right, site)


cdef int compare_slowly(Word left, Word right, int site) except -2 with gil:
    return numbers.compare(to_python(left), to_python(right), site)


cdef Word number_if_any(Heap *heap, Word word) except ALL_BITS nogil:
    cdef Word number = quick_number(word)
    if number != NONE:
        return number
    cdef Decimal time
    if unpack_long(word, &time) and time.digits > 0 and time.places:
        return long_fraction(heap, time.digits, time.places)
    cdef char first = <char> word if is_short_text(word) else bytes_of(as_object(word))[0]
    return number_slowly(heap, word) if c'+' <= first <= c'9' else word


cdef Word long_fraction(Heap *heap, int64_t digits, int places) except ALL_BITS nogil:
    """Spelled as `numbers.text` would. It is positive, and does not end in a zero."""
    cdef char text[24]
    cdef int at = 24
    while digits or places >= 0:
        at -= 1
        text[at] = c'0' + digits % 10
        digits //= 10
        places -= 1
        if places == 0:
            at -= 1
            text[at] = c'.'
    return intern(heap, LONG_NUMBER, text + at, 24 - at)


cdef Word number_slowly(Heap *heap, Word word) except ALL_BITS with gil:
    return from_python(heap, numbers.number_if_any(to_python(word)))


cdef inline Word short_text(const char *text, size_t length) noexcept nogil:
    """ALL_BITS unless it fits. For text without NUL, where eight bytes may always be read."""
    cdef Word word = load_word(text) & (ALL_BITS >> ((64 - 8 * length) & 63))
    return word if 0 < length <= 8 and is_short_text(word) else ALL_BITS


cdef inline Word padded_text(Heap *heap, const char *text, size_t length) except ALL_BITS nogil:
    cdef Word word = short_text(text, length)
    if word != ALL_BITS:
        return word
    return intern(heap, LONG_TEXT, text, length) if length else 0


cdef Word from_python(Heap *heap, object value) except ALL_BITS:
    cdef Word word = 0
    cdef bytes data
    if value is None:
        return NONE
    if isinstance(value, str):
        data = (<str> value).encode("utf-8", "surrogatepass")
        if len(data) > 8 or b"\0" in data:
            return intern(heap, LONG_TEXT, data, len(data))
        memcpy(&word, <char *> data, len(data))
        return padded_text(heap, <char *> &word, len(data))
    if isinstance(value, tuple):
        data = array("Q", [from_python(heap, part) for part in value]).tobytes()
        return intern(heap, TUPLE, data, len(value))
    digits, places = numbers.scaled(value)
    word = pack(digits, places) if digits.bit_length() < 63 else NONE
    if word != NONE:
        return word
    data = numbers.text(value).encode()
    return intern(heap, LONG_NUMBER, data, len(data))


cdef object to_python(Word word):
    cdef Decimal number
    cdef Object *item = as_object(word)
    if word == NONE:
        return None
    if is_short_text(word):
        return (<char *> &word)[:short_length(word)].decode("utf-8", "surrogatepass")
    if not is_object(word):
        unpack(word, &number)
        return numbers.unscaled(number.digits, number.places) if number.places else number.digits
    if item.kind == TUPLE:
        return tuple([to_python(fields_of(item)[i]) for i in range(item.size)])
    text = bytes_of(item)[:item.size].decode("utf-8", "surrogatepass")
    return text if item.kind == LONG_TEXT else numbers.number(text, 0)
