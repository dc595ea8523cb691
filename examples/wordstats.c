// The program behind the demo recording: two threads make up text, count its words and rank them.
//
//   cc -O1 -g -fno-omit-frame-pointer -fno-inline -pthread wordstats.c -o wordstats
//   perf record -e cpu-clock -F 499 -g ./wordstats && perf script > demo.perf.txt
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_BYTES = 1 << 20, SLOTS = 1 << 18, ROUNDS = 12 };

typedef struct {
  const char *word;
  size_t size;
  unsigned count;
} Entry;

static unsigned next_random(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(*state >> 40);
}

static void make_text(char *text, uint64_t *state) {
  for (size_t i = 0; i < TEXT_BYTES; i++)
    text[i] = (char)(next_random(state) % 5 ? 'a' + next_random(state) % 6 : ' ');
}

static size_t word_size(const char *text, size_t left) {
  size_t size = 0;
  while (size < left && text[size] != ' ') size++;
  return size;
}

static size_t hash_word(const char *word, size_t size) {
  size_t hash = 5381;
  for (size_t i = 0; i < size; i++) hash = hash * 131 + (size_t)word[i];
  return hash;
}

static int same_word(const Entry *entry, const char *word, size_t size) {
  if (entry->size != size) return 0;
  while (size && entry->word[size - 1] == word[size - 1]) size--;
  return !size;
}

static Entry *find_entry(Entry *table, const char *word, size_t size) {
  size_t slot = hash_word(word, size) % SLOTS;
  while (table[slot].word && !same_word(&table[slot], word, size)) slot = (slot + 1) % SLOTS;
  return &table[slot];
}

static void count_words(Entry *table, const char *text) {
  for (size_t at = 0; at < TEXT_BYTES; at++) {
    size_t size = word_size(text + at, TEXT_BYTES - at);
    Entry *entry = find_entry(table, text + at, size);
    *entry = (Entry){text + at, size, entry->count + 1};
    at += size;
  }
}

static void sift_down(Entry *heap, size_t count, size_t at) {
  for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
    if (child + 1 < count && heap[child + 1].count > heap[child].count) child++;
    if (heap[at].count >= heap[child].count) return;
    Entry moved = heap[at];
    heap[at] = heap[child];
    heap[child] = moved;
  }
}

static unsigned rank_words(Entry *table) {
  for (size_t at = SLOTS / 2; at--;) sift_down(table, SLOTS, at);
  return table[0].count;
}

static void *worker(void *seed) {
  char *text = malloc(TEXT_BYTES);
  for (int round = 0; text && round < ROUNDS; round++) {
    Entry *table = calloc(SLOTS, sizeof *table);
    if (!table) break;
    make_text(text, seed);
    count_words(table, text);
    printf("%u\n", rank_words(table));
    free(table);
  }
  free(text);
  return NULL;
}

int main(void) {
  uint64_t seeds[] = {1, 2};
  pthread_t other;
  if (pthread_create(&other, NULL, worker, &seeds[1])) return EXIT_FAILURE;
  worker(&seeds[0]);
  return pthread_join(other, NULL);
}
