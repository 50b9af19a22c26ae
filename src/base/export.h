#pragma once

// Marks a C function of the shared library. Everything else in it is hidden.
#define RABBET_EXPORT extern "C" __attribute__((visibility("default")))
