#include "io/members.h"

#include "io/compression.h"
#include "io/decoders.h"

typedef struct {
  Input input;
  Unwrapper *unwrapper;
} Member;

bool input_is_archive(Input *input) { return wrapping_has_members(wrapping_of(input)); }

static size_t fill_member(Input *input, char *into, size_t room) {
  return input_may_expand(input) ? unwrapper_read(((Member *)input)->unwrapper, into, room) : 0;
}

// The limits count through the archive, which outlasts its members.
static void close_member(Input *input) { input->upstream = NULL; }

static Input *archive_at(const MemberWalk *walk, size_t level) {
  return level ? walk->open[level - 1].member : walk->outermost;
}

static bool enter(MemberWalk *walk) {
  Input *archive = archive_at(walk, walk->depth);
  if (!input_may_take_layer(archive)) return false;
  if (walk->depth) buffer_append_char(&walk->name, '/');
  Unwrapper *unwrapper = unwrapper_new(archive, wrapping_of(archive));
  if (!unwrapper) return false;
  walk->open[walk->depth++] = (OpenArchive){unwrapper, NULL, walk->name.size};
  return task_ok(archive->task);
}

bool member_walk_start(MemberWalk *walk, Input *archive) {
  *walk = (MemberWalk){.outermost = archive, .name.task = archive->task};
  return enter(walk);
}

void member_walk_free(MemberWalk *walk) {
  while (walk->depth) {
    OpenArchive *open = &walk->open[--walk->depth];
    input_close(open->member);
    unwrapper_free(open->unwrapper);
  }
  buffer_free(&walk->name);
}

// Reads what is left of a member, as it is stored: its checksum comes last. Each member is within
// the limit by itself, and here they are held to it together.
static bool finish_member(MemberWalk *walk, OpenArchive *open) {
  Input *input = open->member;
  Task *task = input->task;
  for (; input->fill != fill_member; input = input->upstream)
    walk->passed_bytes += input->offset + input->window.size;
  input_discard(input, UINT64_MAX);
  walk->passed_bytes += input->offset;
  input_close(open->member);
  open->member = NULL;
  return task_ok(task) &&
         inflater_within_limit(task, input_source_bytes(walk->outermost), walk->passed_bytes);
}

static bool is_from_macos(Text path) {
  Text file = text_file_name(path);
  return text_starts_with(file, TEXT("._")) || text_equals(file, TEXT(".DS_Store")) ||
         text_starts_with(path, TEXT("__MACOSX/")) || text_contains(path, TEXT("/__MACOSX/"));
}

// False, with no error, for a member that is left out.
static bool open_member(MemberWalk *walk, OpenArchive *open) {
  Input *archive = archive_at(walk, walk->depth - 1);
  Member *member = NEW(archive->task, Member, 1);
  if (!member) return false;
  *member = (Member){{.task = archive->task,
                      .fill = fill_member,
                      .close = close_member,
                      .upstream = archive,
                      .descriptor = -1},
                     open->unwrapper};
  open->member = &member->input;
  if (is_from_macos(buffer_text(&walk->name)) || !input_peek(open->member, 1).size) return false;
  open->member = input_decode(open->member);
  return open->member != NULL;
}

Input *member_walk_next(MemberWalk *walk) {
  Task *task = walk->outermost->task;
  if (!task_ok(task)) return NULL;
  while (walk->depth && task_ok(task)) {
    OpenArchive *open = &walk->open[walk->depth - 1];
    if (open->member && !finish_member(walk, open)) break;
    walk->name.size = open->name_start;
    if (!unwrapper_next(open->unwrapper, &walk->name)) {
      // Back to the name of the archive that has ended, without its slash.
      walk->name.size = open->name_start - (open->name_start > 0);
      unwrapper_free(open->unwrapper);
      walk->depth--;
    } else if (open_member(walk, open)) {
      if (input_is_archive(open->member))
        enter(walk);
      else if (task_ok(task))
        return open->member;
    }
  }
  if (walk->name.size) task_locate(task, "%.*s", TEXT_SHOWN(buffer_text(&walk->name)));
  return NULL;
}
