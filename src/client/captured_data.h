#pragma once

#include "ir/graph.h"

namespace rabbet::client {

// Whether what is compiled from `graph` could hold its user's data, and so must stay off the disk.
bool may_leak_data(const Graph& graph);

}  // namespace rabbet::client
