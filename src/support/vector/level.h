#pragma once

// The other headers of this folder are compiled once for each level of vector instructions, each time in a namespace
// of their own. What they use from elsewhere is included here, ahead of RABBET_BEGIN_TARGET, so that no function that
// the levels share is compiled with instructions that a machine may lack.

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "support/dispatch.h"
#include "support/fft.h"
#include "support/processor.h"
#include "support/sort.h"
#include "support/team.h"

#ifndef RABBET_LEVEL
#define RABBET_LEVEL baseline
#define RABBET_VECTOR_BYTES 16
#endif

#if RABBET_VECTOR_BYTES > 16
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

#define RABBET_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define RABBET_BEGIN_TARGET(features) \
  RABBET_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define RABBET_END_TARGET RABBET_PRAGMA(clang attribute pop)
#else
// GCC instantiates templates at the end of the file, and their lambdas get the target that is in force there.
#define RABBET_BEGIN_TARGET(features) RABBET_PRAGMA(GCC target(features))
#define RABBET_END_TARGET
#endif

// An array of vectors stays in registers only if all that touches it is inlined and unrolled.
#define RABBET_INLINE [[gnu::always_inline]] inline
#define RABBET_UNROLL RABBET_PRAGMA(GCC unroll 16)
