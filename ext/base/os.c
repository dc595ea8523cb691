#include "base/os.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

int64_t os_now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// ---- Memory and threads.

size_t os_page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

// The advice covers the whole mapping that malloc made for the block, since a mapping that is split
// in two can no longer be grown in place.
void os_advise_huge_pages(void *block, size_t size) {
  size_t lead = (uintptr_t)block % os_page_size();
  (void)madvise((char *)block - lead, lead + size + 2 * sizeof(size_t), MADV_HUGEPAGE);
}

unsigned os_core_count(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

bool os_thread_start(OsThread *thread, void *(*run)(void *argument), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(thread, NULL, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

void os_thread_join(OsThread thread) { pthread_join(thread, NULL); }

// ---- Files.

int os_open(const char *path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY); }

static FileStatus status_from(const struct stat *found) {
  return (FileStatus){.is_regular = S_ISREG(found->st_mode),
                      .is_folder = S_ISDIR(found->st_mode),
                      .size = (uint64_t)found->st_size,
                      .inode = found->st_ino};
}

bool os_status(int descriptor, FileStatus *status) {
  struct stat found;
  if (fstat(descriptor, &found) != 0) return false;
  *status = status_from(&found);
  return true;
}

bool os_wait_for_bytes(int descriptor, int milliseconds) {
  return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, milliseconds) > 0;
}

int64_t os_read(int descriptor, void *into, size_t room) { return read(descriptor, into, room); }

bool os_seek(int descriptor, uint64_t offset) {
  return lseek(descriptor, (off_t)offset, SEEK_SET) >= 0;
}

void os_close(int descriptor) { close(descriptor); }
