#include "backends/cpu/export/toolchain.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <iterator>
#include <sstream>

#include "base/error.h"
#include "base/files.h"

namespace rabbet::cpu {
namespace {

constexpr const char* kLog = "log";

std::string reason(int error) { return std::generic_category().message(error); }

}  // namespace

Toolchain::Toolchain() {
  std::error_code error;
  folder_ = std::filesystem::temp_directory_path(error) / "rabbet-XXXXXX";
  if (error || mkdtemp(folder_.data()) == nullptr) {
    throw Error(ErrorCode::Unavailable, "cannot make a temporary folder: " + (error ? error.message() : reason(errno)));
  }
}

Toolchain::~Toolchain() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Toolchain::write(const std::string& path, std::string_view contents) const {
  const std::string whole = path_of(path);
  make_folders_for(whole);
  write_file(whole, contents);
}

std::string Toolchain::read(const std::string& path) const { return read_file(path_of(path)); }

void Toolchain::run(const Tool& tool, const Words& arguments) const {
  const char* chosen = tool.variable != nullptr ? std::getenv(tool.variable) : nullptr;
  std::istringstream line(chosen != nullptr ? chosen : "");
  Words command(std::istream_iterator<std::string>(line), {});
  if (command.empty()) command = {tool.command};
  command.insert(command.end(), arguments.begin(), arguments.end());
  if (command.front().find('/') != std::string::npos) command.front() = std::filesystem::absolute(command.front());
  // The shell only enters the folder, as posix_spawn cannot before glibc 2.29. It does not parse the command's words.
  Words shell = {"/bin/sh", "-c", R"(cd "$0" && exec "$@")", folder_};
  shell.insert(shell.end(), command.begin(), command.end());
  std::vector<char*> words;
  for (std::string& word : shell) words.push_back(word.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::string log = path_of(kLog);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int error = posix_spawn(&child, words.front(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(ErrorCode::FailedPrecondition, text("cannot run {}: {}", command.front(), reason(error)));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  constexpr int kNotFound = 127;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNotFound) {
    throw Error(ErrorCode::FailedPrecondition, text("cannot run {}: {}. On Debian or Ubuntu: sudo apt-get install {}",
                                                    command.front(), reason(ENOENT), tool.packages));
  }
  if (status != 0) throw Error(ErrorCode::FailedPrecondition, text("{} failed: {}", command.front(), read(kLog)));
}

}  // namespace rabbet::cpu
