// Puts records in order of time.
//
// perf empties the buffer of each CPU in turn and then ends a round. No later record is older than
// the newest of the round before, so two rounds are all that has to be held.
#pragma once

#include "base/buffer.h"
#include "formats/perf_data/events.h"

typedef bool (*RecordHandler)(void *context, const Record *record);

typedef struct {
  uint64_t offset;
  uint32_t start, size, type; // the body is at `start` in the queue's bytes
  uint16_t misc;
} QueuedRecord;

// Start with `{.bodies.task = task, .handle = ..., .context = ...}`.
typedef struct {
  RecordHandler handle;
  void *context;
  bool has_rounds; // the recorder is known to end rounds
  // Set if a record that samples depend on came after newer ones had to be let out for room.
  bool lost_order;

  Buffer bodies;
  VECTOR(QueuedRecord) records;
  Numbers times;
  int64_t newest, newest_of_last_round, forced_until;
} RecordQueue;

bool record_queue_add(RecordQueue *queue, const Record *record, uint64_t time);
bool record_queue_end_round(RecordQueue *queue);
bool record_queue_drain(RecordQueue *queue);
void record_queue_free(RecordQueue *queue);
