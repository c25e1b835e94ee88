#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <stdexcept>

// A shared object that holds part of a host, and is loaded and unloaded at run time.
class Plugin {
 public:
  explicit Plugin(const char* path) : path_(path), handle_(dlopen(path, RTLD_NOW | RTLD_LOCAL)) {
    if (!handle_) throw std::runtime_error(dlerror());
  }

  template <class Result, class... Arguments>
  Result call(const char* function, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(dlsym(handle_, function))(arguments...);
  }

  void unload() const {
    dlclose(handle_);
    ASSERT_EQ(dlopen(path_, RTLD_NOW | RTLD_NOLOAD), nullptr) << "the plugin's code is still there";
  }

 private:
  const char* path_;
  void* handle_;
};
