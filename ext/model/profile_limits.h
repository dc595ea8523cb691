// Refuses profiles that are small only because they repeat something by reference.
#pragma once

#include "model/profile.h"

// The stacks, with their inlined functions.
bool profile_check_stacks(Task *task, const Profile *profile);
// The names, as tables and results spell them out.
bool profile_check_names(Task *task, const Profile *profile);
