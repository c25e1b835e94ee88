// What the hosts' headers keep for each shared object that they are compiled into. Nothing here is for users.
// C++11, with or without exceptions.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_COMPAT_PER_LIBRARY_HPP
#define DEVREG_COMPAT_PER_LIBRARY_HPP

#include <atomic>

#include "../detail.hpp"

namespace devreg {
namespace compat {

// Runs functions when this shared object is unloaded, after its static destructors. It does not run them at
// exit: the system then takes everything back, and other threads or libraries may still be calling.
//
// At exit, static destructors run before destructor functions. In dlclose they run after those that have no
// priority, and before those that have one. That order tells the two apart. A shared object that
// is first used before `main` sees the order of dlclose at exit too, and then runs the functions.
class DEVREG_PER_LIBRARY AtUnload {
 public:
  struct Task {
    void (*run)();
    Task* next;
  };

  static void add(Task& task) noexcept {
    static const ExitWatch watch{};
    task.next = state().tasks.load();
    while (!state().tasks.compare_exchange_weak(task.next, &task)) {
    }
  }

  static void before_static_destructors() noexcept { state().finalizing = true; }

  static void after_static_destructors() noexcept {
    if (state().exiting) return;
    while (Task* const task = state().tasks.load()) {
      state().tasks = task->next;
      task->run();
    }
  }

 private:
  struct State {
    std::atomic<Task*> tasks;
    bool finalizing, exiting;
  };

  struct ExitWatch {
    ~ExitWatch() { state().exiting = !state().finalizing; }
  };

  static State& state() noexcept {
    static State zeroed;
    return zeroed;
  }
};

__attribute__((destructor)) static void before_static_destructors() { AtUnload::before_static_destructors(); }
__attribute__((destructor(101))) static void after_static_destructors() {
  AtUnload::after_static_destructors();
}

// This shared object's one T. It is made on first use, and works from any static destructor.
template <class T>
class DEVREG_PER_LIBRARY PerLibrary {
 public:
  static T& get() {
    T* const object = slot().load(std::memory_order_acquire);
    return object ? *object : create();
  }

 private:
  static std::atomic<T*>& slot() noexcept {
    static std::atomic<T*> object;
    return object;
  }

  __attribute__((noinline)) static T& create() {
    std::unique_ptr<T> mine(new T);
    T* earlier = nullptr;
    if (!slot().compare_exchange_strong(earlier, mine.get())) return *earlier;
    static AtUnload::Task task = {&destroy, nullptr};
    AtUnload::add(task);
    return *mine.release();
  }

  static void destroy() { delete slot().exchange(nullptr); }
};

// Sends devreg's warnings to `Log::warn(const char*)`. All of a host's shared objects give the same
// `Log::name()`, so each warning is logged once.
template <class Log>
class DEVREG_PER_LIBRARY HostLogger {
 public:
  static void start() { PerLibrary<HostLogger>::get(); }

  HostLogger() noexcept {
    auto options = detail::sized<DevregLoggerOptions>();
    options.name = Log::name();
    options.log = &log;
    (void)devreg_logger_create(&options, &logger_);  // the host can work without its warnings
  }
  HostLogger(const HostLogger&) = delete;
  HostLogger& operator=(const HostLogger&) = delete;
  ~HostLogger() { (void)devreg_logger_destroy(logger_); }

 private:
  static void log(void*, const char* message) noexcept {
    (void)detail::Detour().run([&] { return Log::warn(message), 0; });
  }

  DevregLogger* logger_ = nullptr;
};

}  // namespace compat
}  // namespace devreg

#endif
