#pragma once

#include <cstdint>

// What tests can ask of the stand-ins for NVIDIA's driver and libraries. They also read these variables:
//
//   STAND_IN_DRIVER      the CUDA version, 13000 by default
//   STAND_IN_CARDS       how many there are, 1 by default
//   STAND_IN_CAPABILITY  80 by default
//   STAND_IN_SEED        for the order of graphs' nodes and of kernels' threads

#pragma GCC visibility push(default)
extern "C" {

// How often a function, named without its version, has been called, or one of these has happened:
//
//   "kernels"              a kernel ran
//   "waits"                the host waited for a stream or an event
//   "choices"              more than one node of a graph was ready to run
//   "pageable copies"      a copy could not be asynchronous
//   "overlapped captures"  a card had other work during a capture
//   "misuses"              a documented rule was broken, or a kernel faulted. Each is also printed
//   "algorithm N"          cuBLASLt was asked to use that one
//
// "objects" is how many streams, events, modules, graphs and nodes there are, and "bytes" how much memory is taken.
int64_t stand_in_count(const char* what);

// The next calls of `function`, so many `times`, fail as not supported.
void stand_in_fail(const char* function, int64_t times);
}
#pragma GCC visibility pop
