#pragma once

#include "api/objects.h"
#include "base/files.h"

namespace rabbet::api {

// A program as a caller gives it: its contents, or else the name of a file to read them from.
class ProgramBytes {
 public:
  ProgramBytes(const char* file, const RabbetText* contents)
      : file_(string_of(file)), contents_(contents), stored_(contents == nullptr ? read_file(file_) : "") {}

  const std::string& file() const { return file_; }
  std::string_view bytes() const {
    return contents_ == nullptr ? stored_ : std::string_view(contents_->bytes, contents_->count);
  }

  // Calls `work`, and attaches the file's name to any error that has no location.
  void naming_file(FunctionRef<void()> work) const {
    try {
      work();
    } catch (const Error& error) {
      throw error.location() ? error : Error(error.code(), error.message(), Location({.file = file_}));
    }
  }

 private:
  std::string file_;
  const RabbetText* contents_;
  std::string stored_;
};

}  // namespace rabbet::api
