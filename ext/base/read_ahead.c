#include "base/read_ahead.h"

enum { LEAST_ROOM = 4 }; // what a fill may count on

void input_read_ahead(Input *input, size_t total) {
  if (input->exhausted || !input->storage) return;
  size_t start = (size_t)(input->window.data - input->storage);
  if (start + total + LEAST_ROOM > input->capacity) return;
  while (input->window.size < total && !input->exhausted && task_poll(input->task)) {
    size_t size = input->fill(input, input->storage + start + input->window.size,
                              total - input->window.size + LEAST_ROOM);
    input->window.size += size;
    input->exhausted = size == 0;
  }
}
