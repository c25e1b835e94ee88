// What the built-in compiler takes, and what it throws.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_SOURCE_HPP
#define DEVREG_SOURCE_HPP

#include <map>
#include <vector>

#include "core.hpp"

namespace devreg {

// As DevregSource.
struct Source {
  Source(std::string source_text, std::string source_arch)
      : text(std::move(source_text)), arch(std::move(source_arch)) {}

  std::string text;
  std::string arch;
  std::string name;                            // empty for the default
  std::map<std::string, std::string> headers;  // from name to text
  std::vector<std::string> options;
  std::vector<std::string> kernel_names;
};

// DEVREG_COMPILE_FAILED. Its `what()` is the message and then the whole log.
class __attribute__((visibility("default"))) CompileError : public Error {
 public:
  CompileError(int32_t nvrtc_result, const std::string& message, const std::string& whole_log)
      : Error(DEVREG_COMPILE_FAILED, nvrtc_result, message + "\n" + whole_log),
        log_offset_(message.size() + 1) {}

  const char* log() const noexcept { return what() + log_offset_; }

 private:
  size_t log_offset_;
};

namespace detail {

// A NUL would silently end the text.
inline const char* whole(const std::string& text, const char* what) {
  const size_t nul = text.find('\0');
  if (nul == std::string::npos) return text.c_str();
  throw Error(DEVREG_INVALID_ARGUMENT, 0,
              std::string(what) + " has a NUL at byte " + std::to_string(nul) + "; it must be UTF-8 text");
}

// Calls `insert(const DevregSource*, DevregBytes* log)`, and gives the log.
template <class Insert>
std::string compile(const Source& source, Insert insert) {
  std::vector<DevregHeader> headers;
  for (const auto& header : source.headers) {
    headers.push_back({whole(header.first, "a header's name"), whole(header.second, header.first.c_str())});
  }
  std::vector<const char*> options;
  for (const std::string& option : source.options) options.push_back(whole(option, "an option"));
  std::vector<const char*> kernel_names;
  for (const std::string& name : source.kernel_names) kernel_names.push_back(whole(name, "a kernel's name"));

  auto plain = sized<DevregSource>();
  plain.text = whole(source.text, "the source");
  plain.arch = whole(source.arch, "the architecture");
  plain.name = source.name.empty() ? nullptr : whole(source.name, "the source's name");
  plain.headers = headers.data();
  plain.header_count = headers.size();
  plain.options = options.data();
  plain.option_count = options.size();
  plain.kernel_names = kernel_names.data();
  plain.kernel_name_count = kernel_names.size();

  Bytes log;
  const DevregStatus status = insert(&plain, log.out());
  if (status == DEVREG_COMPILE_FAILED)
    throw CompileError(devreg_last_error_code(), devreg_last_error(), log.str());
  check(status);
  return log.str();
}

}  // namespace detail
}  // namespace devreg

#endif
