#include "base/memo.h"

#include "base/pool.h"

enum { FIRST_SLOTS = 64, FIRST_BLOCK_BYTES = 4 << 10, LARGEST_BLOCK_BYTES = 4 << 20 };
enum { BATCH = 32 };

typedef struct {
  uint32_t size;
  char bytes[];
} Copy;

typedef struct {
  _Atomic(const Copy *) copy; // NULL in a free slot; set last
  uint32_t hash, number;
} Slot;

struct MemoTable {
  size_t mask;   // one less than the number of slots
  size_t unused; // so that no slot spans two cache lines
  Slot slots[];
};

static const Copy *slot_copy(const Slot *slot) {
  return atomic_load_explicit(&slot->copy, memory_order_acquire);
}

static MemoTable *current_table(const Memo *memo) {
  return atomic_load_explicit(&memo->table, memory_order_acquire);
}

static bool is_copy_of(const Copy *copy, Text text) {
  return text_equals((Text){copy->bytes, copy->size}, text);
}

static size_t at_most(size_t size, size_t limit) { return size < limit ? size : limit; }

static uint64_t word_at(const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

// Looks only at the start, the middle and the end, which tell nearly all names and lines apart.
// The words overlap in a short text, as a branch on the size would cost more than the work.
static inline uint32_t quick_hash(Text text) {
  if (text.size < sizeof(uint64_t)) return (uint32_t)hash_text(text);
  size_t last = text.size - sizeof(uint64_t);
  uint64_t hash = text.size + word_at(text.data) * 0x9e3779b97f4a7c15U +
                  word_at(text.data + last) * 0xc2b2ae3d27d4eb4fU;
  hash = (hash ^ hash >> 32) + word_at(text.data + at_most(8, last)) * 0xbf58476d1ce4e5b9U +
         word_at(text.data + last - at_most(8, last)) * 0x94d049bb133111ebU;
  hash = (hash ^ hash >> 32) + word_at(text.data + at_most(16, last)) * 0xd6e8feb86659fd93U +
         word_at(text.data + last / 2) * 0xff51afd7ed558ccdU;
  return (uint32_t)((hash ^ hash >> 32) * 0x9fb21c651e98df25U >> 32);
}

// The first slot that has this hash, or NULL.
static const Slot *first_with_hash(const MemoTable *table, uint32_t hash) {
  for (size_t at = hash;; at++) {
    const Slot *slot = &table->slots[at & table->mask];
    if (!slot_copy(slot)) return NULL;
    if (slot->hash == hash) return slot;
  }
}

// ---- Adding

static void *new_block(Task *task, Memo *memo, size_t size) {
  if (!VECTOR_RESERVE(task, &memo->blocks, memo->blocks.count + 1)) return NULL;
  void *block = memory_unset(task, 1, size);
  if (block) memo->blocks.items[memo->blocks.count++] = block;
  return block;
}

static void fill_slot(MemoTable *table, const Copy *copy, uint32_t hash, uint32_t number) {
  size_t at = hash & table->mask;
  while (slot_copy(&table->slots[at])) at = (at + 1) & table->mask;
  table->slots[at].hash = hash;
  table->slots[at].number = number;
  atomic_store_explicit(&table->slots[at].copy, copy, memory_order_release);
}

static MemoTable *grow_table(Task *task, Memo *memo, const MemoTable *old) {
  size_t count = old ? (old->mask + 1) * 2 : FIRST_SLOTS;
  size_t size = sizeof(MemoTable) + count * sizeof(Slot);
  MemoTable *table = new_block(task, memo, size);
  if (!table) return NULL;
  memset(table, 0, size);
  table->mask = count - 1;
  for (size_t i = 0; old && i <= old->mask; i++) {
    const Slot *slot = &old->slots[i];
    if (slot_copy(slot)) fill_slot(table, slot_copy(slot), slot->hash, slot->number);
  }
  atomic_store_explicit(&memo->table, table, memory_order_release);
  return table;
}

static const Copy *keep_copy(Task *task, Memo *memo, Text text) {
  size_t size = (sizeof(Copy) + text.size + _Alignof(Copy) - 1) & ~(_Alignof(Copy) - 1);
  if (size > memo->unused_size) {
    if (memo->block_size < LARGEST_BLOCK_BYTES)
      memo->block_size = memo->block_size ? memo->block_size * 4 : FIRST_BLOCK_BYTES;
    size_t block_size = size > memo->block_size ? size : memo->block_size;
    char *block = new_block(task, memo, block_size);
    if (!block) return NULL;
    memo->unused = block;
    memo->unused_size = block_size;
  }
  Copy *copy = (void *)memo->unused;
  memo->unused += size;
  memo->unused_size -= size;
  copy->size = (uint32_t)text.size;
  if (text.size) memcpy(copy->bytes, text.data, text.size);
  return copy;
}

bool memo_add(Task *task, Memo *memo, Text text, uint32_t number) {
  MemoTable *table = current_table(memo);
  if (!table || memo->count * 2 > table->mask) table = grow_table(task, memo, table);
  const Copy *copy = table ? keep_copy(task, memo, text) : NULL;
  if (!copy) return false;
  uint32_t hash = quick_hash(text);
  fill_slot(table, copy, first_with_hash(table, hash) ? (uint32_t)hash_text(text) : hash, number);
  memo->count++;
  return true;
}

void memo_free(Memo *memo) {
  for (size_t i = 0; i < memo->blocks.count; i++) memory_free(memo->blocks.items[i]);
  VECTOR_FREE(&memo->blocks);
  memset(memo, 0, sizeof *memo);
}

// ---- Looking up

static uint32_t find_hashed(const MemoTable *table, Text text, uint32_t hash) {
  for (size_t at = hash;; at++) {
    const Slot *slot = &table->slots[at & table->mask];
    const Copy *copy = slot_copy(slot);
    if (!copy) return NONE;
    if (slot->hash == hash && is_copy_of(copy, text)) return slot->number;
  }
}

// `slot` is the first with the text's quick hash, or NULL. Growing may have put it before the
// text's own, so that hash is tried again last.
static inline uint32_t find_from(const MemoTable *table, Text text, const Slot *slot) {
  if (!slot) return NONE;
  if (is_copy_of(slot_copy(slot), text)) return slot->number;
  uint32_t number = find_hashed(table, text, (uint32_t)hash_text(text));
  return number != NONE ? number : find_hashed(table, text, slot->hash);
}

uint32_t memo_find(const Memo *memo, Text text) {
  const MemoTable *table = current_table(memo);
  return table ? find_from(table, text, first_with_hash(table, quick_hash(text))) : NONE;
}

// A look-up waits for memory twice: for the slot and for the copy. Taking each step for all texts
// before the next lets those waits overlap.
static void find_batch(const MemoTable *table, const Text *texts, size_t count, uint32_t *numbers) {
  uint32_t hashes[BATCH];
  const Slot *slots[BATCH];
  for (size_t i = 0; i < count; i++) {
    hashes[i] = quick_hash(texts[i]);
    __builtin_prefetch(&table->slots[hashes[i] & table->mask]);
  }
  for (size_t i = 0; i < count; i++) {
    slots[i] = first_with_hash(table, hashes[i]);
    if (!slots[i]) continue;
    const Copy *copy = slot_copy(slots[i]);
    __builtin_prefetch(copy);
    __builtin_prefetch(copy->bytes + texts[i].size / 2);
    __builtin_prefetch(copy->bytes + texts[i].size);
  }
  for (size_t i = 0; i < count; i++) numbers[i] = find_from(table, texts[i], slots[i]);
}

void memo_find_all(const Memo *memo, const Text *texts, size_t count, uint32_t *numbers) {
  const MemoTable *table = current_table(memo);
  for (size_t i = 0; !table && i < count; i++) numbers[i] = NONE;
  for (size_t i = 0; table && i < count; i += BATCH)
    find_batch(table, texts + i, count - i < BATCH ? count - i : BATCH, numbers + i);
}
