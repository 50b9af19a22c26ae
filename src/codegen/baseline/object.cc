#include "codegen/baseline/object.h"

#include <elf.h>

#include <cstring>
#include <unordered_map>

#include "base/arithmetic.h"

namespace rabbet::codegen::baseline {
namespace {

enum Section : uint8_t { kNone, kText, kRelocations, kSymbols, kFrameSizes, kNames, kSectionCount };

template <typename T>
void append(std::string& bytes, const T& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof(record));
}

}  // namespace

std::string Object::write(std::string_view code) const {
  std::string names(1, '\0'), symbols(sizeof(Elf64_Sym), '\0'), relocations, frame_sizes;
  const auto add_name = [&](std::string_view name) {
    names.append(name).push_back('\0');
    return static_cast<Elf64_Word>(names.size() - name.size() - 1);
  };
  std::unordered_map<std::string_view, uint64_t> numbers;
  const auto add_symbol = [&](std::string_view name, Section section, size_t offset, size_t size) {
    const auto [known, is_new] = numbers.try_emplace(name, numbers.size() + 1);
    if (is_new)
      append(symbols,
             Elf64_Sym{add_name(name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_HIDDEN, section, offset, size});
    return known->second;
  };

  for (const auto& [name, offset, size, frame_bytes] : functions) {
    if (!name.empty()) add_symbol(name, kText, offset, size);
    // As LLVM lists them: an address, and then the size in LEB128.
    append(frame_sizes, Elf64_Addr{offset});
    int64_t rest = frame_bytes;
    for (; rest >= 0x80; rest >>= 7) frame_sizes.push_back(static_cast<char>(rest | 0x80));
    frame_sizes.push_back(static_cast<char>(rest));
  }
  for (const auto& [offset, symbol] : references)
    append(relocations, Elf64_Rela{offset, ELF64_R_INFO(add_symbol(symbol, kNone, 0, 0), R_X86_64_PLT32), -4});

  Elf64_Shdr sections[kSectionCount] = {{},
                                        {.sh_name = add_name(".text"),
                                         .sh_type = SHT_PROGBITS,
                                         .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                         .sh_addralign = 64},
                                        {.sh_name = add_name(".rela.text"),
                                         .sh_type = SHT_RELA,
                                         .sh_link = kSymbols,
                                         .sh_info = kText,
                                         .sh_entsize = sizeof(Elf64_Rela)},
                                        {.sh_name = add_name(".symtab"),
                                         .sh_type = SHT_SYMTAB,
                                         .sh_link = kNames,
                                         .sh_info = 1,
                                         .sh_entsize = sizeof(Elf64_Sym)},
                                        {.sh_name = add_name(".stack_sizes"), .sh_type = SHT_PROGBITS},
                                        {.sh_name = add_name(".strtab"), .sh_type = SHT_STRTAB}};
  const std::string_view contents[kSectionCount] = {{}, code, relocations, symbols, frame_sizes, names};
  std::string file(sizeof(Elf64_Ehdr), '\0');
  for (int i = kText; i < kSectionCount; ++i) {
    sections[i].sh_offset = file.size();
    sections[i].sh_size = contents[i].size();
    file.append(contents[i]);
    file.resize(round_up(std::ssize(file), 8));
  }
  const Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                             .e_type = ET_REL,
                             .e_machine = EM_X86_64,
                             .e_version = EV_CURRENT,
                             .e_shoff = file.size(),
                             .e_ehsize = sizeof(Elf64_Ehdr),
                             .e_shentsize = sizeof(Elf64_Shdr),
                             .e_shnum = kSectionCount,
                             .e_shstrndx = kNames};
  std::memcpy(file.data(), &header, sizeof(header));
  append(file, sections);
  return file;
}

}  // namespace rabbet::codegen::baseline
