#pragma once

// Rabbet's C++ API. What is in the namespace `detail` is not part of it.

#include "rabbet/array.h"
#include "rabbet/builder.h"
#include "rabbet/client.h"
#include "rabbet/error.h"
#include "rabbet/extend.h"
#include "rabbet/module.h"
