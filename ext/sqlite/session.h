// The life of the extension on a connection, and of each call there.
#pragma once

#include "sqlite/call.h"

// A host may define this SQL function, to stop long calls by returning true or by failing.
#define STOP_FUNCTION_NAME "flamegraph_should_stop"

Session *session_new(sqlite3 *db);
// Registers what the extension needs for itself.
int session_register(Session *session);
void session_release(void *session);

// What SQLite is handed with each function or module, and gives back at each call.
typedef struct {
  Session *session;
  const void *definition;
} Registration;

// It holds a reference to the session. NULL without memory.
Registration *registration_new(Session *session, const void *definition);
void registration_free(void *registration);

// False if calls nest too deeply. Call call_end whatever happens.
bool call_begin(Call *call, Session *session);
// SQLite's code for the outcome. Unless that is OK, *message is for sqlite3_free, or NULL.
int call_end(Call *call, const char *function, char **message);

// Starts a task that outlives calls, and stops as they do.
void task_follow_session(Task *task, Session *session);
