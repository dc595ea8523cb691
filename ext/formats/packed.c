// A packed profile as one more format that is read.
#include "model/packed.h"

#include "base/bounds.h"
#include "formats/readers.h"
#include "model/transform.h"

static Probe packed_probe(Text start, bool is_all) {
  (void)is_all;
  return packed_has_signature(start) ? PROBE_YES : PROBE_NO;
}

static bool packed_read(Input *input, Builder *builder, const ReadOptions *options) {
  (void)options;
  Task *task = builder->task;
  if (!packed_has_signature(input_peek(input, PACKED_SIGNATURE_BYTES)))
    return task_fail(task, "it lacks the signature of a packed profile");
  Text bytes = input_peek(input, LIMIT_OUTPUT_BYTES + 1);
  Profile *unpacked = task_ok(task) ? profile_unpack(task, bytes) : NULL;
  if (!unpacked) return false;
  if (builder->reduction) {
    profile_copy_into(builder, unpacked);
    profile_free(unpacked);
  } else {
    profile_free(builder->profile);
    builder->profile = unpacked;
    builder->is_checked = true;
  }
  return task_ok(task);
}

const Format PACKED_FORMAT = {"packed", packed_probe, packed_read};
