#include "base/error.h"

#include <atomic>
#include <cstdio>
#include <new>
#include <utility>

namespace rabbet {
namespace {

// The size of the last allocation that failed. It is not thread-local, as a library's first use of a thread-local
// variable allocates.
std::atomic<size_t> last_refusal = 0;

}  // namespace

std::string to_string(const Location& location) {
  if (!location) return "";
  if (location->file.empty()) return location->name;
  std::string place = location->file;
  if (location->line > 0) place += text(":{}", location->line);
  if (location->line > 0 && location->column > 0) place += text(":{}", location->column);
  return place;
}

Error::Error(ErrorCode code, std::string message, Location location)
    : code_(code), message_(std::move(message)), location_(std::move(location)) {
  const std::string place = to_string(location_);
  what_ = place.empty() ? message_ : place + ": " + message_;
}

void note_refusal(size_t bytes) { last_refusal = bytes; }

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    const size_t bytes = last_refusal;
    return {ErrorCode::ResourceExhausted,
            bytes == 0 ? "out of memory" : text("out of memory: cannot allocate {} bytes", bytes)};
  } catch (const std::exception& error) {
    return bug("{}", error.what());
  } catch (...) {
    return bug("an exception of unknown type");
  }
}

void warn(std::string_view message) { std::fputs(text("rabbet: warning: {}\n", printable(message)).c_str(), stderr); }

}  // namespace rabbet
