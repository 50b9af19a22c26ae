#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/trace.h"
#include "codegen/codegen.h"
#include "codegen/relocation.h"

// A small static linker. Generated code has nothing writable, so code and constants share their pages. Replaceable code
// reaches each of its functions by a jump through a table, which is on writable pages after the code.

namespace rabbet::codegen {
namespace {

#if defined(__x86_64__)
constexpr int kHostMachine = EM_X86_64;
#else
constexpr int kHostMachine = EM_AARCH64;
#endif

class Object {
 public:
  explicit Object(std::string_view bytes) : bytes_(bytes) {
    const auto header = read<Elf64_Ehdr>(0, 1)[0];
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_REL) {
      throw invalid({}, "the compiled code is not an ELF object");
    }
    machine = header.e_machine;
    sections = read<Elf64_Shdr>(header.e_shoff, header.e_shnum);
    section_names_ = contents(sections.at(header.e_shstrndx));
    offsets.resize(sections.size(), -1);
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type != SHT_SYMTAB) continue;
      symbols = entries<Elf64_Sym>(section);
      names_ = contents(sections.at(section.sh_link));
    }
  }

  std::string_view contents(const Elf64_Shdr& section) const { return slice(section.sh_offset, section.sh_size); }

  template <typename T>
  std::vector<T> entries(const Elf64_Shdr& section) const {
    return read<T>(section.sh_offset, section.sh_size / sizeof(T));
  }

  std::string name_of(const Elf64_Sym& symbol) const {
    const std::string_view rest = names_.substr(symbol.st_name);
    return std::string(rest.substr(0, rest.find('\0')));
  }

  int64_t offset_of(const Elf64_Sym& symbol) const {
    return offsets.at(symbol.st_shndx) + static_cast<int64_t>(symbol.st_value);
  }

  // LLVM lists each function's address, and then the size of its frame in LEB128.
  void add_frame_sizes(std::vector<int64_t>& sizes) const {
    for (const Elf64_Shdr& section : sections) {
      if (!section_names_.substr(section.sh_name).starts_with(".stack_sizes")) continue;
      const std::string_view list = contents(section);
      for (size_t at = sizeof(Elf64_Addr); at < list.size(); at += sizeof(Elf64_Addr)) {
        int64_t& size = sizes.emplace_back();
        for (int shift = 0, byte = 0x80; byte >= 0x80 && shift < 56; shift += 7) {
          byte = static_cast<uint8_t>(list.at(at++));
          size |= int64_t{byte & 0x7F} << shift;
        }
      }
    }
  }

  int machine = EM_NONE;
  std::vector<Elf64_Shdr> sections;
  std::vector<Elf64_Sym> symbols;
  // The offset of each section in the image, or -1 if it is not loaded.
  std::vector<int64_t> offsets;

 private:
  std::string_view slice(uint64_t offset, uint64_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) throw invalid({}, "the compiled code is cut short");
    return bytes_.substr(offset, size);
  }

  template <typename T>
  std::vector<T> read(uint64_t offset, uint64_t count) const {
    const std::string_view source = slice(offset, count * sizeof(T));
    std::vector<T> items(count);
    source.copy(reinterpret_cast<char*>(items.data()), source.size());
    return items;
  }

  std::string_view bytes_;
  std::string_view names_, section_names_;
};

using Offsets = std::unordered_map<std::string, int64_t>;

void set_entry(void* entry, void* function) {
  __atomic_store_n(static_cast<void**>(entry), function, __ATOMIC_RELEASE);
}

class Linker {
 public:
  Linker(const std::vector<std::string>& files, bool is_replaceable) {
    objects_.reserve(files.size());
    for (const std::string& file : files) place_sections(objects_.emplace_back(file));
    for (const Object& object : objects_) {
      for (const Elf64_Sym& symbol : object.symbols) {
        if (ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL || symbol.st_shndx != SHN_UNDEF) continue;
        const std::string name = object.name_of(symbol);
        if (!functions.contains(name) && !trampolines_.contains(name)) {
          trampolines_[name] = reserve(kTrampolineBytes, kTrampolineBytes);
        }
      }
    }
    if (is_replaceable) {
      for (const auto& [name, offset] : functions) jumps_[name] = reserve(kJumpBytes, kJumpBytes);
    }
    code_size = size = round_up(std::max<int64_t>(size, 1), sysconf(_SC_PAGESIZE));
    for (const auto& [name, offset] : jumps_) table[name] = reserve(sizeof(void*), sizeof(void*));
  }

  void write(char* image, FunctionRef<void*(const char*)> resolve) const {
    for (const auto& [name, offset] : trampolines_) {
      void* address = resolve(name.c_str());
      if (!address) address = dlsym(RTLD_DEFAULT, name.c_str());
      if (!address) throw Error(ErrorCode::NotFound, text("generated code calls {}, which cannot be found", name));
      write_trampoline(kHostMachine, image + offset, reinterpret_cast<uint64_t>(address));
    }
    for (const auto& [name, offset] : jumps_) {
      write_jump(kHostMachine, image + offset, table.at(name) - offset);
      set_entry(image + table.at(name), image + functions.at(name));
    }
    for (const Object& object : objects_) {
      for (size_t i = 0; i < object.sections.size(); ++i) {
        if (object.offsets[i] < 0) continue;
        object.contents(object.sections[i]).copy(image + object.offsets[i], std::string_view::npos);
      }
      for (const Elf64_Shdr& section : object.sections) {
        if (section.sh_type == SHT_RELA && object.offsets.at(section.sh_info) >= 0) patch(image, object, section);
      }
    }
  }

