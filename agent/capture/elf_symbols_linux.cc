#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "agent/capture/elf_symbols.h"
#include "common/demangle.h"

namespace torchdog {

void ElfSymbols::EndElf::operator()(Elf* elf) const { elf_end(elf); }

ElfSymbols::ElfSymbols(const std::string& path) : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  elf_version(EV_CURRENT);
  if (fd_) elf_.reset(elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr));
}

// Returns whether the file has such a section.
template <typename Visit>
bool ElfSymbols::ForEachSymbol(std::uint32_t section_type, const Visit& visit) const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header = {};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != section_type) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    const Elf_Data* names = elf_getdata(elf_getscn(elf_.get(), header.sh_link), nullptr);
    if (names == nullptr || names->d_buf == nullptr) continue;
    GElf_Sym symbol = {};
    for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
      if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < names->d_size) {
        visit(symbol, static_cast<const char*>(names->d_buf) + symbol.st_name);
      }
    }
    return true;
  }
  return false;
}

std::vector<ElfSymbols::Function> ElfSymbols::SortedFunctions() const {
  std::vector<Function> functions;
  const auto add = [&](const GElf_Sym& symbol, const char* name) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) return;
    functions.push_back({symbol.st_value, name, static_cast<std::uint32_t>(symbol.st_size),
                         GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 1U : 0U});
  };
  if (!ForEachSymbol(SHT_SYMTAB, add)) ForEachSymbol(SHT_DYNSYM, add);
  std::ranges::sort(functions, {}, &Function::start);
  return functions;
}

std::optional<std::string> ElfSymbols::FunctionAt(Address address) {
  if (!functions_) functions_ = SortedFunctions();
  const auto after = std::ranges::upper_bound(*functions_, address, {}, &Function::start);
  if (after == functions_->begin()) return std::nullopt;
  const auto aliases =
      std::ranges::equal_range(*functions_, (after - 1)->start, {}, &Function::start);
  const Function& best = *std::ranges::min_element(aliases, {}, [](const Function& function) {
    return std::tuple(function.obscurity, std::strspn(function.name, "_"),
                      std::string_view(function.name));
  });
  if (address - best.start >= best.size) return std::nullopt;
  return FunctionName(best.name);
}

std::optional<Address> ElfSymbols::FindExport(std::string_view name) const {
  std::optional<Address> found;
  ForEachSymbol(SHT_DYNSYM, [&](const GElf_Sym& symbol, const char* its_name) {
    if (its_name == name) found = symbol.st_value;
  });
  return found;
}

}  // namespace torchdog
