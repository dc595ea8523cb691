// Every call into the operating system, so that a port has one file to look at.
// Functions that can fail leave the reason in errno.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Milliseconds on a clock that never goes back. It is cheap, and may lag by a few.
int64_t os_now_ms(void);

// ---- Memory and threads.

size_t os_page_size(void);
// Asks that a large block, not yet written to, be backed by huge pages.
void os_advise_huge_pages(void *block, size_t size);

// How many cores this process may run on; at least 1.
unsigned os_core_count(void);

typedef pthread_t OsThread;

// The thread blocks every signal, so the host's handlers keep running on the host's threads.
bool os_thread_start(OsThread *thread, void *(*run)(void *argument), void *argument);
void os_thread_join(OsThread thread);

// ---- Files. A descriptor is -1 on failure.

typedef struct {
  bool is_regular, is_folder;
  uint64_t size, inode;
} FileStatus;

// Never blocks, even on a named pipe that has no writer yet.
int os_open(const char *path);
bool os_status(int descriptor, FileStatus *status);
// Whether a read would give something, or the end, within this time.
bool os_wait_for_bytes(int descriptor, int milliseconds);
// The number of bytes read, 0 at the end, or -1.
int64_t os_read(int descriptor, void *into, size_t room);
bool os_seek(int descriptor, uint64_t offset);
void os_close(int descriptor);
