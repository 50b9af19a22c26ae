#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What RABBET_TRACE turns on: a timeline that Perfetto opens, and names for generated code in perf.

namespace rabbet {

bool is_tracing();

// Marks its own lifetime on this thread's timeline.
class Span {
 public:
  Span(std::string_view category, std::string_view name) : category_(category) {
    if (is_tracing()) begin(name);
  }
  ~Span() {
    if (start_ != 0) end();
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  void begin(std::string_view name);
  void end() const noexcept;

  std::string_view category_;
  std::string name_;
  int64_t start_ = 0;
};

void name_code_for_perf(const void* address, int64_t bytes, std::string_view name);

}  // namespace rabbet
