#include "formats/perf_data/address_space.h"
#include "harness.h"

enum { SPACES = 4, ADDRESSES = 64 };

static bool agrees(const AddressSpaces *spaces, AddressSpace space, const uint32_t *model) {
  for (uint64_t address = 0; address < ADDRESSES; address++) {
    Extent extent = address_space_find(spaces, space, address);
    if (extent.first > address || extent.last < address) return false;
    for (uint64_t at = extent.first; at <= extent.last && at < ADDRESSES; at++)
      if (model[at] != extent.region) return false;
  }
  return true;
}

START_TEST(maps_and_forks_like_plain_arrays) {
  Task task = {0};
  AddressSpaces spaces = {0};
  AddressSpace all[SPACES] = {0};
  uint32_t models[SPACES][ADDRESSES];
  memset(models, 0xff, sizeof models);
  uint32_t state = 1;
  for (uint32_t step = 0; step < 3000; step++) {
    uint32_t which = random_below(&state, SPACES), other = random_below(&state, SPACES);
    if (random_below(&state, 8) == 0) {
      all[which] = address_space_copy(&all[other]);
      memmove(models[which], models[other], sizeof *models);
    } else {
      uint32_t start = random_below(&state, ADDRESSES), end = start + random_below(&state, 12);
      ck_assert(address_space_map(&task, &spaces, &all[which], start, end, step));
      for (uint32_t at = start; at < end && at < ADDRESSES; at++) models[which][at] = step;
    }
    for (size_t i = 0; i < SPACES; i++) ck_assert(agrees(&spaces, all[i], models[i]));
  }
  VECTOR_FREE(&spaces.nodes);
}

START_TEST(a_fork_costs_little_memory) {
  enum { MAPPINGS = 20000 };
  Task task = {0};
  AddressSpaces spaces = {0};
  AddressSpace parent = {0};
  for (uint64_t i = MAPPINGS; i; i--)
    address_space_map(&task, &spaces, &parent, 2 * i, 2 * i + 1, 0);
  ck_assert_uint_le(spaces.nodes.count, 2 * MAPPINGS + 1);
  for (uint64_t i = 0; i < 1000; i++) {
    AddressSpace child = address_space_copy(&parent);
    address_space_map(&task, &spaces, &child, 40 * i, 40 * i + 3, 1);
  }
  ck_assert_uint_le(spaces.nodes.count, 2 * MAPPINGS + 100 * 1000);
  VECTOR_FREE(&spaces.nodes);
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, maps_and_forks_like_plain_arrays);
  tcase_add_test(tests, a_fork_costs_little_memory);
}
