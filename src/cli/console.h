#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "base/error.h"

// What the commands say to people.

namespace rabbet::cli {

// Throws if the stream refuses it.
void print(std::FILE* stream, std::string_view message);
// "1.25 ms".
std::string describe_seconds(double seconds);

// "file:line:column: error: ...", and that line of `source`, which is the text of `file`.
std::string describe_error(const Error& error, const std::string& file, std::string_view source,
                           std::string_view module = {});

// Says what is being done, on a line of the terminal that is rewritten until the next print(). Any thread may call it.
void show_progress(std::string_view activity);

}  // namespace rabbet::cli
