#include "symbols/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "io/fields.h"

enum { NOTE_GNU_BUILD_ID = 3 };

const char *path_printf(Path *path, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(path->text, sizeof path->text, format, arguments);
  va_end(arguments);
  if (size < 0 || (size_t)size >= sizeof path->text) path->text[0] = '\0';
  return path->text;
}

const char *path_in_cache(Path *path, const char *symfs, Text build_id, const char *name) {
  const char *chosen = symfs ? NULL : getenv("PERF_BUILDID_DIR");
  const char *root = symfs ? symfs : chosen ? chosen : getenv("HOME");
  if (!root || build_id.size < 2) return "";
  return path_printf(path, "%s%s/.build-id/%.2s/%.*s%s", root, chosen ? "" : "/.debug",
                     build_id.data, TEXT_SHOWN(text_from(build_id, 2)), name);
}

static bool is_suitable(const struct stat *status, int64_t least_size) {
  errno = EINVAL;
  return S_ISREG(status->st_mode) && status->st_size >= least_size;
}

int host_open(const char *path, int64_t least_size) {
  // Looks first, since merely opening a device can have effects.
  struct stat status;
  if (stat(path, &status) != 0 || !is_suitable(&status, least_size)) return -1;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0 || (fstat(descriptor, &status) == 0 && is_suitable(&status, least_size)))
    return descriptor;
  close(descriptor);
  return -1;
}

static bool running_kernel_has_id(Text build_id) {
  char notes[4096];
  int descriptor = host_open("/sys/kernel/notes", 0);
  if (descriptor < 0) return false;
  ssize_t size = read(descriptor, notes, sizeof notes);
  close(descriptor);
  for (Fields fields = {{notes, size > 0 ? (size_t)size : 0}, false}; fields.rest.size;) {
    uint64_t owner_size = fields_u32(&fields);
    uint64_t content_size = fields_u32(&fields);
    uint32_t type = fields_u32(&fields);
    Text owner = text_before_nul(fields_items(&fields, (owner_size + 3) / 4, 4));
    Text content = fields_items(&fields, (content_size + 3) / 4, 4);
    if (type != NOTE_GNU_BUILD_ID || !text_equals(owner, TEXT("GNU"))) continue;
    BuildId running = build_id_from_bytes(content);
    return build_ids_agree(text_of(running.hex), build_id);
  }
  return false;
}

bool host_runs_recorded_kernel(const Libraries *libraries) {
  const Profile *profile = libraries->builder->profile;
  if (libraries->kernel_build_id)
    return running_kernel_has_id(profile_text(profile, libraries->kernel_build_id));
  struct utsname running;
  return uname(&running) == 0 &&
         text_equals(profile_metadata(profile, TEXT("os_release")), text_of(running.release)) &&
         text_equals(profile_metadata(profile, TEXT("hostname")), text_of(running.nodename));
}
