#include "formats/perf_data/sample.h"

enum {
  READ_TIME_ENABLED = 1 << 0,
  READ_TIME_RUNNING = 1 << 1,
  READ_ID = 1 << 2,
  READ_GROUP = 1 << 3,
  READ_LOST = 1 << 4,
};
enum { BRANCH_CALL_STACK = 1 << 11, BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };
enum { REGISTERS_NONE = 0, REGISTERS_64_BIT = 2 };
#define SAMPLE_HIPERF_SERVER_PIDS ((uint64_t)1 << 31)

static size_t count_bits(uint64_t bits) { return (size_t)__builtin_popcountll(bits); }

static Readings parse_readings(Fields *fields, uint64_t format) {
  size_t times = count_bits(format & (READ_TIME_ENABLED | READ_TIME_RUNNING));
  Readings readings = {.stride = 1 + count_bits(format & (READ_ID | READ_LOST)), .id_at = 1};
  uint64_t count = 1;
  if (format & READ_GROUP) {
    count = fields_u64(fields);
    fields_items(fields, times, 8);
  } else {
    readings.stride += times;
    readings.id_at += times;
  }
  readings.words = fields_items(fields, count, readings.stride * 8);
  readings.count = format & READ_ID ? readings.words.size / 8 / readings.stride : 0;
  return readings;
}

static Text parse_branches(Fields *fields, uint64_t branch_type) {
  uint64_t count = fields_u64(fields);
  if (branch_type & BRANCH_HW_INDEX) fields_u64(fields);
  Text branches = fields_items(fields, count, BRANCH_WORDS * sizeof(uint64_t));
  if (branch_type & BRANCH_COUNTERS) fields_items(fields, count, 8);
  return branch_type & BRANCH_CALL_STACK ? branches : (Text){0};
}

static void parse_user_context(Fields *fields, const Event *event, Sample *sample) {
  uint64_t abi = event->sample_type & SAMPLE_REGS_USER ? fields_u64(fields) : REGISTERS_NONE;
  if (abi != REGISTERS_NONE) {
    sample->registers = fields_items(fields, count_bits(event->user_register_mask), 8);
    sample->register_mask = abi & REGISTERS_64_BIT ? event->user_register_mask : 0;
  }
  if (event->sample_type & SAMPLE_HIPERF_SERVER_PIDS) fields_items(fields, fields_u64(fields), 8);
  if (event->sample_type & SAMPLE_STACK_USER) {
    sample->stack = fields_bytes(fields, fields_u64(fields));
    uint64_t filled = sample->stack.size ? fields_u64(fields) : 0;
    if (filled < sample->stack.size) sample->stack.size = (size_t)filled;
  }
}

bool sample_parse(const Event *event, const Record *record, Sample *sample) {
  uint64_t layout = event->sample_type;
  Fields fields = {record->body, false};
  *sample = (Sample){.mode = record_mode(record),
                     .has_ip = layout & SAMPLE_IP,
                     .period = event->fixed_period,
                     .pid = NO_NUMBER,
                     .tid = NO_NUMBER,
                     .cpu = NO_NUMBER};
  if (layout & SAMPLE_IDENTIFIER) fields_u64(&fields);
  if (layout & SAMPLE_IP) sample->ip = fields_u64(&fields);
  if (layout & SAMPLE_TID) {
    sample->pid = (int32_t)fields_u32(&fields);
    sample->tid = (int32_t)fields_u32(&fields);
  }
  if (layout & SAMPLE_TIME) sample->time = fields_u64(&fields);
  fields_items(&fields, count_bits(layout & (SAMPLE_ADDR | SAMPLE_ID | SAMPLE_STREAM_ID)), 8);
  if (layout & SAMPLE_CPU) {
    int32_t cpu = (int32_t)(uint32_t)fields_u64(&fields);
    if (cpu >= 0) sample->cpu = cpu;
  }
  if (layout & SAMPLE_PERIOD) sample->period = fields_u64(&fields);
  if (layout & SAMPLE_READ) sample->readings = parse_readings(&fields, event->read_format);
  if (layout & SAMPLE_CALLCHAIN) sample->callchain = fields_items(&fields, fields_u64(&fields), 8);
  if (layout & SAMPLE_RAW) fields_bytes(&fields, fields_u32(&fields));
  if (layout & SAMPLE_BRANCH_STACK)
    sample->calls = parse_branches(&fields, event->branch_sample_type);
  parse_user_context(&fields, event, sample);
  sample->unread = fields.rest;
  return !fields.overran;
}
