// Cubins and cubin registries.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_CUBIN_HPP
#define DEVREG_CUBIN_HPP

#include <initializer_list>
#include <type_traits>

#include "core.hpp"
#include "source.hpp"

// What CUkernel and CUlibrary point to, so that this header needs no cuda.h.
struct CUkern_st;
struct CUlib_st;

// In a file that is built for per-thread default streams, stream 0 is CU_STREAM_PER_THREAD, as it is in that
// file's own CUDA calls. The tag gives its launches other symbols, so that one program can have both kinds of
// file.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define DEVREG_STREAM_ABI __attribute__((abi_tag("per_thread_stream")))
#define DEVREG_STREAM(stream) ((stream) ? (stream) : reinterpret_cast<void*>(2))
#else
#define DEVREG_STREAM_ABI
#define DEVREG_STREAM(stream) (stream)
#endif

namespace devreg {

// One kernel of an initialized Cubin, valid as long as that is.
class Kernel {
 public:
  explicit Kernel(const DevregKernel* borrowed) noexcept : handle_(borrowed) {}

  DEVREG_STREAM_ABI void launch(DevregDim3 grid, DevregDim3 block, uint32_t shared_memory_size, void* stream,
                                void** kernel_params) const {
    check(devreg_kernel_launch(handle_, grid, block, shared_memory_size, DEVREG_STREAM(stream), kernel_params,
                               nullptr, 0));
  }

  // `Attribute` is CUlaunchAttribute, or cudaLaunchAttribute, which has the same layout.
  template <class Attribute>
  DEVREG_STREAM_ABI void launch(DevregDim3 grid, DevregDim3 block, uint32_t shared_memory_size, void* stream,
                                void** kernel_params, const Attribute* attributes,
                                uint32_t attribute_count) const {
    static_assert(sizeof(Attribute) == 72, "attributes must be the driver's CUlaunchAttribute");
    check(devreg_kernel_launch(handle_, grid, block, shared_memory_size, DEVREG_STREAM(stream), kernel_params,
                               attributes, attribute_count));
  }
  template <class Attribute>
  DEVREG_STREAM_ABI void launch(DevregDim3 grid, DevregDim3 block, uint32_t shared_memory_size, void* stream,
                                void** kernel_params, std::initializer_list<Attribute> attributes) const {
    launch(grid, block, shared_memory_size, stream, kernel_params, attributes.begin(),
           static_cast<uint32_t>(attributes.size()));
  }

  // The driver's CUkernel.
  CUkern_st* driver_handle() const noexcept { return static_cast<CUkern_st*>(devreg_kernel_handle(handle_)); }
  const DevregKernel* handle() const noexcept { return handle_; }

 private:
  const DevregKernel* handle_;
};

// The current context's copy of a device variable.
struct Global {
  void* address;
  size_t size;
};

// A copy shares the image, and the loaded library if there is one.
class Cubin {
 public:
  explicit Cubin(ByteView image, const DevregCubinOptions* options = nullptr) : handle_() {
    check(CubinObj_create(image.data(), image.size(), options, &handle_));
  }
  static Cubin deserialize(ByteView serialized, const DevregCubinOptions* options = nullptr) {
    Cubin cubin;
    check(CubinObj_deserialize(serialized.data(), serialized.size(), options, &cubin.handle_));
    return cubin;
  }
  // Takes over a handle.
  static Cubin adopt(DevregCubin* handle) noexcept {
    Cubin cubin;
    cubin.handle_ = handle;
    return cubin;
  }
  // Treats a borrowed cubin as a `Cubin`, without a copy, for as long as the borrow lasts. Null stays null.
  static const Cubin* view(const DevregCubin* borrowed) noexcept {
    return reinterpret_cast<const Cubin*>(borrowed);
  }

