// Errors and bytes, which the other C++ headers share.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_CORE_HPP
#define DEVREG_CORE_HPP

#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "detail.hpp"

namespace devreg {

// A failed call throws this. An exception from the caller's own callback is rethrown as it is.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  Error(DevregStatus status, int32_t code, const std::string& message)
      : std::runtime_error(message), status_(status), code_(code) {}

  DevregStatus status() const noexcept { return status_; }
  // As devreg_last_error_code.
  int32_t code() const noexcept { return code_; }

 private:
  DevregStatus status_;
  int32_t code_;
};

namespace detail {

// Out of line, so that each checked call stays small enough to be inlined.
[[noreturn, gnu::cold]] inline void throw_last_error(DevregStatus status) {
  throw Error(status, devreg_last_error_code(), devreg_last_error());
}

}  // namespace detail

// Throws the thread's last error unless `status` is DEVREG_OK.
inline void check(DevregStatus status) {
  if (status != DEVREG_OK) detail::throw_last_error(status);
}

// Bytes that someone else owns: a key, an image or a blob.
class ByteView {
 public:
  ByteView(const void* data, size_t size) noexcept : data_(static_cast<const char*>(data)), size_(size) {}
  ByteView(const std::string& text) noexcept : ByteView(text.data(), text.size()) {}

  // All of a contiguous container of bytes, such as a vector, a std::array, a span or a string_view.
  template <class Container,
            class = typename std::enable_if<sizeof(*std::declval<const Container&>().data()) == 1>::type,
            class = decltype(std::declval<const Container&>().size())>
  ByteView(const Container& bytes) noexcept : ByteView(bytes.data(), static_cast<size_t>(bytes.size())) {}

  // All of an array of unsigned char or std::byte, as `xxd -i` and `bin2c` write.
  template <class Byte, size_t N,
            class = typename std::enable_if<sizeof(Byte) == 1 && !std::is_same<Byte, char>::value>::type>
  ByteView(const Byte (&array)[N]) noexcept : ByteView(array, N) {}

  // A pointer to text that ends with a NUL. A template, so that an array does not decay to it.
  template <class Text, class = typename std::enable_if<std::is_convertible<Text, const char*>::value &&
                                                        std::is_scalar<Text>::value>::type>
  ByteView(const Text& text) noexcept : data_(text), size_(data_ ? std::strlen(data_) : 0) {}

  // A string literal, or text that is padded with NULs, is that text. Any other array is all of its bytes.
  template <size_t N>
  ByteView(const char (&array)[N]) noexcept : data_(array), size_(N) {
    while (size_ > 0 && array[size_ - 1] == '\0') --size_;
    if (std::memchr(array, '\0', size_)) size_ = N;
  }

  // A buffer may hold binary data, or text with leftovers after it. Pass (buffer, size), or +buffer for text.
  template <size_t N>
  ByteView(char (&buffer)[N]) = delete;
  // An array of unknown size has no end to find. Pass (array, size), or +array for text.
  template <class Array, typename std::enable_if<
                             std::is_array<Array>::value && std::extent<Array>::value == 0, int>::type = 0>
  ByteView(Array& array) = delete;

  const char* data() const noexcept { return data_; }
  size_t size() const noexcept { return size_; }
  std::string str() const { return size_ ? std::string(data_, size_) : std::string(); }

 private:
  const char* data_;
  size_t size_;
};

// Bytes that the library allocated.
class Bytes {
 public:
  Bytes() noexcept : bytes_() {}
  Bytes(Bytes&& other) noexcept : Bytes() { std::swap(bytes_, other.bytes_); }
  Bytes& operator=(Bytes other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Bytes() { devreg_bytes_free(&bytes_); }

  const char* data() const noexcept { return bytes_.data; }
  size_t size() const noexcept { return bytes_.size; }
  std::string str() const { return ByteView(*this).str(); }

  // Empties this, and gives the struct for a C function to fill.
  DevregBytes* out() noexcept {
    devreg_bytes_free(&bytes_);
    return &bytes_;
  }

 private:
  DevregBytes bytes_;
};

// Everything that the process's registries hold, as JSON.
inline std::string dump_state() {
  Bytes json;
  check(devreg_state_dump(json.out()));
  return json.str();
}

// Sends the process's warnings to a function while it lives. Any number can live at once.
class Logger {
 public:
  // `log` takes a `const char*`. What it throws is dropped, since no call is there to receive it.
  // `name` is as in DevregLoggerOptions.
  template <class Log>
  explicit Logger(Log log, const char* name = nullptr) {
    const std::shared_ptr<Log> kept = std::make_shared<Log>(std::move(log));
    log_ = kept;
    auto options = detail::sized<DevregLoggerOptions>();
    options.name = name;
    options.context = kept.get();
    options.log = &Logger::call<Log>;
    DevregLogger* logger;
    check(devreg_logger_create(&options, &logger));
    handle_.reset(logger);
  }
  Logger(const Logger&) = delete;
  Logger& operator=(const Logger&) = delete;

 private:
  template <class Log>
  static void call(void* log, const char* message) noexcept {
    try {
      (*static_cast<Log*>(log))(message);
    } catch (...) {
    }
  }

  std::shared_ptr<void> log_;
  detail::Owned<DevregLogger, DevregStatus, devreg_logger_destroy> handle_;  // ends before `log_` does
};

}  // namespace devreg

#endif
