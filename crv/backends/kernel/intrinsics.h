/* What Cython cannot spell. Where this does not compile, crv runs on generated Python. */
#include <stdint.h>
#include <string.h>

#if !defined(__SIZEOF_INT128__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the kernel needs GCC or Clang on a 64-bit little-endian machine"
#endif

/* AddressSanitizer can only watch blocks that come from malloc. */
#ifdef __SANITIZE_ADDRESS__
#define LARGEST_POOLED 0
#else
#define LARGEST_POOLED 256
#endif

#define crv_inline static inline __attribute__((always_inline))

crv_inline uint64_t load_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* For each count of bytes, the bits of that many at the start of a word. */
static const uint64_t HEAD_MASKS[9] = {
    0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF, UINT64_MAX,
};

/* Every bit of both factors reaches every bit of the result. */
crv_inline uint64_t mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Direct threading. An instruction's link first leads to the decoder, which follows `follow_link`, and
   from its first execution on to the `link_here` of its operation. */
#define decoder() (&&decode)
#define follow_link(i) goto *(i)->link; decode:
#define link_here(i) { __label__ here; *(void **)&(i)->link = &&here; here:; }
/* With a conditional move in place of a branch, each instruction would wait for the one before. */
#define keep_branch() __asm__ volatile("")

/* GCC takes a function that only prefetches to have no effect, and drops the calls to it. */
crv_inline void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* A look-up in a large table otherwise misses in the TLB as well as in the cache. */
#ifdef __linux__
#include <sys/mman.h>
/* Advice on only part of a mapping splits it, and realloc must then copy what it could have moved. */
#define MALLOC_SLACK 8
crv_inline void prefer_huge_pages(void *memory, size_t size) {
    uintptr_t into_page = (uintptr_t)memory % 4096;
    if (size >= (2 << 20))
        madvise((char *)memory - into_page, into_page + size + MALLOC_SLACK, MADV_HUGEPAGE);
}
#else
#define prefer_huge_pages(memory, size)
#endif

/* Searches through text. They may read up to 64 bytes past its end. */
#define MOST_RANGES 4

/* Up to four ranges of bytes, each repeated for the lanes of a vector. Zeroed, it is empty. */
typedef struct {
    uint8_t low[MOST_RANGES][16], size[MOST_RANGES][16];
    int count;
} ByteRanges;

crv_inline void add_range(ByteRanges *ranges, int low, int high) {
    memset(ranges->low[ranges->count], low, 16);
    memset(ranges->size[ranges->count++], high - low + 1, 16);
}

/* Each of these gives a bit for each of the next 16 bytes. */
#ifdef __SSE2__
#include <emmintrin.h>
#define load_lanes(at) _mm_loadu_si128((const __m128i *)(at))

crv_inline unsigned lanes_equal(const char *at, char byte) {
    return _mm_movemask_epi8(_mm_cmpeq_epi8(load_lanes(at), _mm_set1_epi8(byte)));
}

/* Bytes past ASCII are negative, so they count as below. */
crv_inline unsigned lanes_below(const char *at, char byte) {
    return _mm_movemask_epi8(_mm_cmplt_epi8(load_lanes(at), _mm_set1_epi8(byte)));
}

crv_inline unsigned lanes_outside(const char *at, const ByteRanges *ranges) {
    __m128i bytes = load_lanes(at), room = _mm_setzero_si128();
    for (int i = 0; i < MOST_RANGES; i++) {
        if (i == MOST_RANGES / 2 && ranges->count <= i)
            break;
        __m128i into = _mm_sub_epi8(bytes, load_lanes(ranges->low[i]));
        room = _mm_or_si128(room, _mm_subs_epu8(load_lanes(ranges->size[i]), into));
    }
    return _mm_movemask_epi8(_mm_cmpeq_epi8(room, _mm_setzero_si128()));
}
#else
crv_inline unsigned lanes_equal(const char *at, char byte) {
    typedef signed char Lanes __attribute__((vector_size(16)));
    Lanes bytes;
    uint64_t halves[2];
    memcpy(&bytes, at, 16);
    bytes = (bytes == (signed char)byte) & 1;
    memcpy(halves, &bytes, 16);
    /* The product has the low bit of each byte in its top byte. */
    return (halves[0] * 0x0102040810204080 >> 56) | (halves[1] * 0x0102040810204080 >> 56) << 8;
}

