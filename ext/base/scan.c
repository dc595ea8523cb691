#include "base/scan.h"

bool scan_find_all_plainly(Task *task, Text text, char byte, Indices *places) {
  places->count = 0;
  for (size_t at = 0; at < text.size; at++) {
    const char *found = memchr(text.data + at, byte, text.size - at);
    if (!found) break;
    at = (size_t)(found - text.data);
    if (!VECTOR_PUSH(task, places, (uint32_t)at)) return false;
  }
  return true;
}

size_t scan_shared_prefix_plainly(Text a, Text b) {
  enum { STEP = 16 };
  size_t limit = a.size < b.size ? a.size : b.size, size = 0;
  while (size + STEP <= limit && memcmp(a.data + size, b.data + size, STEP) == 0) size += STEP;
  while (size < limit && a.data[size] == b.data[size]) size++;
  return size;
}

#ifdef __x86_64__

#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,bmi,popcnt")))

enum { HALF_BLOCK = 32, BLOCK = 64 };

static bool has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
}

// One bit for each byte of the half block that equals the other's.
WITH_AVX2 static uint64_t equal_bits(const char *half_block, __m256i other) {
  __m256i bytes = _mm256_loadu_si256((const void *)half_block);
  return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, other));
}

WITH_AVX2 static uint64_t matching_bits(const char *block, __m256i wanted) {
  return equal_bits(block, wanted) | equal_bits(block + HALF_BLOCK, wanted) << HALF_BLOCK;
}

// The first two places are written whether or not they exist, which spares most blocks a branch
// that could not be predicted.
WITH_AVX2 static uint32_t *write_places(uint32_t *next, size_t block_start, uint64_t bits) {
  uint32_t *end = next + _mm_popcnt_u64(bits);
  next[0] = (uint32_t)(block_start + _tzcnt_u64(bits));
  bits = _blsr_u64(bits);
  next[1] = (uint32_t)(block_start + _tzcnt_u64(bits));
  for (next += 2; (bits = _blsr_u64(bits)); next++) {
    next[0] = (uint32_t)(block_start + _tzcnt_u64(bits));
  }
  return end;
}

// The text holds at least one block.
WITH_AVX2 static bool find_all_with_avx2(Task *task, Text text, char byte, Indices *places) {
  enum { RUN = 64 * BLOCK }; // the bytes for which room is made at a time
  __m256i wanted = _mm256_set1_epi8(byte);
  places->count = 0;
  for (size_t at = 0; at < text.size;) {
    size_t end = text.size - at < RUN ? text.size : at + RUN;
    if (!VECTOR_RESERVE(task, places, places->count + end - at + 2)) return false;
    uint32_t *next = places->items + places->count;
    for (; at + BLOCK <= end; at += BLOCK)
      next = write_places(next, at, matching_bits(text.data + at, wanted));
    if (at < end)
      next = write_places(next, at,
                          matching_bits(text.data + end - BLOCK, wanted) >> (at + BLOCK - end));
    places->count = (size_t)(next - places->items);
    at = end;
  }
  return true;
}

WITH_AVX2 static uint64_t differing_bits(const char *a, const char *b) {
  uint64_t low = equal_bits(a, _mm256_loadu_si256((const void *)b));
  uint64_t high = equal_bits(a + HALF_BLOCK, _mm256_loadu_si256((const void *)(b + HALF_BLOCK)));
  return ~(low | high << HALF_BLOCK);
}

// `limit` is at least one block.
WITH_AVX2 static size_t shared_prefix_with_avx2(const char *a, const char *b, size_t limit) {
  size_t last = limit - BLOCK;
  for (size_t at = 0; at < last; at += BLOCK) {
    uint64_t bits = differing_bits(a + at, b + at);
    if (bits) return at + _tzcnt_u64(bits);
  }
  return last + _tzcnt_u64(differing_bits(a + last, b + last));
}

#endif

bool scan_find_all(Task *task, Text text, char byte, Indices *places) {
#ifdef __x86_64__
  if (text.size >= BLOCK && has_avx2()) return find_all_with_avx2(task, text, byte, places);
#endif
  return scan_find_all_plainly(task, text, byte, places);
}

size_t scan_shared_prefix(Text a, Text b) {
#ifdef __x86_64__
  size_t limit = a.size < b.size ? a.size : b.size;
  if (limit >= BLOCK && has_avx2()) return shared_prefix_with_avx2(a.data, b.data, limit);
#endif
  return scan_shared_prefix_plainly(a, b);
}
