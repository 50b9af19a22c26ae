#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "base/error.h"

// Terminal output: messages, errors with source excerpts, and the progress line.

namespace rabbet::cli {

// Throws if the write fails, except on stderr.
void print(std::FILE* stream, std::string_view message);
// Formats a duration, such as "1.25 ms".
std::string describe_seconds(double seconds);

// Formats "file:line:column: error: ...", followed by that line of `source`, which is the text of `file`.
std::string describe_error(const Error& error, const std::string& file, std::string_view source,
                           std::string_view module = {});

// Says what is being done, on a line of the terminal that is rewritten until the next print(). Any thread may call it.
void show_progress(std::string_view activity);

}  // namespace rabbet::cli
