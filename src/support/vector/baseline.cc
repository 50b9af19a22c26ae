#include "support/vector/routines.h"

constinit const rabbet::support::Routines rabbet::support::kBaselineRoutines = baseline::kRoutines;