crv_inline unsigned lanes_below(const char *at, char byte) {
    unsigned found = 0;
    for (int lane = 0; lane < 16; lane++)
        found |= (unsigned)((int8_t)at[lane] < (int8_t)byte) << lane;
    return found;
}

crv_inline unsigned lanes_outside(const char *at, const ByteRanges *ranges) {
    unsigned found = 0xFFFF;
    for (int lane = 0; lane < 16; lane++)
        for (int i = 0; i < ranges->count; i++)
            found &= ~((unsigned)((uint8_t)(at[lane] - ranges->low[i][0]) < ranges->size[i][0]) << lane);
    return found;
}
#endif

/* A bit for each of the next 64 bytes that is one of two characters. */
crv_inline uint64_t find_either(const char *at, char one, char other) {
    uint64_t found = 0;
    for (int part = 0; part < 64; part += 16)
        found |= (uint64_t)(lanes_equal(at + part, one) | lanes_equal(at + part, other)) << part;
    return found;
}

/* Whether the next 64 bytes have one that counts as below a byte, besides two characters. */
crv_inline int has_others_below(const char *at, signed char byte, signed char one, signed char other) {
    typedef signed char Lanes __attribute__((vector_size(16)));
    Lanes found = {0}, bytes;
    for (int part = 0; part < 64; part += 16) {
        memcpy(&bytes, at + part, 16);
        found |= (bytes < byte) & (bytes != one) & (bytes != other);
    }
    return lanes_below((const char *)&found, 0) != 0;
}

/* The first byte that is in none of the ranges, or `end`. */
crv_inline const char *skip_ranges(const char *at, const char *end, const ByteRanges *ranges) {
    unsigned outside;
    while (!(outside = lanes_outside(at, ranges)) && at + 16 < end)
        at += 16;
    at += __builtin_ctz(outside | 1 << 16);
    return at < end ? at : end;
}

/* Whether two texts are the same. Short ones take no call, and nothing is read past their ends. */
crv_inline int same_text(const char *one, const char *other, size_t length) {
    if (length >= 4 && length <= 8)
        return !memcmp(one, other, 4) && !memcmp(one + length - 4, other + length - 4, 4);
    if (length > 8 && length <= 16)
        return !memcmp(one, other, 8) && !memcmp(one + length - 8, other + length - 8, 8);
    return !memcmp(one, other, length);
}

/* The first place of some text, which is not empty, or NULL. */
crv_inline const char *find_text(const char *at, const char *end, const char *text, size_t length) {
    if ((size_t)(end - at) < length)
        return NULL;
    const char *last = end - length;
    for (; at <= last; at += 16) {
        unsigned likely = lanes_equal(at, text[0]) & lanes_equal(at + length - 1, text[length - 1]);
        for (likely &= lanes_equal(at + length / 2, text[length / 2]); likely; likely &= likely - 1) {
            const char *place = at + __builtin_ctz(likely);
            if (place <= last && (length <= 3 || same_text(place, text, length)))
                return place;
        }
    }
    return NULL;
}

/* Apart, so that a caller that seldom needs it does not set up its vectors. */
static __attribute__((noinline)) int lacks_text(const char *at, const char *end, const char *text, size_t length) {
    return find_text(at, end, text, length) == NULL;
}

/* Copy ASCII text in lower case, in whole vectors. Return whether it was all ASCII. */
crv_inline int lower_ascii(const char *text, size_t length, char *lowered) {
    typedef signed char Lanes __attribute__((vector_size(16)));
    for (size_t at = 0; at < length; at += 16) {
        unsigned others = lanes_below(text + at, 0);
        if (others && at + __builtin_ctz(others) < length)
            return 0;
        Lanes bytes;
        memcpy(&bytes, text + at, 16);
        bytes |= (bytes >= 'A') & (bytes <= 'Z') & 32;
        memcpy(lowered + at, &bytes, 16);
    }
    return 1;
}