  void name_functions(const char* image, std::string_view title) const {
    for (const Object& object : objects_) {
      for (const Elf64_Sym& symbol : object.symbols) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
        name_code_for_perf(image + object.offset_of(symbol), static_cast<int64_t>(symbol.st_size),
                           text("{}:{}", title, object.name_of(symbol)));
      }
    }
  }

  int64_t size = 0, code_size = 0;
  Offsets functions, table;

 private:
  int64_t reserve(uint64_t bytes, uint64_t alignment) {
    const int64_t offset = round_up(size, std::max<int64_t>(1, static_cast<int64_t>(alignment)));
    size = offset + static_cast<int64_t>(bytes);
    return offset;
  }

  void place_sections(Object& object) {
    if (object.machine != kHostMachine) throw invalid({}, "the compiled code is not for this processor");
    for (size_t i = 0; i < object.sections.size(); ++i) {
      const Elf64_Shdr& section = object.sections[i];
      if (section.sh_type != SHT_PROGBITS || !(section.sh_flags & SHF_ALLOC)) continue;
      object.offsets[i] = reserve(object.contents(section).size(), section.sh_addralign);
    }
    for (const Elf64_Sym& symbol : object.symbols) {
      if (ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL || symbol.st_shndx == SHN_UNDEF) continue;
      functions[object.name_of(symbol)] = object.offset_of(symbol);
    }
  }

  int64_t target_of(const Object& object, const Elf64_Sym& symbol, bool wants_slot) const {
    if (!jumps_.empty() && !wants_slot && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) {
      if (const auto found = jumps_.find(object.name_of(symbol)); found != jumps_.end()) return found->second;
    }
    if (symbol.st_shndx != SHN_UNDEF && !wants_slot) return object.offset_of(symbol);
    const std::string name = object.name_of(symbol);
    if (const auto found = trampolines_.find(name); found != trampolines_.end()) {
      return found->second + (wants_slot ? kTrampolineSlot : 0);
    }
    if (wants_slot) throw bug("{} is generated, and so has no slot", name);
    return functions.at(name);
  }

  void patch(char* image, const Object& object, const Elf64_Shdr& relocations) const {
    const uint64_t section_size = object.sections[relocations.sh_info].sh_size;
    for (const Elf64_Rela& relocation : object.entries<Elf64_Rela>(relocations)) {
      if (relocation.r_offset >= section_size) throw invalid({}, "the compiled code is damaged");
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      const Elf64_Sym& symbol = object.symbols.at(ELF64_R_SYM(relocation.r_info));
      const int64_t target = target_of(object, symbol, refers_to_slot(kHostMachine, type)) + relocation.r_addend;
      relocate(kHostMachine, type, image + object.offsets[relocations.sh_info] + relocation.r_offset,
               reinterpret_cast<uint64_t>(image) + target);
    }
  }

  std::vector<Object> objects_;
  Offsets trampolines_, jumps_;
};

Error mapping_error(std::string_view what) {
  return {ErrorCode::ResourceExhausted, text("cannot {} memory for generated code: {}", what, std::strerror(errno))};
}

}  // namespace

// Generated code does not recurse. Its deepest calls go from the entry to a nest or a comparator, to a math function,
// and to that function's slow path. Summing the eight largest frames, twice that depth, leaves a margin.
int64_t stack_bytes_of(const std::vector<std::string>& objects) {
  constexpr size_t kDeepestCalls = 8;
  std::vector<int64_t> sizes;
  for (const std::string& object : objects) Object(object).add_frame_sizes(sizes);
  std::ranges::sort(sizes, std::greater());
  sizes.resize(kDeepestCalls);
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

struct LoadedCode::State {
  ~State() {
    if (image) munmap(image, bytes);
  }

  char* image = nullptr;
  int64_t bytes = 0;
  Offsets functions, table;
};

LoadedCode::LoadedCode(const std::vector<std::string>& objects, FunctionRef<void*(const char* name)> resolve,
                       std::string_view title, bool is_replaceable)
    : state_(std::make_unique<State>()) {
  Linker linker(objects, is_replaceable);
  state_->bytes = round_up(linker.size, sysconf(_SC_PAGESIZE));
  void* mapping = mmap(nullptr, state_->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw mapping_error("allocate");
  state_->image = static_cast<char*>(mapping);
  linker.write(state_->image, resolve);
  if (mprotect(mapping, linker.code_size, PROT_READ | PROT_EXEC) != 0) throw mapping_error("protect");
  __builtin___clear_cache(state_->image, state_->image + linker.code_size);
  if (is_tracing()) linker.name_functions(state_->image, title);
  state_->functions = std::move(linker.functions);
  state_->table = std::move(linker.table);
}

LoadedCode::~LoadedCode() = default;

void* LoadedCode::address_of(const std::string& function) const {
  const auto found = state_->functions.find(function);
  if (found == state_->functions.end()) throw bug("no function called {} was generated", function);
  return state_->image + found->second;
}

void LoadedCode::redirect_to(const LoadedCode& other) const {
  for (const auto& [name, offset] : state_->table) set_entry(state_->image + offset, other.address_of(name));
}

int64_t LoadedCode::bytes() const { return state_->bytes; }

}  // namespace rabbet::codegen
