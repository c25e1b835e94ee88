#include "image.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <sstream>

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

std::vector<size_t> parameter_sizes(const std::string& kernel_info) {
  constexpr char kParameter = 0x17;
  std::vector<size_t> sizes;
  each_attribute(kernel_info, [&](char attribute, const char* value) {
    if (attribute != kParameter) return;
    const size_t index = read_at<uint16_t>(value + 4);
    sizes.resize(std::max(sizes.size(), index + 1));
    sizes[index] = read_at<uint32_t>(value + 8) >> 18;
  });
  return sizes;
}

std::vector<Module> read_cubin(const char* image) {
  const auto header = read_at<Elf64_Ehdr>(image);
  if (header.e_machine != EM_CUDA) return {};
  const auto section = [&](size_t index) {
    return read_at<Elf64_Shdr>(image + header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto text = [&](size_t table, size_t offset) { return image + section(table).sh_offset + offset; };
  std::map<std::string, std::string> contents;
  size_t symbol_names = 0;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr entry = section(index);
    if (entry.sh_type == SHT_SYMTAB) symbol_names = entry.sh_link;
    if (entry.sh_type == SHT_NOBITS) continue;
    contents[text(header.e_shstrndx, entry.sh_name)].assign(image + entry.sh_offset, entry.sh_size);
  }

  Module module;
  const bool old_abi = header.e_ident[EI_ABIVERSION] < 8;
  module.sm = (old_abi ? header.e_flags : header.e_flags >> 8) & 0xff;
  module.exact_sm = header.e_flags & (old_abi ? 0x800 : 0x8);
  each_attribute(contents[".nv.compat"], [&](char attribute, const char* value) {
    if (attribute == 9 && *value == 1) module.exact_sm = true;
  });

  const std::string symbols = contents[".symtab"];
  for (size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(symbols.data() + at);
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= header.e_shnum) continue;
    const std::string name = text(symbol_names, symbol.st_name);
    constexpr int kEntryPoint = 0x10;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kEntryPoint)) {
      module.kernels[name] = parameter_sizes(contents[".nv.info." + name]);
    } else if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT) {
      module.globals[name] = section(symbol.st_shndx).sh_type == SHT_NOBITS
                                 ? std::string(symbol.st_size, '\0')
                                 : std::string(text(symbol.st_shndx, symbol.st_value), symbol.st_size);
    }
  }
  return {module};
}

// A PTX variable such as `.align 8 .b8 name[2] = {1, 2}`, up to the end of its line.
std::pair<std::string, std::string> read_ptx_variable(std::istream& words) {
  std::string line, word, name;
  std::getline(words, line);
  const bool is_array = line.find('[') != std::string::npos;
  for (char& c : line) c = std::strchr("[]={},;)", c) ? ' ' : c;
  std::istringstream parts(line);
  size_t width = 1, count = 1, alignment;
  while (name.empty() && parts >> word) {
    if (word == ".align") {
      parts >> alignment;
    } else if (word[0] != '.') {
      name = word;
    } else if (word.size() > 2 && std::isdigit(word[2])) {
      width = std::stoul(word.substr(2)) / 8;
    }
  }
  if (is_array) parts >> count;
  std::string bytes(width * count, '\0');
  long long value;
  for (size_t index = 0; index < count && parts >> value; ++index) {
    std::memcpy(&bytes[index * width], &value, std::min(width, sizeof value));
  }
  return {name, bytes};
}

std::vector<Module> read_ptx(const std::string& source) {
  Module module;
  module.ptx = true;
  std::istringstream words(source);
  std::vector<size_t>* parameters = nullptr;
  for (std::string word; words >> word;) {
    if (word.rfind("//", 0) == 0) {
      std::getline(words, word);
    } else if (word == ".target" && words >> word && word.rfind("sm_", 0) == 0) {
      module.sm = std::atoi(word.c_str() + 3);
      module.exact_sm = word.find('a') != std::string::npos;
    } else if (word == ".global") {
      module.globals.insert(read_ptx_variable(words));
    } else if (word == ".entry" && words >> word) {
      parameters = &module.kernels[word.substr(0, word.find('('))];
    } else if (word == ".param" && parameters) {
      parameters->push_back(read_ptx_variable(words).second.size());
    } else if (word == "{") {
      parameters = nullptr;
    }
  }
  return module.sm ? std::vector<Module>{module} : std::vector<Module>{};
}

std::vector<Module> read_fatbin(const char* image) {
  std::vector<Module> modules;
  const char* entry = image + read_at<uint16_t>(image + 6);
  for (const char* end = entry + read_at<uint64_t>(image + 8); entry < end;) {
    const char* payload = entry + read_at<uint32_t>(entry + 4);
    const std::string bytes(payload, read_at<uint64_t>(entry + 8));
    for (const Module& module : read_image(bytes.c_str())) modules.push_back(module);
    entry = payload + bytes.size();
  }
  return modules;
}

}  // namespace

bool Module::runs_on(int device_sm) const {
  if (exact_sm) return device_sm == sm;
  return device_sm >= sm && (ptx || device_sm / 10 == sm / 10);
}

std::vector<Module> read_image(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) return read_cubin(image);
  if (std::strncmp(image, "\x50\xed\x55\xba", 4) == 0) return read_fatbin(image);
  return read_ptx(image);
}

}  // namespace cuda_double
