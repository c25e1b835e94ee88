#include "driver.h"

#include <pthread.h>
#include <unistd.h>

namespace cuda_double {
namespace {

thread_local const char* running_call = nullptr;
thread_local bool in_destructor = false;

std::string unversioned(const std::string& name) { return name.substr(0, name.rfind("_v2")); }

std::optional<Fault> next_fault(const std::string& name) {
  std::optional<Fault> due;
  for (Fault& fault : driver().faults) {
    if (fault.call != name && fault.call != kEveryCall) continue;
    --fault.occurrence;
    if (!due && (fault.occurrence == 0 || (fault.sticky && fault.occurrence < 0))) due = fault;
  }
  return due;
}

void run_hooks(const std::string& name) {
  for (const std::string& key : {std::string(kEveryCall), name}) {
    std::unique_lock lock(driver().mutex);
    const auto found = driver().hooks.find(key);
    if (found == driver().hooks.end()) continue;
    const auto hook = found->second;
    lock.unlock();
    hook();
  }
}

// Runs `action` on the locked state.
template <class Action>
auto locked(Action action) {
  const std::lock_guard lock(driver().mutex);
  return action(driver());
}

}  // namespace

Driver& driver() {
  // Never destroyed: the library under test may call in from a static destructor.
  static Driver* const instance = [] {
    const auto unlock = [] { driver().mutex.unlock(); };
    pthread_atfork([] { driver().mutex.lock(); }, unlock, unlock);
    return new Driver;
  }();
  return *instance;
}

CUresult call(const char* symbol, const std::function<void()>& body, Needs needs) {
  if (in_destructor) return flag("C7: a user object's destructor calls the driver"), CUDA_ERROR_NOT_PERMITTED;
  const std::string name = unversioned(symbol);
  run_hooks(name);
  Driver& state = driver();
  const std::lock_guard lock(state.mutex);
  running_call = symbol;
  ++state.calls[name];
  ++state.calls[kEveryCall];
  state.history.push_back(name);
  const std::optional<Fault> fault = next_fault(name);
  CUresult result = CUDA_SUCCESS;
  try {
    require(!state.initialized_in || state.initialized_in == getpid(), "P3: called in a forked child",
            CUDA_ERROR_NOT_INITIALIZED);
    if (!fault || fault->takes_effect) {
      require(state.initialized_in || needs == Needs::kNothing, "P1: called before cuInit succeeded",
              CUDA_ERROR_NOT_INITIALIZED);
      body();
      if (needs == Needs::kInit) result = state.device_fault;
    }
  } catch (const Refusal& refusal) {
    result = refusal.code;
  }
  running_call = nullptr;
  return fault ? static_cast<CUresult>(fault->code) : result;
}

std::unique_lock<std::mutex> lock_unless_in_call() {
  return running_call ? std::unique_lock<std::mutex>() : std::unique_lock(driver().mutex);
}

void run_destructor(CUhostFn destroy, void* data) {
  in_destructor = true;
  destroy(data);
  in_destructor = false;
}

void refuse(CUresult code) { throw Refusal{code}; }

void flag(const std::string& rule) {
  driver().violations.push_back(running_call ? rule + " (" + running_call + ")" : rule);
}

void require(bool holds, const char* rule, CUresult code) {
  if (holds) return;
  flag(rule);
  refuse(code);
}

void reset(const Config& config) {
  clear_faults();
  locked([&](Driver& state) {
    state.config = config;
    state.hooks.clear();
    state.emulations.clear();
    state.calls.clear();
    state.history.clear();
    state.queue.clear();
    state.last_launch.reset();
    state.violations.clear();
  });
}

void inject(const Fault& fault) {
  locked([&](Driver& state) { state.faults.emplace_back(fault).call = unversioned(fault.call); });
}

void clear_faults() {
  locked([](Driver& state) {
    state.faults.clear();
    state.device_fault = CUDA_SUCCESS;
  });
}

void on_call(const std::string& call, std::function<void()> hook) {
  locked([&](Driver& state) {
    state.hooks.erase(unversioned(call));
    if (hook) state.hooks[unversioned(call)] = std::move(hook);
  });
}

Stall::Stall(std::string call) : call_(std::move(call)) {
  on_call(call_, [this] {
    std::unique_lock lock(mutex_);
    if (reached_) return;
    reached_ = true;
    changed_.notify_all();
    changed_.wait(lock, [this] { return released_; });
  });
}

Stall::~Stall() {
  on_call(call_, nullptr);
  release();
}

void Stall::wait_until_reached() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return reached_; });
}

void Stall::release() {
  const std::lock_guard lock(mutex_);
  released_ = true;
  changed_.notify_all();
}

void emulate(const std::string& kernel, std::function<CUresult(const Launch&)> body) {
  locked([&](Driver& state) { state.emulations[kernel] = std::move(body); });
}

std::optional<Launch> last_launch() {
  return locked([](Driver& state) { return state.last_launch; });
}

int calls(const std::string& call) {
  return locked([&](Driver& state) { return state.calls[unversioned(call)]; });
}

std::vector<std::string> call_history() {
  return locked([](Driver& state) { return state.history; });
}

Resources live() {
  return locked([](Driver& state) {
    Resources counts{{"libraries", state.libraries.size()},
                     {"streams", state.streams.size()},
                     {"graphs", state.graphs.size()},
                     {"user objects", state.user_objects.size()},
                     {"handles", state.handles.size()},
                     {"reservations", state.reservations.size()},
                     {"mappings", state.mappings.size()},
                     {"bindings", state.bindings.size()},
                     {"pinned allocations", state.pinned.size()},
                     {"pushed contexts", state.pushed_contexts}};
    for (const auto& entry : state.allocations) counts["allocations"] += !entry.second.is_global;
    for (const auto& entry : state.context_references) counts["context references"] += entry.second;
    erase_where(counts, [](const auto& count) { return count.second == 0; });
    return counts;
  });
}

int live(const std::string& kind) { return live()[kind]; }

std::vector<std::string> take_violations() {
  return locked([](Driver& state) { return std::exchange(state.violations, {}); });
}

}  // namespace cuda_double
