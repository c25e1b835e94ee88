#include "image.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace cuda_double {
namespace {

template <class T>
T read_at(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// Visits the records of a .nv.info or .nv.compat section: format, attribute, then a value or a length.
template <class Visit>
void each_attribute(const std::string& section, Visit visit) {
  constexpr char kSizedFormat = 4;
  for (size_t at = 0; at + 4 <= section.size();) {
    const char* record = section.data() + at;
    const bool sized = record[0] == kSizedFormat;
    visit(record[1], record + (sized ? 4 : 2));
    at += 4 + (sized ? read_at<uint16_t>(record + 2) : 0);
  }
}

KernelCode read_kernel_info(const std::string& section) {
  constexpr char kParameter = 0x17, kClusterSize = 0x3d, kLargeParameter = 0x45;
  KernelCode code;
  each_attribute(section, [&](char attribute, const char* value) {
    if (attribute == kClusterSize) code.required_cluster = read_at<std::array<unsigned, 3>>(value);
    if (attribute != kParameter && attribute != kLargeParameter) return;
    const size_t index = read_at<uint16_t>(value + 4);
    code.parameter_sizes.resize(std::max(code.parameter_sizes.size(), index + 1));
    code.parameter_sizes[index] =
        attribute == kParameter ? read_at<uint32_t>(value + 8) >> 18 : read_at<uint16_t>(value + 8);
  });
  return code;
}

// Relocatable cubins have types of their own for zeroed, local and shared memory.
bool takes_no_bytes(const Elf64_Shdr& section) {
  const uint32_t own = section.sh_type - SHT_LOPROC;
  return section.sh_type == SHT_NOBITS || own == 0x7 || own == 0x9 || own == 0xa || own == 0x15;
}

std::vector<Module> read_cubin(const char* image) {
  const auto header = read_at<Elf64_Ehdr>(image);
  if (header.e_machine != EM_CUDA) return {};
  const auto section = [&](size_t index) {
    return read_at<Elf64_Shdr>(image + header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto text = [&](size_t table, size_t offset) { return image + section(table).sh_offset + offset; };
  std::map<std::string, std::string> contents;
  std::map<std::string, int> sizes;
  size_t symbol_names = 0;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr entry = section(index);
    if (entry.sh_type == SHT_SYMTAB) symbol_names = entry.sh_link;
    sizes[text(header.e_shstrndx, entry.sh_name)] = static_cast<int>(entry.sh_size);
    if (takes_no_bytes(entry)) continue;
    contents[text(header.e_shstrndx, entry.sh_name)].assign(image + entry.sh_offset, entry.sh_size);
  }

  Module module;
  const bool old_abi = header.e_ident[EI_ABIVERSION] < 8;
  module.sm = (old_abi ? header.e_flags : header.e_flags >> 8) & 0xff;
  if (header.e_flags & (old_abi ? 0x800 : 0x8)) module.suffix = 'a';
  each_attribute(contents[".nv.compat"], [&](char attribute, const char* value) {
    if (attribute == 9 && *value == 1) module.suffix = 'a';
  });

  const std::string symbols = contents[".symtab"];
  for (size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(symbols.data() + at);
    module.needs_linking |= header.e_type == ET_REL && symbol.st_shndx == SHN_UNDEF &&
                            ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL;
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= header.e_shnum) continue;
    const std::string name = text(symbol_names, symbol.st_name);
    constexpr int kEntryPoint = 0x10, kShared = 0x40, kRelocatableObject = 13;
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type == STT_FUNC && (symbol.st_other & kEntryPoint)) {
      KernelCode& code = module.kernels[name] = read_kernel_info(contents[".nv.info." + name]);
      each_attribute(contents[".nv.info"], [&](char attribute, const char* value) {
        constexpr char kRegisters = 0x2f;
        if (attribute != kRegisters || read_at<uint32_t>(value) != at / sizeof symbol) return;
        code.registers = std::max(1, read_at<int>(value + 4));
      });
      // From sm_90 on, a linked section starts with 1 KiB that is the driver's and does not count.
      const int reserved = module.sm >= 90 && header.e_type == ET_EXEC ? 1024 : 0;
      code.static_shared_bytes = std::max(0, sizes[".nv.shared." + name] - reserved);
    } else if (type == STT_OBJECT || (type == kRelocatableObject && !(symbol.st_other & kShared))) {
      module.globals[name] = takes_no_bytes(section(symbol.st_shndx))
                                 ? std::string(symbol.st_size, '\0')
                                 : std::string(text(symbol.st_shndx, symbol.st_value), symbol.st_size);
    }
  }
  return {module};
}

// A member's header, in a group's table, ends with its name and its options.
size_t grouped_header_size(const char* header) {
  const auto end_of = [](const char* text) {
    return read_at<uint32_t>(text) + read_at<uint32_t>(text + 4) + 1;
  };
  const uint32_t options = read_at<uint32_t>(header + 20);
  return (std::max({64u, end_of(header + 32), options ? end_of(header + options) : 0u}) + 7) / 8 * 8;
}

// Adds the member, or the members of a group. Link-time code becomes a module that runs on no GPU.
void read_member(const char* header, const char* payload, std::vector<Module>& modules) {
  constexpr uint16_t kPtx = 1, kCubin = 2, kGroup = 0x100;
  constexpr uint64_t kLz4 = 0x2000, kZstd = 0x8000;
  const auto kind = read_at<uint16_t>(header);
  if (kind != kPtx && kind != kCubin && kind != kGroup) return modules.push_back({});
  std::string bytes(payload, read_at<uint64_t>(header + 8));
  if (const auto flags = read_at<uint64_t>(header + 40); flags & (kLz4 | kZstd)) {
    bytes.resize(read_at<uint32_t>(header + 16));
    bytes = (flags & kLz4 ? decompress_lz4 : decompress_zstd)(bytes, read_at<uint64_t>(header + 56));
  }
  if (kind != kGroup) {
    for (const Module& module : read_image(bytes.c_str())) modules.push_back(module);
  } else if (!bytes.empty()) {
    const char* part = header + 72;
    for (auto left = read_at<uint32_t>(header + 64); left > 0; --left, part += grouped_header_size(part)) {
      read_member(part, bytes.data() + read_at<uint32_t>(part + 4), modules);
    }
  }
}

std::vector<Module> read_fatbin(const char* image) {
  std::vector<Module> modules;
  const char* entry = image + read_at<uint16_t>(image + 6);
  for (const char* end = entry + read_at<uint64_t>(image + 8); entry < end;) {
    const char* payload = entry + read_at<uint32_t>(entry + 4);
    read_member(entry, payload, modules);
    entry = payload + read_at<uint64_t>(entry + 8);
  }
  return modules;
}

}  // namespace

bool Module::runs_on(int device_sm) const {
  // As nvlink has it: sm_101 is sm_110's old name, and no part of sm_100's family.
  if (sm == 101 && !ptx) return device_sm == 101 || device_sm == 110;
  if (suffix == 'a') return device_sm == sm;
  return device_sm >= sm && ((ptx && !suffix) || device_sm / 10 == sm / 10);
}

std::vector<Module> read_image(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) return read_cubin(image);
  if (std::strncmp(image, "\x50\xed\x55\xba", 4) == 0) return read_fatbin(image);
  if (std::strncmp(image, "\xef\xbb\xbf", 3) == 0) return {};  // a byte order mark hides PTX
  return read_ptx(image);
}

}  // namespace cuda_double
