// No field says which version of the protocol wrote an export, and its alpha versions reuse field
// numbers. So we tell by what makes sense.
#include "formats/otlp/export.h"

#define VERSIONS_READ "we read those of opentelemetry-proto 1.9 to 1.11"

static const SampleLayout LAYOUTS[] = {{.attributes = 2, .link = 3, .values = 4},  // from 1.10
                                       {.values = 2, .attributes = 3, .link = 4}}; // 1.9

// How well the samples go with one layout.
typedef struct {
  size_t unreadable; // they name what is not there
  size_t flawed;     // those, and the ones whose values do not pair with their timestamps
  size_t explained;  // attributes and links that only samples use
  bool matters;      // some sample has a field that differs between layouts
} Fit;

size_t sample_time_count(Task *task, Text sample) {
  size_t count = 0;
  for (ProtoField field; proto_next(task, &sample, &field);) {
    if (proto_number(&field) != SAMPLE_TIMES) continue;
    if ((field.tag != BYTES_TAG(SAMPLE_TIMES) && field.tag != FIXED64_TAG(SAMPLE_TIMES)) ||
        field.bytes.size % 8)
      task_fail(task, "a sample's timestamps are malformed");
    count += field.bytes.size / 8;
  }
  return count;
}

bool message_is_span(Text message) {
  ProtoField trace, span;
  return proto_take_field(&message, &trace) == PROTO_FIELD && trace.tag == BYTES_TAG(1) &&
         trace.value == 16 && proto_take_field(&message, &span) == PROTO_FIELD &&
         span.tag == BYTES_TAG(2) && span.value == 8;
}

static void refuse_older_profile(Export *export, Text profile) {
  Task *task = export->task;
  ProtoField fields[OTLP_PROFILE_FIELDS];
  if (!proto_read_fields(task, profile, fields, OTLP_PROFILE_FIELDS)) return;
  if (!export->has_dictionary && message_is_span(profile))
    task_fail(task, "these are OpenTelemetry traces, not profiles");
  if (!export->has_dictionary)
    task_fail(task, "there is no dictionary: the file is cut off, or has a layout from before "
                    "1.7; " VERSIONS_READ);
  if (fields[OTLP_TIME].tag == BYTES_TAG(OTLP_TIME) ||
      fields[OTLP_PERIOD].tag == BYTES_TAG(OTLP_PERIOD) ||
      (fields[OTLP_SAMPLES].tag && !export->tables[TABLE_STACKS].count))
    task_fail(task, "this has the layout of 1.7, without a table of stacks; " VERSIONS_READ);
  // Where 1.8 has none of these, it is the same as 1.9.
  if (fields[OTLP_DROPPED_ATTRIBUTES].tag == BYTES_TAG(OTLP_DROPPED_ATTRIBUTES) ||
      fields[OTLP_PAYLOAD_FORMAT].tag == VARINT_TAG(OTLP_PAYLOAD_FORMAT) ||
      (fields[OTLP_PAYLOAD].tag && fields[OTLP_ATTRIBUTES].tag &&
       !fields[OTLP_PAYLOAD_FORMAT].tag) ||
      fields[OTLP_ATTRIBUTES_OF_1_8].tag)
    task_fail(task, "this has the layout of 1.8; " VERSIONS_READ);
}

// Marks the entries that a field names. False if one is not there.
static bool mark(Task *task, Text numbers, bool *is_used, size_t count, size_t *newly_used) {
  bool are_there = true;
  for (uint64_t index = 0; proto_next_number(task, &numbers, &index);) {
    are_there = are_there && (index < count || !index);
    if (!index || index >= count || is_used[index]) continue;
    is_used[index] = true;
    ++*newly_used;
  }
  return are_there;
}

static void mark_attributes(Export *export, Text message, uint32_t number, bool *is_used) {
  size_t ignored = 0;
  Text rest = message;
  for (ProtoField field; proto_next(export->task, &rest, &field);)
    if (proto_number(&field) == number)
      mark(export->task, field.bytes, is_used, export->tables[TABLE_ATTRIBUTES].count, &ignored);
  export_locate(export, message);
}

