#pragma once

// Rabbet's C++ API: read or build a Module, compile it with a Client, and run the Executable on Arrays. It is a
// header-only layer over the C ABI in abi.h. The namespace `detail` is not part of the API.

#include "rabbet/array.h"
#include "rabbet/builder.h"
#include "rabbet/client.h"
#include "rabbet/error.h"
#include "rabbet/extend.h"
#include "rabbet/module.h"
