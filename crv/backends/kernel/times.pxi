# Parses the usual spellings of an ISO 8601 time to seconds. `crv.model.times` does the others.

cdef struct Decimal:
    int64_t digits
    int places

cdef enum:
    SHORTEST_TIME = 10  # A date.


cdef inline int two_digits(const char *at, int most) noexcept nogil:
    """Parse two digits up to `most`. Otherwise return a number so low that any sum is negative."""
    cdef uint8_t tens = at[0] - c'0', units = at[1] - c'0'
    return 10 * tens + units if tens <= 9 and units <= 9 and 10 * tens + units <= most else -100000


cdef inline bint parse_day(const char *text, int64_t *days) noexcept nogil:
    """Parse a date to days since 1970. Return whether it is valid."""
    cdef int year = 100 * two_digits(text, 99) + two_digits(text + 2, 99)
    cdef int month = two_digits(text + 5, 12), day = two_digits(text + 8, 31)
    cdef bint is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    cdef int longest = 28 + is_leap if month == 2 else 30 + ((month + (month >> 3)) & 1)
    if year < 1 or month < 1 or not 1 <= day <= longest or text[4] != c'-' or text[7] != c'-':
        return False
    year -= month <= 2  # A year that starts in March has its leap day last.
    days[0] = 365 * year + year // 4 - year // 100 + year // 400 - 719469
    days[0] += (153 * ((month + 9) % 12) + 2) // 5 + day
    return True


cdef inline bint parse_zone(const char *at, size_t length, int *minutes) noexcept nogil:
    minutes[0] = 0
    if length <= 1:
        return length == 0 or at[0] == c'Z'
    if at[0] not in b"+-" or not (length == 3 or length == 5 or length == 6 and at[3] == c':'):
        return False
    cdef int offset = 60 * two_digits(at + 1, 23) + (two_digits(at + length - 2, 59) if length > 3 else 0)
    minutes[0] = offset if at[0] == c'+' else -offset
    return offset >= 0


cdef bint parse_time(const char *text, size_t length, Decimal *time) noexcept nogil:
    """Parse a time to seconds, with no trailing zeros. Return whether it is valid."""
    cdef int64_t days, fraction = 0, scale = 1
    cdef int zone, places = 0
    cdef size_t at = 19
    if not ((length == SHORTEST_TIME or length >= 19) and parse_day(text, &days)):
        return False
    time.digits, time.places = 86400 * days, 0
    if length == SHORTEST_TIME:
        return True
    cdef int second = 3600 * two_digits(text + 11, 23) + 60 * two_digits(text + 14, 59) + two_digits(text + 17, 59)
    if second < 0 or text[10] not in b"T " or text[13] != c':' or text[16] != c':':
        return False
    if at < length and text[at] in b".,":
        at += 1
        while at < length and c'0' <= text[at] <= c'9' and places < 9:
            fraction, scale, places = 10 * fraction + (text[at] - c'0'), 10 * scale, places + 1
            at += 1
    if at == 20 or not parse_zone(text + at, length - at, &zone):
        return False
    while places and fraction % 10 == 0:
        fraction, scale, places = fraction // 10, scale // 10, places - 1
    time.places = places
    return not (times_overflows(time.digits + second - 60 * zone, scale, &time.digits)
                or add_overflows(time.digits, fraction, &time.digits))
