// The `rabbet` executable, which finds librabbet.so and calls its rabbet_main. It is native code, not a Python script,
// so that it starts quickly.

#include <dlfcn.h>
#include <glob.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

// Where the library is, relative to this executable: in a checkout, after `cmake --install`, and after `pip install`.
constexpr const char* kPlaces[] = {"../../python/rabbet/librabbet.so", "../lib/librabbet.so",
                                   "../lib*/python3*/*-packages/rabbet/librabbet.so"};

// Writes "folder/place" to `pattern`, escaping any glob characters in `folder`.
void write_pattern(const char* folder, const char* place, char* pattern) {
  for (; *folder != '\0'; ++folder) {
    if (std::strchr("*?[\\", *folder) != nullptr) *pattern++ = '\\';
    *pattern++ = *folder;
  }
  *pattern++ = '/';
  std::strcpy(pattern, place);
}

void* open_library(const char* folder) {
  for (const char* place : kPlaces) {
    char pattern[3 * PATH_MAX];
    write_pattern(folder, place, pattern);
    glob_t found = {};
    const bool exists = glob(pattern, 0, nullptr, &found) == 0;
    void* const library = exists ? dlopen(found.gl_pathv[found.gl_pathc - 1], RTLD_LAZY) : nullptr;
    globfree(&found);
    if (library != nullptr) return library;
    if (exists) std::fprintf(stderr, "rabbet: %s\n", dlerror());
  }
  return nullptr;
}

// Runs `python3 -Pm rabbet` instead, as Python can find any other installation, such as an editable one.
void hand_over_to_python(const char* folder, int count, char** arguments) {
  char python[2 * PATH_MAX];
  std::snprintf(python, sizeof(python), "%s/python3", folder);
  auto** words = static_cast<const char**>(std::calloc(count + 3, sizeof(char*)));
  if (words == nullptr) return;
  words[0] = access(python, X_OK) == 0 ? python : "python3";
  words[1] = "-Pm";
  words[2] = "rabbet";
  std::memcpy(words + 3, arguments + 1, (count - 1) * sizeof(char*));
  execvp(words[0], const_cast<char**>(words));
}

}  // namespace

int main(int count, char** arguments) {
  // OpenBLAS's threads would spin long after a call, on the cores that Rabbet's need. python/rabbet/_library.py has
  // more.
  setenv("OPENBLAS_THREAD_TIMEOUT", "18", /*overwrite=*/0);
  char folder[PATH_MAX] = ".";
  if (realpath("/proc/self/exe", folder) != nullptr) *std::strrchr(folder, '/') = '\0';
  if (void* const library = open_library(folder)) {
    return reinterpret_cast<int (*)(int, char**)>(dlsym(library, "rabbet_main"))(count - 1, arguments + 1);
  }
  hand_over_to_python(folder, count, arguments);
  std::fprintf(stderr, "rabbet: cannot find librabbet.so from %s, or a Python that knows where it is\n", folder);
  return EXIT_FAILURE;
}