  Cubin(const Cubin& other) : handle_() { check(CubinObj_clone(other.handle_, &handle_)); }
  Cubin(Cubin&& other) noexcept : handle_(other.release()) {}
  Cubin& operator=(Cubin other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Cubin() { CubinObj_destroy(handle_); }

  void initialize() const { check(CubinObj_initialize(handle_)); }
  bool is_initialized() const noexcept { return CubinObj_isInitialized(handle_); }
  int32_t kernel_type() const noexcept { return CubinObj_getKernelType(handle_); }
  uint32_t shared_memory_size() const noexcept { return CubinObj_getSharedMemorySize(handle_); }

  ByteView image() const noexcept {
    size_t size;
    const void* const data = CubinObj_getImage(handle_, &size);
    return ByteView(data, size);
  }

  DEVREG_STREAM_ABI void launch(DevregDim3 grid, DevregDim3 block, void* stream, void** kernel_params,
                                uint64_t flags = 0) const {
    check(CubinObj_launch(handle_, grid, block, DEVREG_STREAM(stream), kernel_params, flags));
  }

  // By its symbol or its name in the source. Null is the cubin's own kernel.
  Kernel kernel(const char* name = nullptr) const {
    const DevregKernel* found;
    check(CubinObj_getKernel(handle_, name, &found));
    return Kernel(found);
  }

  Global global(const char* name) const {
    Global found;
    check(CubinObj_getGlobal(handle_, name, &found.address, &found.size));
    return found;
  }

  // A global's initial value.
  template <class T>
  T read_global(const char* name) const {
    static_assert(std::is_trivially_copyable<T>::value, "a global is read as bytes");
    T value;
    check(CubinObj_readGlobal(handle_, name, &value, sizeof value));
    return value;
  }

  // The driver's CUlibrary, or null before `initialize`.
  CUlib_st* library() const noexcept { return static_cast<CUlib_st*>(CubinObj_getLibrary(handle_)); }

  size_t serialized_size() const noexcept { return CubinObj_getSerializationSize(handle_); }
  void serialize(void* buffer, size_t size) const { check(CubinObj_serialize(handle_, buffer, size)); }

  const DevregCubin* handle() const noexcept { return handle_; }
  DevregCubin* release() noexcept {
    DevregCubin* const released = handle_;
    handle_ = nullptr;
    return released;
  }

 private:
  Cubin() noexcept : handle_() {}

  DevregCubin* handle_;  // `view` relies on this being the only member
};

class CubinRegistry {
 public:
  explicit CubinRegistry(const DevregCubinRegistryOptions* options = nullptr)
      : CubinRegistry(CubinObjRegistry_create, options) {}
  static CubinRegistry deserialize(ByteView blob, const DevregCubinRegistryOptions* options = nullptr) {
    return CubinRegistry(CubinObjRegistry_deserialize, blob.data(), blob.size(), options);
  }
  CubinRegistry clone() const { return CubinRegistry(CubinObjRegistry_clone, handle()); }

  size_t serialized_size() const noexcept { return CubinObjRegistry_getSerializationSize(handle()); }
  void serialize(void* buffer, size_t size) const {
    check(CubinObjRegistry_serialize(handle(), buffer, size));
  }
  Bytes serialize() const {
    Bytes blob;
    check(CubinObjRegistry_serializeToBytes(handle(), blob.out()));
    return blob;
  }

  // Unless the key has a cubin, adds the `Cubin` that `compile()` returns.
  template <class Compile>
  void insert_compiled(ByteView key, Compile compile, bool initialize = false) {
    auto produce = [&](DevregCubin** cubin) -> int32_t {
      *cubin = Cubin(compile()).release();
      return 0;
    };
    detail::Callback<decltype(produce)> callback(produce);
    check(callback.finish(CubinObjRegistry_insertCubinIfNotExists(
        handle(), key.data(), key.size(), &decltype(callback)::call, &callback, initialize)));
  }

  // Unless the key has a cubin, compiles one with NVRTC. Gives the compiler's log, or throws CompileError.
  std::string insert_source(ByteView key, const Source& source, bool initialize = false) {
    return detail::compile(source, [&](const DevregSource* plain, DevregBytes* log) {
      return CubinObjRegistry_insertCubinFromSource(handle(), key.data(), key.size(), plain, initialize, log);
    });
  }

  void insert(ByteView key, const Cubin& cubin) {
    check(CubinObjRegistry_insertCubin(handle(), key.data(), key.size(), cubin.handle()));
  }

  // Null if there is none. Valid until its key is removed, or the registry is cleared or destroyed.
  const Cubin* find(ByteView key) const noexcept {
    return Cubin::view(CubinObjRegistry_getCubin(handle(), key.data(), key.size()));
  }

  // The result outlives its entry and the registry. Throws if there is none.
  Cubin acquire(ByteView key) const {
    DevregCubin* cubin;
    check(CubinObjRegistry_acquireCubin(handle(), key.data(), key.size(), &cubin));
    return Cubin::adopt(cubin);
  }

  // Returns false if the key had no cubin. Launches of that cubin must have finished.
  bool remove(ByteView key) {
    const DevregStatus status = CubinObjRegistry_removeCubin(handle(), key.data(), key.size());
    if (status != DEVREG_NOT_FOUND) check(status);
    return status == DEVREG_OK;
  }

  void merge(const CubinRegistry& other, bool initialize = false) {
    check(CubinObjRegistry_merge(handle(), other.handle(), initialize));
  }
  void clear() { check(CubinObjRegistry_clear(handle())); }

  // Calls `visit(const DevregCubinEntry&)` for each entry.
  template <class Visit>
  void list(Visit visit) const {
    check(detail::list<DevregCubinEntry>(visit, CubinObjRegistry_list, handle()));
  }

  DevregCubinRegistryStats stats() const {
    auto result = detail::sized<DevregCubinRegistryStats>();
    check(CubinObjRegistry_getStats(handle(), &result));
    return result;
  }

  const DevregCubinRegistry* handle() const noexcept { return handle_.get(); }

 private:
  template <class Make, class First, class... Rest>
  CubinRegistry(Make make, First first, Rest... rest) {
    DevregCubinRegistry* registry;
    check(make(first, rest..., &registry));
    handle_.reset(registry);
  }

  detail::Owned<DevregCubinRegistry, void, CubinObjRegistry_destroy> handle_;
};

}  // namespace devreg

#undef DEVREG_STREAM

#endif
