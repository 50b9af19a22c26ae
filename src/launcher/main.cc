// The `rabbet` command. It only finds the library, and is a program of its own because Python takes longer to start.

#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

// From the command's folder: in a checkout, after `cmake --install`, and after `pip install`.
constexpr const char* kPlaces[] = {"../../python/rabbet/librabbet.so", "../lib/librabbet.so",
                                   "../lib*/python3*/*-packages/rabbet/librabbet.so"};

// With what glob() would take for a pattern escaped.
void write_pattern(const char* folder, const char* place, char* pattern) {
  for (; *folder != '\0'; ++folder) {
    if (std::strchr("*?[\\", *folder) != nullptr) *pattern++ = '\\';
    *pattern++ = *folder;
  }
  *pattern++ = '/';
  std::strcpy(pattern, place);
}

// The process is the command's own, so glibc's allocator can be set up for reading large files.
void tune_heap() {
#ifdef __GLIBC__
  // Joining up the small blocks that a reader has freed would take an eighth of its time.
  mallopt(M_MXFAST, 0);

  // Faults on small pages would take a fifth. So the heap is grown at once, with huge pages advised. The two thresholds
  // keep it grown, and are as high as glibc would raise them by itself.
  constexpr size_t kHugePage = 2 << 20, kLargestOnHeap = 16 * kHugePage, kReserve = kLargestOnHeap - kHugePage;
  mallopt(M_MMAP_THRESHOLD, kLargestOnHeap);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargestOnHeap);
  if (char* const reserve = static_cast<char*>(std::malloc(kReserve))) {
    // Its start is left out, so that a small program does not pay for clearing a huge page.
    const size_t left_out = 2 * kHugePage - reinterpret_cast<uintptr_t>(reserve) % kHugePage;
    madvise(reserve + left_out, kReserve - left_out, MADV_HUGEPAGE);
    std::free(reserve);
  }
#endif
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

// Any other installation, such as an editable one, is known to the Python that made it.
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
  char folder[PATH_MAX] = ".";
  if (realpath("/proc/self/exe", folder) != nullptr) *std::strrchr(folder, '/') = '\0';
  if (void* const library = open_library(folder)) {
    tune_heap();
    return reinterpret_cast<int (*)(int, char**)>(dlsym(library, "rabbet_main"))(count - 1, arguments + 1);
  }
  hand_over_to_python(folder, count, arguments);
  std::fprintf(stderr, "rabbet: cannot find librabbet.so from %s, or a Python that knows where it is\n", folder);
  return EXIT_FAILURE;
}
