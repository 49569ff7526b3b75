# Every value is one 64-bit word, and equal values are equal words. By its top bits, a word is:
#   0    text of up to 8 bytes, in the word itself
#   10   a whole number of 62 bits
#   110  a fraction: 5 bits for its places after the point, then 56 for its digits
#   111  the address of an object, or None

cdef extern from "intrinsics.h" nogil:
    ctypedef long long int128 "__int128"
    uint64_t load_word(const char *at) noexcept
    const uint64_t *HEAD_MASKS
    uint64_t mix(uint64_t a, uint64_t b) noexcept
    uint64_t find_either(const char *at, char one, char other) noexcept
    enum: MOST_RANGES
    ctypedef struct ByteRanges:
        pass
    void add_range(ByteRanges *ranges, int low, int high) noexcept
    unsigned lanes_equal(const char *at, char byte) noexcept
    unsigned lanes_below(const char *at, char byte) noexcept
    bint has_others_below(const char *at, char byte, char one, char other) noexcept
    const char *skip_ranges(const char *at, const char *end, const ByteRanges *ranges) noexcept
    const char *find_text(const char *at, const char *end, const char *text, size_t length) noexcept
    bint lacks_text(const char *at, const char *end, const char *text, size_t length) noexcept
    bint lower_ascii(const char *text, size_t length, char *lowered) noexcept
    int lowest_bit "__builtin_ctzll" (uint64_t bits) noexcept
    int leading_zeros "__builtin_clzll" (uint64_t bits) noexcept
    bint add_overflows "__builtin_add_overflow" (int64_t a, int64_t b, int64_t *result) noexcept
    bint times_overflows "__builtin_mul_overflow" (int64_t a, int64_t b, int64_t *result) noexcept
    void prefetch(const void *address) noexcept
    void prefer_huge_pages(void *memory, size_t size) noexcept
    void unreachable "__builtin_unreachable" () noexcept
    bint likely(bint condition) noexcept

ctypedef uint64_t Word

cdef extern from *:
    const Word ZERO "0xA000000000000000ull"  # Whole numbers are in order, as words.
    const Word FRACTION "0xC000000000000000ull"
    const Word NONE "0xE000000000000000ull"
    const Word ALL_BITS "0xFFFFFFFFFFFFFFFFull"  # No value: it signals an error, or a gap.
    const int64_t WHOLE_LIMIT "(1ll << 61)"
    const int64_t DIGITS_LIMIT "(1ll << 55)"
    const uint64_t EACH_BYTE "0x0101010101010101ull"
    const uint64_t SCRAMBLE "0x9E3779B97F4A7C15ull"

cdef enum:
    MOST_PLACES = 18

cdef enum Kind:
    LONG_TEXT, WIDE_NUMBER, LONG_NUMBER, TUPLE  # Interned, so that equal ones have one address.
    RECORD, LIST, INDEX, TABLE

cdef struct Object:
    uint8_t kind
    uint8_t marked
    uint32_t size  # Bytes, fields, items or keys. Bytes and fields follow this header.


cdef inline bint is_short_text(Word word) noexcept nogil:
    return word >> 63 == 0

cdef inline bint is_whole(Word word) noexcept nogil:
    return word >> 62 == 2

cdef inline bint is_fraction(Word word) noexcept nogil:
    return word >> 61 == 6

cdef inline bint is_object(Word word) noexcept nogil:
    return word > NONE

cdef inline Object *as_object(Word word) noexcept nogil:
    return <Object *> <uintptr_t> (word - NONE)

cdef inline Word from_object(void *address) noexcept nogil:
    return NONE + <uintptr_t> address

cdef inline bint is_kind(Word word, Kind kind) noexcept nogil:
    return is_object(word) and as_object(word).kind == kind

cdef inline bint is_text(Word word) noexcept nogil:
    return is_short_text(word) or is_kind(word, LONG_TEXT)

cdef inline int64_t as_whole(Word word) noexcept nogil:
    return <int64_t> (word - ZERO)

cdef inline Word from_whole(int64_t value) noexcept nogil:
    return ZERO + <Word> value

cdef inline Word *fields_of(Object *item) noexcept nogil:
    return <Word *> (item + 1)

cdef inline char *bytes_of(Object *item) noexcept nogil:
    return <char *> (item + 1)

cdef inline size_t short_length(Word word) noexcept nogil:
    return 8 - (<unsigned> leading_zeros(word) >> 3 & 7) if word else 0
