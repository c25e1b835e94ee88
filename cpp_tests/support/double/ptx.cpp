// Reads the declarations of PTX, and none of its instructions.
#include <algorithm>
#include <cstring>
#include <sstream>

#include "image.h"

namespace cuda_double {
namespace {

// Without comments, and with each bracket and separator as a word of its own.
std::istringstream ptx_words(const std::string& source) {
  std::string spaced;
  for (size_t at = 0; at < source.size(); ++at) {
    if (source.compare(at, 2, "//") == 0) {
      at = std::min(source.find('\n', at), source.size());
      spaced += ' ';
    } else {
      spaced +=
          std::strchr("(){}[];,=", source[at]) ? std::string{' ', source[at], ' '} : std::string{source[at]};
    }
  }
  return std::istringstream(spaced);
}

struct PtxVariable {
  std::string name, bytes, pointee;
};

// As in `.align 8 .b8 name[2] = {1, 2}`. A parameter ends at a comma or a parenthesis.
PtxVariable read_ptx_variable(std::istream& words, bool is_parameter = false) {
  PtxVariable variable;
  std::string word;
  size_t width = 1, count = 1;
  while (words >> word && std::strchr(".()0123456789", word[0])) {
    if (word.size() > 2 && word[0] == '.' && std::isdigit(word[2])) width = std::stoul(word.substr(2)) / 8;
  }
  variable.name = word;
  for (words >> word; word == "[" && words >> word; words >> word) {
    count *= std::atoi(word.c_str());
    if (word != "]") words >> word;
  }
  variable.bytes.resize(width * count);
  for (size_t index = 0; !is_parameter && word != ";" && words >> word;) {
    if (std::strchr("{}(),;", word[0]) || word == "generic" || index == count) continue;
    if (std::isalpha(word[0]) || word[0] == '_') variable.pointee = word;
    const bool is_float = word.size() > 2 && word[0] == '0' && std::strchr("fd", word[1]);
    const auto value = std::strtoull(word.c_str() + (is_float ? 2 : 0), nullptr, is_float ? 16 : 0);
    std::memcpy(&variable.bytes[index++ * width], &value, std::min(width, sizeof value));
  }
  return variable;
}

}  // namespace

std::vector<Module> read_ptx(const std::string& source) {
  Module module;
  module.ptx = true;
  const auto foreign = std::find_if(source.begin(), source.end(), [](char c) { return c & 0x80; });
  if (foreign != source.end()) {
    const auto line = 1 + std::count(source.begin(), foreign, '\n');
    module.ptx_error = "ptxas fatal   : a character on line " + std::to_string(line) + " is not ASCII";
  }
  std::istringstream words = ptx_words(source);
  KernelCode* kernel = nullptr;
  int depth = 0, shared_by_all = 0;
  for (std::string word, previous; words >> word; previous = word) {
    if (word == ".version") {
      int major = 0, minor = 0;
      (words >> major).ignore() >> minor;
      module.ptx_version = 1000 * major + 10 * minor;
    } else if (word == ".target" && words >> word && word.rfind("sm_", 0) == 0) {
      module.sm = std::atoi(word.c_str() + 3);
      module.suffix = std::isalpha(word.back()) ? word.back() : 0;
    } else if (word == "{" || word == "}") {
      depth += word == "{" ? 1 : -1;
      if (depth == 0) kernel = nullptr;
    } else if (word == ".entry" && words >> word) {
      kernel = &module.kernels[word];
    } else if (word == ".param" && depth == 0) {
      const size_t size = read_ptx_variable(words, true).bytes.size();
      if (kernel) kernel->parameter_sizes.push_back(size);
    } else if (word == ".reqnctapercluster" && kernel) {
      auto& [x, y, z] = kernel->required_cluster;
      words >> x >> word >> y >> word >> z;
    } else if (word == ".maxnreg" && kernel) {
      words >> kernel->registers;
    } else if (word == ".shared") {
      (kernel ? kernel->static_shared_bytes : shared_by_all) += read_ptx_variable(words).bytes.size();
    } else if ((word == ".global" || word == ".const") && depth == 0 && previous != ".extern") {
      const PtxVariable variable = read_ptx_variable(words);
      module.globals[variable.name] = variable.bytes;
      if (!variable.pointee.empty()) module.pointers[variable.name] = variable.pointee;
    }
  }
  for (auto& entry : module.kernels) entry.second.static_shared_bytes += shared_by_all;
  return module.sm ? std::vector<Module>{module} : std::vector<Module>{};
}

}  // namespace cuda_double