// `is_used` has the attributes, and then the links.
static void fit_sample(Export *export, SampleLayout layout, Text sample, bool *is_used, Fit *fit) {
  Task *task = export->task;
  size_t attributes = export->tables[TABLE_ATTRIBUTES].count,
         links = export->tables[TABLE_LINKS].count;
  size_t times = sample_time_count(task, sample), values = 0;
  bool is_readable = true;
  Text rest = sample;
  for (ProtoField field; proto_next(task, &rest, &field);) {
    uint32_t number = proto_number(&field);
    if (number <= SAMPLE_STACK || number >= SAMPLE_TIMES) continue;
    fit->matters = true;
    if (field.tag != VARINT_TAG(number) && field.tag != BYTES_TAG(number))
      proto_fail(task, PROTO_DAMAGED);
    else if (number == layout.attributes)
      is_readable &= mark(task, field.bytes, is_used, attributes, &fit->explained);
    else if (number == layout.link)
      is_readable &= field.tag == VARINT_TAG(number) &&
                     mark(task, field.bytes, is_used + attributes, links, &fit->explained);
    else
      for (uint64_t value = 0; proto_next_number(task, &field.bytes, &value);) values++;
  }
  fit->unreadable += !is_readable;
  fit->flawed += !is_readable || (!values && !times) || (values && times && values != times);
  export_locate(export, sample);
}

static Fit fit_layout(Export *export, SampleLayout layout) {
  Task *task = export->task;
  Fit fit = {0};
  bool *is_used =
      NEW(task, bool, export->tables[TABLE_ATTRIBUTES].count + export->tables[TABLE_LINKS].count);
  if (!is_used) return fit;
  for (size_t i = 0; i < export->tables[TABLE_MAPPINGS].count && task_ok(task); i++)
    mark_attributes(export, export->tables[TABLE_MAPPINGS].items[i], MAPPING_ATTRIBUTES, is_used);
  for (size_t i = 0; i < export->tables[TABLE_LOCATIONS].count && task_ok(task); i++)
    mark_attributes(export, export->tables[TABLE_LOCATIONS].items[i], LOCATION_ATTRIBUTES, is_used);
  for (size_t i = 0; i < export->profiles.count && task_ok(task); i++)
    mark_attributes(export, export->profiles.items[i].message, OTLP_ATTRIBUTES, is_used);
  for (size_t i = 0; i < export->profiles.count && task_ok(task); i++) {
    Text rest = export->profiles.items[i].message;
    for (ProtoField field; proto_next(task, &rest, &field);)
      if (field.tag == BYTES_TAG(OTLP_SAMPLES))
        fit_sample(export, layout, field.bytes, is_used, &fit);
  }
  memory_free(is_used);
  return fit;
}

// Negative if the first fits better.
static int compare_fits(Fit a, Fit b) {
  if (a.flawed != b.flawed) return a.flawed < b.flawed ? -1 : 1;
  if (a.unreadable != b.unreadable) return a.unreadable < b.unreadable ? -1 : 1;
  return (a.explained < b.explained) - (a.explained > b.explained);
}

bool export_choose_layout(Export *export) {
  for (size_t i = 0; i < export->profiles.count; i++) {
    refuse_older_profile(export, export->profiles.items[i].message);
    if (!export_locate(export, export->profiles.items[i].message)) return false;
  }
  Fit newer = fit_layout(export, LAYOUTS[0]), older = fit_layout(export, LAYOUTS[1]);
  int order = compare_fits(newer, older);
  export->layout = LAYOUTS[order > 0];
  // What is unreadable either way gets its own error later.
  if (order || !newer.matters || newer.unreadable) return task_ok(export->task);
  task_fail(export->task,
            "the samples fit the layouts of both 1.9 and 1.10, which read them differently");
  return export_locate(export, export->profiles.items[0].message);
}
