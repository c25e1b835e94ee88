// devreg: device-resource registries for accelerator runtimes.
// SPDX-License-Identifier: Apache-2.0
// Generated from src/ffi by `./dev header`. Do not edit.
//
// These conventions hold for every function unless its comment says otherwise.
//
// Errors     A function that returns DevregStatus sets its outputs on every path, to null or zero if it
//            fails, and `devreg_last_error` then says why. A null pointer gives DEVREG_INVALID_ARGUMENT,
//            or from a lookup null, false or 0 with the message set. A buffer may be
//            null if its size is 0. A function that adds something may fail with DEVREG_OUT_OF_MEMORY.
//            "Fails as `f`" means that a function gives the same statuses as `f`, for the same causes.
// Ownership  Arguments are borrowed for the call; devreg copies what it keeps. A handle that is stored
//            through an output is the caller's, who passes it once to its destroy function, which ignores
//            null. A `const` handle that a function returns is borrowed.
// Threads    Any function may be called from any thread, at the same time as any other, on the same
//            object too. Only destroying a handle must come after its other uses. Calls from static and
//            thread-local destructors work.
// Callbacks  They return 0 for success, and run on the calling thread with no lock held that another key
//            needs, so they may call devreg. They must return: no exception, longjmp or pthread_exit.
//            A pthread_cancel is deferred until devreg has returned.
// Listings   `visit` gets each entry of a snapshot. An entry is valid during that call, and may gain
//            fields at its end. A non-zero result stops the listing with DEVREG_CALLBACK_FAILED.
// Structs    For one that starts with `struct_size`, zero it and set that to its sizeof. A zero field
//            means the default. Later versions only append fields.
// Forks      A process may fork at any time, and devreg never makes it wait. The child never hangs and frees
//            no device memory. It gets DEVREG_UNAVAILABLE from CUDA, and from an object or a key that another
//            thread was changing at the fork. If that was the pointer registry, the pool or the list of
//            loggers, the child starts with an empty one.
// CUDA       The driver is opened on first use. The thread's context and capture mode are left as found.


#ifndef DEVREG_H
#define DEVREG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The version of this header, as `devreg_version` encodes it.
#define DEVREG_VERSION (0 * 1000000 + 3 * 1000 + 0)

// The size of each rank's signal pad, in bytes.
#define DEVREG_SIGNAL_PAD_SIZE 2048

// A multicast flag: if multicast cannot be set up, log why and make a buffer with no multicast address.
#define DEVREG_MULTICAST_ALLOW_UNICAST_ONLY 1

// A multicast flag: share memory by fabric handles even on one host. They need an IMEX channel.
#define DEVREG_MULTICAST_USE_FABRIC 2

// A launch flag: allow programmatic dependent launch (PDL).
#define DEVREG_LAUNCH_PDL 1

// A registry flag: never run two of its compile functions at once, for a compiler that is not thread-safe.
#define DEVREG_REGISTRY_SERIAL_COMPILES 1

// A flag of `Om2VarManager_Suspend`: drop the contents. Each variable then counts as not loaded, so that
// `Om2VarManager_GetOrLoadVarAddr` fills it again, in place, after the resume.
#define DEVREG_SUSPEND_DROP_CONTENTS 1

// Where a variable manager gets its memory.
typedef struct DevregAllocator DevregAllocator;

// A kernel image (cubin, fatbin or PTX) and, once initialized, the library that the driver loaded from it.
//
// Its first word is its own address. A pointer to a cubin is therefore also a pointer to a handle, which
// lets a C++ lookup return a class that wraps one handle without allocating.
typedef struct DevregCubin DevregCubin;

// Cubins by key. A key is up to 1 MiB of bytes. A registry refuses more than 1,048,576 entries, which is all
// that a blob may hold.
typedef struct DevregCubinRegistry DevregCubinRegistry;

// One kernel of an initialized cubin. It is borrowed, and valid as long as that cubin is.
typedef struct DevregKernel DevregKernel;

// One model's claim on a session. The session and its variables stay until the last claim ends.
typedef struct DevregLease DevregLease;

// Receives the process's warnings. A warning is one line about a fault that no call could return, such as a
// failed free in a destructor.
typedef struct DevregLogger DevregLogger;

// The open mappings of memory storages, each with what must run when it ends.
//
// Storages, streams and mapped pointers are never dereferenced, and null is a value like any other.
typedef struct DevregMapManager DevregMapManager;

// One rank's view of memory on every GPU of a group, with a multicast address that writes to all of it.
//
// Create, suspend and resume are collective: every rank makes the same call. If it fails on one rank, all
// undo their work and return the same status, code and message, which names that rank. The exceptions
// are a failed all-gather, and the mistakes that keep a rank from calling it: a null pointer, a bad
// `struct_size`, unknown flags, more than 1024 ranks, or two such calls on one buffer at once.
typedef struct DevregMulticast DevregMulticast;

// Variables by key and device. A key is up to 1 MiB of any bytes, NULs included.
typedef struct DevregVarManager DevregVarManager;

// `DEVREG_OK`, or why a call failed. A later version may add codes.
typedef int32_t DevregStatus;

// Bytes that devreg allocated and the caller owns. A NUL follows them, which `size` does not count.
typedef struct DevregBytes {
  char *data;
  size_t size;
} DevregBytes;

// Where a logger sends warnings.
typedef struct DevregLoggerOptions {
  size_t struct_size;
  // If several loggers share a name, only the oldest is called. So each library of a host can add its own,
  // and the host's log still gets each warning once. Default: no name.
  const char *name;
  void *context;
  // Required. It may run on any thread, on several at once. `message` is valid only during the call.
  void (*log)(void *context, const char *message);
} DevregLoggerOptions;

// One registration in the pointer registry.
typedef struct DevregMcastEntry {
  void *ptr;
  // The size of a range, or 0 for an exact pointer.
  size_t size;
  void *owner;
} DevregMcastEntry;

// What a rank asks for. All ranks give the same `size`, `group_size` and `flags`.
typedef struct DevregMulticastOptions {
  size_t struct_size;
  // Required. The bytes in each rank's buffer, at most 2^46.
  size_t size;
  // Required. The number of ranks, at most 1024.
  uint32_t group_size;
  // This rank's place in the all-gather.
  uint32_t rank;
  // This rank's GPU, which no other rank may use.
  uint32_t device_id;
  // How long to keep trying when the fabric manager is not ready or a rank's socket is full.
  // Default: 30000.
  uint32_t timeout_ms;
  // What the pointer registry gives for the buffer's pointers; for TensorRT-LLM, a `McastDeviceMemory`.
  // Default: null from `findMcastDevMemBuffer`, and the buffer's handle from `devreg_mcast_find_range`.
  void *owner;
  // If all ranks give the same value, they share memory by file descriptors; otherwise by fabric handles.
  // Default: the same for processes with one kernel and one network namespace.
  uint64_t host_id;
  uint64_t flags;
} DevregMulticastOptions;

// Sends the `size` bytes at `send` to every rank, and stores each rank's at `receive + rank * size`, as
// `MPI_Allgather` does. Both are host memory. It is only called during the call that it is passed to.
//
// devreg waits for other ranks nowhere else, so a dead rank is noticed when this function fails.
typedef int32_t (*DevregAllGather)(void *context, const void *send, void *receive, size_t size);

// A buffer's device pointers, for this rank's GPU. None changes, and the arrays live as long as the buffer.
typedef struct DevregMulticastInfo {
  size_t struct_size;
  size_t size;
  uint32_t group_size;
  uint32_t rank;
  // For `multimem` instructions only. Null in a unicast-only buffer.
  void *multicast_ptr;
  // The signal pads' multicast address. Null in a unicast-only buffer.
  void *multicast_signal_pad;
  // Host arrays, with one pointer for each rank.
  void *const *unicast_ptrs;
  void *const *signal_pads;
  // The same arrays in device memory.
  void **unicast_ptrs_dev;
  void **signal_pads_dev;
  // The device memory behind each unicast pointer, unless suspended: buffer and pad, rounded up.
  size_t allocated_size;
} DevregMulticastInfo;

// The names that initializing looks for in an image. The defaults are TensorRT-LLM's. With another
// `kernel_name`, the default globals are used only if the image has them.
typedef struct DevregCubinOptions {
  size_t struct_size;
  // The kernel that `CubinObj_launch` runs, or "" for none: its symbol, or its name in the source, such as
  // "fill" or "ops::scale<float, 4>". A name that the image does not show is an error.
  // Default: "kernel_mha".
  const char *kernel_name;
  // A 32-bit global with the kernel's dynamic shared memory in bytes, or "" if it needs none.
  // Default: "smemSize".
  const char *smem_size_name;
  // A 32-bit global for `CubinObj_getKernelType`, or "" if there is none. Default: "kernelType".
  const char *kernel_type_name;
} DevregCubinOptions;

// The size of a grid or a block.
typedef struct DevregDim3 {
  uint32_t x;
  uint32_t y;
  uint32_t z;
} DevregDim3;

// Says when two keys are equal, for keys that cannot be compared as bytes, such as structs with padding.
//
// The functions run on any thread, on several at once, until the registry and its clones are destroyed.
// A key may be at any alignment. `hash` and `equal` must reach no cancellation point. A lookup calls them
// only if no key has identical bytes, so zeroing a key's padding makes it quicker.
typedef struct DevregKeyType {
  size_t struct_size;
  void *context;
  // Required. Equal keys must have equal hashes. devreg mixes the bits, so a weak hash will do.
  size_t (*hash)(void *context, const void *key, size_t key_size);
  // Required.
  bool (*equal)(void *context, const void *a, size_t a_size, const void *b, size_t b_size);
  // Optional. Checks a key from a blob before the other two see it, and returns non-zero to refuse it.
  // Otherwise it sets `*out_size`, which starts as the capacity of `out`, to the size of the key as the
  // host would write it, and writes that to `out` if it fits. If not, it is called again with more room.
  int32_t (*normalize)(void *context, const void *key, size_t key_size, void *out, size_t *out_size);
  // Needed for the disk cache, where types with different names share nothing. For that, `hash` must also
  // give a key the same value in every process.
  const char *name;
} DevregKeyType;

// The disk cache behind a registry, which lets processes compile each kernel once between them.
//
// It is on by default. A fault in it never fails a call: it is counted, and reported as a warning.
typedef struct DevregCacheOptions {
  size_t struct_size;
  // Where to keep this user's folder, or "" for no cache. It may start with "~/".
  // Default: DEVREG_CACHE_DIR, or XDG_CACHE_HOME, or "~/.cache".
  const char *directory;
  // Text that changes whenever the caller's compile functions could give another cubin for the same key, such
  // as a hash of their build and the model. Without one, only what is compiled from source is cached.
  // Default: DEVREG_CACHE_TAG.
  const char *tag;
  // Past this many bytes, the least recently used entries go. Default: DEVREG_CACHE_MAX_SIZE, or 1 GiB.
  uint64_t max_size;
  // How long to wait for another process's compile before doing it too.
  // Default: DEVREG_CACHE_WAIT_MS, or for as long as that compile runs.
  uint64_t wait_ms;
} DevregCacheOptions;

// How a registry is set up. A clone has the same options.
typedef struct DevregCubinRegistryOptions {
  size_t struct_size;
  // `DEVREG_REGISTRY_*` flags.
  uint64_t flags;
  // Default: keys are equal if their bytes are.
  const struct DevregKeyType *key_type;
  // The kernel and globals to look for in every entry. They replace the options of a cubin that is added.
  const struct DevregCubinOptions *cubin_options;
  // Default: as the environment says, which is read at each compile.
  const struct DevregCacheOptions *cache;
} DevregCubinRegistryOptions;

// One entry of a cubin registry.
typedef struct DevregCubinEntry {
  const void *key;
  size_t key_size;
  const struct DevregCubin *cubin;
} DevregCubinEntry;

// What a cubin registry holds, and what it has done since it was made.
typedef struct DevregCubinRegistryStats {
  size_t struct_size;
  uint64_t entries;
  uint64_t image_bytes;
  // Compiles that ran, failed ones included.
  uint64_t compiles;
  uint64_t failed_compiles;
  // The time that those compiles took.
  uint64_t compile_ns;
  // Cubins that the disk cache supplied.
  uint64_t cache_hits;
  // Cubins that the disk cache did not have, though it was on: the sum of the four counts below.
  uint64_t cache_misses;
  // Faults of the disk cache, including those that kept it from being used. Each was reported as a warning.
  uint64_t cache_faults;
  // Misses because nothing was stored for the source or key.
  uint64_t cache_misses_new;
  // Misses because a file that the compile reads had changed.
  uint64_t cache_misses_changed;
  // Misses because a setting, the folder or the entry could not be used.
  uint64_t cache_misses_unusable;
  // Misses whose result cannot be stored either, as when a source uses `__TIME__`.
  uint64_t cache_misses_uncacheable;
} DevregCubinRegistryStats;

// A file that the source can include, held in memory.
typedef struct DevregHeader {
  // As `#include` spells it.
  const char *name;
  const char *text;
} DevregHeader;

// A kernel's CUDA C++, and how to compile it.
typedef struct DevregSource {
  size_t struct_size;
  // Required.
  const char *text;
  // Required: a real architecture, such as "sm_90a".
  const char *arch;
  // The file name in the log. Default: "kernel.cu".
  const char *name;
  // Up to 65536.
  const struct DevregHeader *headers;
  size_t header_count;
  // Up to 65536 of NVRTC's options, such as "-DHEAD_SIZE=128" or "-I/usr/local/cuda/include".
  const char *const *options;
  size_t option_count;
  // Up to 65536 kernels, such as "ops::scale<float, 4>". Each is compiled, and is then found by this
  // spelling. The registry's own `kernel_name` need not be among them.
  const char *const *kernel_names;
  size_t kernel_name_count;
} DevregSource;

// One of NVRTC's outputs. The `devreg_route_` functions are for `devreg/route/nvrtc.c`, which
// `devreg_route_nvrtc` compiles into a target. Each `program` is an `nvrtcProgram`. A function that returns true has
// stored NVRTC's result code in `result`. After false or 0, for any reason, the caller calls NVRTC itself.
typedef uint32_t DevregNvrtcOutput;

// The caller's allocation functions. Each runs on the thread whose call needs it, on several at once.
typedef struct DevregAllocatorOptions {
  size_t struct_size;
  // Allocators with one name must be able to free each other's memory, and count as one allocator.
  // That lets several libraries share sessions, and be unloaded in any order. A call goes through the
  // allocator that its manager or lease was obtained with, and through another only after that one has been
  // destroyed. Default: no name.
  const char *name;
  void *context;
  // Required. `size` is never 0.
  int32_t (*allocate)(void *context, uint32_t device_id, size_t size, void **addr);
  // Required. It is not called again after a failure, nor in a child forked since the allocation.
  int32_t (*deallocate)(void *context, uint32_t device_id, void *addr, size_t size);
  // `allocate` for `Om2VarManager_GetOrCreateTypedVarAddr`, which fails without it. Allocators with one
  // name must all have it, or none.
  int32_t (*allocate_typed)(void *context, uint32_t device_id, size_t size, uint32_t memory_type, void **addr);
} DevregAllocatorOptions;

// The memory that was allocated for variables on one device. Adopted memory is not counted.
typedef struct DevregMemoryStats {
  size_t struct_size;
  // Allocations that are live.
  uint64_t allocations;
  uint64_t live_bytes;
  uint64_t peak_bytes;
  uint64_t failed_frees;
  // What the GPU holds for the `live_bytes` that were asked for. For the packed allocator, that is its
  // pieces, and 0 while suspended. For `devreg_allocator_cuda`, each size above 1 MiB is rounded up to 2 MiB,
  // as the driver was measured to do. For other allocators it equals `live_bytes`.
  uint64_t held_bytes;
} DevregMemoryStats;

// One variable of a manager.
typedef struct DevregVarEntry {
  // Not terminated.
  const char *key;
  size_t key_size;
  void *addr;
  size_t size;
  uint32_t device_id;
  // Whether a load function has succeeded on it.
  bool loaded;
  bool adopted;
} DevregVarEntry;

// How a language binding wraps a manager in a reference-counted object. All three functions are required.
typedef struct DevregWrapperType {
  // Stores a new wrapper in `*wrapper`. It owns the handle `manager`, even if it fails.
  int32_t (*create)(struct DevregVarManager *manager, void **wrapper);
  // Puts a new reference to `wrapper` in `out`. Unlike other callbacks, it runs under the pool's lock,
  // so it must not block or call devreg.
  void (*share)(void *wrapper, void *out);
  // Gives up the pool's reference.
  void (*destroy)(void *wrapper);
} DevregWrapperType;

// What must run when a mapping ends. Both functions may run on any thread.
typedef struct DevregUnmapClosure {
  // Required. It gets devreg's copy of `state`, and the last three arguments of the unmap call.
  int32_t (*unmap)(void *state, void *stream, void *mapped_ptr, void *argument);
  // Optional. Called exactly once, when devreg is done with the closure.
  void (*destroy)(void *state);
  // The closure's own bytes, so that a small one needs no allocation. They may move between calls, and
  // keep the changes that `unmap` makes.
  void *state[4];
} DevregUnmapClosure;

// One open mapping, with the arguments that made it.
typedef struct DevregMapEntry {
  const void *storage;
  void *stream;
  void *mapped_ptr;
} DevregMapEntry;

// What a map manager holds, and what it has seen since it was made.
typedef struct DevregMapStats {
  size_t struct_size;
  uint64_t open_mappings;
  // Maps of a storage that was mapped already.
  uint64_t double_maps;
} DevregMapStats;

// The call succeeded.
#define DEVREG_OK 0

// An argument is null, out of range, past a limit or of the wrong size.
#define DEVREG_INVALID_ARGUMENT 1

// A blob or an image is truncated, malformed or of another kind.
#define DEVREG_BAD_DATA 2

// There is no such entry.
#define DEVREG_NOT_FOUND 3

// The request contradicts what is already there.
#define DEVREG_CONFLICT 4

// Host or device memory ran out.
#define DEVREG_OUT_OF_MEMORY 5

// One of the caller's functions failed. `devreg_last_error_code` gives what it returned.
#define DEVREG_CALLBACK_FAILED 6

// The call came from a callback and would have waited for that callback to return.
#define DEVREG_DEADLOCK 7

// Something that the call needs is absent: a driver, a GPU, or a feature of either.
#define DEVREG_UNAVAILABLE 8

// The CUDA driver failed. `devreg_last_error_code` gives the `CUresult`.
#define DEVREG_DRIVER_ERROR 9

// A bug in devreg.
#define DEVREG_INTERNAL 10

// NVRTC refused the source or an option, or made no kernel. `devreg_last_error_code` gives the `nvrtcResult`.
#define DEVREG_COMPILE_FAILED 11

// An output of a routed compile: the log, with its NUL.
#define DEVREG_NVRTC_LOG 0

// An output of a routed compile: the cubin.
#define DEVREG_NVRTC_CUBIN 1

// An output of a routed compile: the PTX, with its NUL.
#define DEVREG_NVRTC_PTX 2

// An output of a routed compile: the LTO-IR.
#define DEVREG_NVRTC_LTO_IR 3

// An output of a routed compile: the OptiX IR.
#define DEVREG_NVRTC_OPTIX_IR 4

// An output of a routed compile: the Tile IR.
#define DEVREG_NVRTC_TILE_IR 5

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A few words for a status, such as "not found". The text is static, and never null.
const char *devreg_status_text(DevregStatus status);

// Describes this thread's last failure, in at most 4095 bytes of UTF-8. Empty if there has been none.
//
// Never null. The text is valid until this thread's next failure or its end; success does not clear it.
const char *devreg_last_error(void);

// The code behind this thread's last failure: a `CUresult`, an `nvrtcResult` or what a callback returned.
// Otherwise 0.
int32_t devreg_last_error_code(void);

// The library's version: major * 1000000 + minor * 1000 + patch.
//
// A program works with any library whose version is at least the `DEVREG_VERSION` that it was built with.
uint32_t devreg_version(void);

// Frees what a call stored in `bytes` and zeroes the struct. Null and a zeroed struct are ignored.
void devreg_bytes_free(struct DevregBytes *bytes);

// Describes every registry, manager and allocator in the process as JSON. Free `json` afterwards.
//
// Each object is read at one moment, but not all at the same one.
// Fails with `DEVREG_OUT_OF_MEMORY`.
DevregStatus devreg_state_dump(struct DevregBytes *json);

// Makes a logger, whose function devreg may call until `devreg_logger_destroy` returns. Any number of
// loggers can live at once.
DevregStatus devreg_logger_create(const struct DevregLoggerOptions *options, struct DevregLogger **logger);

// Destroys the logger. Afterwards its function runs on no other thread, so its library can be unloaded.
//
// Fails with `DEVREG_DEADLOCK` if two callbacks destroy each other's logger or allocator at once, since neither
// can wait for the other. The logger is destroyed all the same, but its function may still be running.
DevregStatus devreg_logger_destroy(struct DevregLogger *logger);

// Sets the process's default logger, or removes it if `log` is null. The previous one is destroyed as by
// `devreg_logger_destroy`. A library should use `devreg_logger_create` instead, which replaces no other logger.
void devreg_logger_set(void (*log)(void *context, const char *message),
                       void *context);

// Records that exactly `ptr` belongs to `owner`, in the process's one pointer registry.
//
// Neither pointer is ever dereferenced. The last registration of a pointer wins, and a null owner
// removes it. Registering what is already there takes no lock. If memory runs out, the pointer is left
// with no owner and a warning is logged.
void registerMcastDevMemBuffer(void *ptr, void *owner);

// Removes every pointer and range of `owner`. An unknown owner is ignored.
void unregisterMcastDevMemBuffer(void *owner);

// The owner of exactly `ptr`, or null. Takes no lock and cannot fail.
//
// The parameter is `const` so that C++ prefers TensorRT-LLM's own declaration where both are visible.
void *findMcastDevMemBuffer(const void *ptr);

// Records that the `size` bytes at `start` belong to `owner`, for `devreg_mcast_find_range`.
//
// Ranges and exact pointers are separate: neither lookup sees the other's entries. Registering the same
// range again changes nothing.
// Fails with `DEVREG_CONFLICT` if it overlaps another, and with `DEVREG_INVALID_ARGUMENT` if it is empty,
// has no owner or would be the 131,073rd.
DevregStatus devreg_mcast_register_range(void *start, size_t size, void *owner);

// Removes the range of `owner` that begins at `start`, and leaves its other ranges and its pointers.
// Fails with `DEVREG_NOT_FOUND`.
DevregStatus devreg_mcast_unregister_range(void *start, void *owner);

// The owner of the range that holds `ptr`, or null. Takes no lock and cannot fail.
//
// Unless `offset` is null, it receives the distance from the start of the range, or 0.
void *devreg_mcast_find_range(const void *ptr, size_t *offset);

// Lists the registered pointers and ranges, by address.
DevregStatus devreg_mcast_list(int32_t (*visit)(void *context, const struct DevregMcastEntry *entry),
                               void *context);

// Collectively allocates a buffer and a zeroed signal pad on every rank's GPU, and maps them all on each.
// The buffer's contents are undefined. Needs no current context, and leaves a stream capture intact.
// The memory can be registered for GPUDirect RDMA if the GPU supports that, unless a warning says otherwise.
//
// Each buffer and signal pad pointer, unicast and multicast, enters the multicast registry, and so does
// the range from each buffer to the end of its pad.
// Fails with `DEVREG_INVALID_ARGUMENT`, `DEVREG_UNAVAILABLE`, `DEVREG_OUT_OF_MEMORY`,
// `DEVREG_DRIVER_ERROR`, `DEVREG_CALLBACK_FAILED`, or `DEVREG_CONFLICT` if the ranks are in different calls.
DevregStatus devreg_multicast_create(const struct DevregMulticastOptions *options,
                                     DevregAllGather all_gather,
                                     void *context,
                                     struct DevregMulticast **buffer);

// Waits for the work on this rank's GPU, takes the buffer out of the multicast registry and frees this
// rank's share. Not collective. A failure is logged, and the rest is still freed.
//
// **Every other rank must have finished with the buffer first**: synchronise each GPU, then pass a barrier.
// This call does not wait for them, and a multicast access to a rank that has left may fault.
//
// The wait is not allowed while a stream of the GPU is being captured. A suspended buffer does not wait.
void devreg_multicast_destroy(struct DevregMulticast *buffer);

// Collectively waits for the work on every rank's GPU, as destroy does, then gives the memory back.
// The addresses, the device arrays and the registry's entries stay, so captured graphs stay valid.
// It returns once every rank has let go of the memory.
//
// Fails as create does, or with `DEVREG_CONFLICT` if it is suspended already. If a rank cannot give its memory
// back, the buffer counts as suspended on all, and another suspend or a resume goes on from there.
DevregStatus devreg_multicast_suspend(const struct DevregMulticast *buffer,
                                      DevregAllGather all_gather,
                                      void *context);

// Collectively puts new memory behind a suspended buffer's addresses. The contents are undefined, and the
// signal pads are zero. A buffer that had a multicast address never falls back to unicast here.
//
// Fails as create does, or with `DEVREG_CONFLICT` if it is not suspended. It can then be tried again.
DevregStatus devreg_multicast_resume(const struct DevregMulticast *buffer,
                                     DevregAllGather all_gather,
                                     void *context);

// Whether the buffer's addresses have no memory behind them. Takes no lock.
bool devreg_multicast_is_suspended(const struct DevregMulticast *buffer);

// Fills `info`. Takes no lock.
DevregStatus devreg_multicast_get_info(const struct DevregMulticast *buffer,
                                       struct DevregMulticastInfo *info);

// Makes a cubin from a copy of `image`, which is not checked before `CubinObj_initialize`.
// `options` may be null.
//
// Fails with `DEVREG_OUT_OF_MEMORY`, or `DEVREG_INVALID_ARGUMENT` above 4 GiB - 8 bytes.
DevregStatus CubinObj_create(const void *image,
                             size_t image_size,
                             const struct DevregCubinOptions *options,
                             struct DevregCubin **cubin);

// Makes a cubin from what `CubinObj_serialize` wrote. Surplus bytes are ignored. `options` may be null.
//
// Fails with `DEVREG_BAD_DATA` if the buffer is too short, or `DEVREG_OUT_OF_MEMORY`.
DevregStatus CubinObj_deserialize(const void *buffer,
                                  size_t buffer_size,
                                  const struct DevregCubinOptions *options,
                                  struct DevregCubin **cubin);

// Makes a cubin that shares the image of `cubin` and, if that is initialized by now, its library.
DevregStatus CubinObj_clone(const struct DevregCubin *cubin, struct DevregCubin **clone);

// Gives up a handle. Destroying the last copy of a cubin unloads its library, so its launches must
// have finished. A graph that captured one of them keeps the library loaded. Once the last such graph is gone,
// devreg's next load, unload or `CubinObjRegistry_clear` unloads it.
void CubinObj_destroy(struct DevregCubin *cubin);

// Checks that the image lies within its size, gives it to the driver, and opts in to its kernel's shared memory.
// The code is loaded now into the current context, if there is one, and into any other by its first launch.
// Does nothing the second time. Needs no current context, and leaves a stream capture intact.
//
// Fails with `DEVREG_BAD_DATA`, `DEVREG_UNAVAILABLE`, `DEVREG_OUT_OF_MEMORY`, `DEVREG_DRIVER_ERROR`, or
// `DEVREG_INVALID_ARGUMENT` for a name that fits several kernels. It can then be tried again.
DevregStatus CubinObj_initialize(const struct DevregCubin *cubin);

// Whether the cubin can be launched. Takes no lock.
bool CubinObj_isInitialized(const struct DevregCubin *cubin);

// The value of the image's kernel type global, or 0 before it is initialized. Takes no lock.
int32_t CubinObj_getKernelType(const struct DevregCubin *cubin);

// The bytes of dynamic shared memory that a launch gets, or 0 before it is initialized. Takes no lock.
uint32_t CubinObj_getSharedMemorySize(const struct DevregCubin *cubin);

// The image, which is valid as long as `cubin` is. `image_size` receives its size. Takes no lock.
const void *CubinObj_getImage(const struct DevregCubin *cubin, size_t *image_size);

// The driver's `CUlibrary`, or null before the cubin is initialized. The cubin unloads it. Takes no lock.
void *CubinObj_getLibrary(const struct DevregCubin *cubin);

// Gives the device address and the size of a global of an initialized cubin. `name` is its symbol, or its
// name in the source, such as "ops::table". Each context has a copy; this is the current context's.
//
// Fails with `DEVREG_NOT_FOUND`, with `DEVREG_INVALID_ARGUMENT` if no context is current, or with
// `DEVREG_DRIVER_ERROR`.
DevregStatus CubinObj_getGlobal(const struct DevregCubin *cubin,
                                const char *name,
                                void **address,
                                size_t *size);

// Copies the initial value of a global of an initialized cubin, which is named as for `CubinObj_getGlobal`.
// A value that the image states needs no context. One that only the driver knows, as when a GPU could run
// several members that differ, is read from the current context as it is now; if it is large enough to hold an
// address, a context must be current.
//
// Fails with `DEVREG_NOT_FOUND`, with `DEVREG_BAD_DATA` if the global does not have `value_size` bytes, with
// `DEVREG_INVALID_ARGUMENT` if it needs a context and none is current, or with `DEVREG_DRIVER_ERROR`.
DevregStatus CubinObj_readGlobal(const struct DevregCubin *cubin,
                                 const char *name,
                                 void *value,
                                 size_t value_size);

// The number of bytes that `CubinObj_serialize` writes. Takes no lock.
size_t CubinObj_getSerializationSize(const struct DevregCubin *cubin);

// Writes the image as a blob holds it, without the compiler's table of names.
//
// Fails with `DEVREG_INVALID_ARGUMENT` if the buffer is too small.
DevregStatus CubinObj_serialize(const struct DevregCubin *cubin, void *buffer, size_t buffer_size);

// Launches the cubin's own kernel on `stream`, a `CUstream` of any GPU, or null for the current context's
// legacy stream; a host with per-thread default streams passes `CU_STREAM_PER_THREAD`. `kernel_params` points
// to each of the kernel's arguments, and may be null if it has none.
//
// Outside a capture, takes no lock and allocates nothing after the first launch on a GPU.
// Fails with `DEVREG_INVALID_ARGUMENT` before `CubinObj_initialize`, with `DEVREG_UNAVAILABLE` in a forked
// child, or with `DEVREG_DRIVER_ERROR`.
DevregStatus CubinObj_launch(const struct DevregCubin *cubin,
                             struct DevregDim3 grid,
                             struct DevregDim3 block,
                             void *stream,
                             void **kernel_params,
                             uint64_t flags);

// Finds any kernel of an initialized cubin. `name` is its symbol, its name in the source, such as
// "ops::scale<float, 4>", or null for the cubin's own kernel. A parameter list picks one of several overloads.
//
// The first call for a name loads the kernel into the current context, if there is one. Later calls take no
// lock and allocate nothing.
// Fails with `DEVREG_NOT_FOUND`, with `DEVREG_INVALID_ARGUMENT` if the name fits several kernels, or with
// `DEVREG_DRIVER_ERROR`.
DevregStatus CubinObj_getKernel(const struct DevregCubin *cubin,
                                const char *name,
                                const struct DevregKernel **kernel);

// The driver's `CUkernel`, for calls that devreg does not wrap. Takes no lock.
void *devreg_kernel_handle(const struct DevregKernel *kernel);

// Launches a kernel with `shared_memory_size` bytes of dynamic shared memory. `stream` and `kernel_params`
// are as for `CubinObj_launch`. `attributes` is an array of the driver's `CUlaunchAttribute`, which is passed
// on unchanged: a cluster size, a cooperative launch, or anything else that the driver knows.
//
// The first launch that needs over 48 KiB, static shared memory included, opts in on every GPU, and a cluster
// of over 8 blocks opts in on its own. Once a size has been launched, a launch with no more than that takes no
// lock and allocates nothing, outside a capture.
// Fails with `DEVREG_UNAVAILABLE` in a forked child, or with `DEVREG_DRIVER_ERROR`.
DevregStatus devreg_kernel_launch(const struct DevregKernel *kernel,
                                  struct DevregDim3 grid,
                                  struct DevregDim3 block,
                                  uint32_t shared_memory_size,
                                  void *stream,
                                  void **kernel_params,
                                  const void *attributes,
                                  uint32_t attribute_count);

// Makes an empty registry. `options` may be null.
DevregStatus CubinObjRegistry_create(const struct DevregCubinRegistryOptions *options,
                                     struct DevregCubinRegistry **registry);

// Makes a registry from a blob that devreg or TensorRT-LLM wrote. `options` may be null.
//
// Of entries with equal keys, the first wins. Images are copied, and not checked before they are loaded.
// Fails with `DEVREG_BAD_DATA`, naming the entry and its offset, or with `DEVREG_OUT_OF_MEMORY`.
DevregStatus CubinObjRegistry_deserialize(const void *buffer,
                                          size_t buffer_size,
                                          const struct DevregCubinRegistryOptions *options,
                                          struct DevregCubinRegistry **registry);

// Makes a registry with a `CubinObj_clone` of each entry. Fails with `DEVREG_OUT_OF_MEMORY`.
DevregStatus CubinObjRegistry_clone(const struct DevregCubinRegistry *registry,
                                    struct DevregCubinRegistry **clone);

// Destroys the registry, and gives up its entries as `CubinObjRegistry_clear` does.
void CubinObjRegistry_destroy(struct DevregCubinRegistry *registry);

// The size of the registry's blob at this moment.
size_t CubinObjRegistry_getSerializationSize(const struct DevregCubinRegistry *registry);

// Writes the registry's blob. The same keys and images always give the same bytes.
//
// Fails with `DEVREG_INVALID_ARGUMENT`, writing nothing, unless `buffer_size` is exactly the blob's size.
// If another thread may insert meanwhile, use `CubinObjRegistry_serializeToBytes`.
DevregStatus CubinObjRegistry_serialize(const struct DevregCubinRegistry *registry,
                                        void *buffer,
                                        size_t buffer_size);

// Allocates and writes the registry's blob in one step. Free `blob` afterwards.
// Fails with `DEVREG_OUT_OF_MEMORY`.
DevregStatus CubinObjRegistry_serializeToBytes(const struct DevregCubinRegistry *registry,
                                               struct DevregBytes *blob);

// Calls `compile` and adds its cubin, unless the key has one or the disk cache does. With `initialize`, the
// key's cubin is also loaded, whether it is new or not.
//
// `compile` stores a handle in `*cubin`, which devreg then owns. One thread compiles a key while others
// that want it wait; if it fails, the next tries. No compile delays a lookup. Takes no lock if the key has a
// cubin and, with `initialize`, an earlier such call has loaded it.
// Fails with `DEVREG_CALLBACK_FAILED`, `DEVREG_DEADLOCK` or as `CubinObj_initialize`, and adds nothing.
DevregStatus CubinObjRegistry_insertCubinIfNotExists(const struct DevregCubinRegistry *registry,
                                                     const void *key,
                                                     size_t key_size,
                                                     int32_t (*compile)(void *context,
                                                                        struct DevregCubin **cubin),
                                                     void *context,
                                                     bool initialize);

// Adds a `CubinObj_clone` of `cubin`, unless the key has an entry. Fails with `DEVREG_OUT_OF_MEMORY`.
DevregStatus CubinObjRegistry_insertCubin(const struct DevregCubinRegistry *registry,
                                          const void *key,
                                          size_t key_size,
                                          const struct DevregCubin *cubin);

// The key's cubin, or null. Takes no lock.
//
// The registry owns the result, which is valid until its key is removed, or the registry is cleared or destroyed.
const struct DevregCubin *CubinObjRegistry_getCubin(const struct DevregCubinRegistry *registry,
                                                    const void *key,
                                                    size_t key_size);

// Gives a handle to the key's cubin, which outlives its entry and the registry. Destroy it afterwards.
// Fails with `DEVREG_NOT_FOUND`.
DevregStatus CubinObjRegistry_acquireCubin(const struct DevregCubinRegistry *registry,
                                           const void *key,
                                           size_t key_size,
                                           struct DevregCubin **cubin);

// Adds a `CubinObj_clone` of each entry of `other` whose key `registry` lacks. Both must hold one type of
// key, and may be the same registry.
//
// With `initialize`, the entry of `registry` for every key of `other` is loaded, whether it is new or not.
// Fails with `DEVREG_OUT_OF_MEMORY` or as `CubinObj_initialize`, and adds nothing.
DevregStatus CubinObjRegistry_merge(const struct DevregCubinRegistry *registry,
                                    const struct DevregCubinRegistry *other,
                                    bool initialize);

// Releases the key's entry as `CubinObj_destroy` does. Pointers to the other entries stay valid.
// Fails with `DEVREG_NOT_FOUND`.
DevregStatus CubinObjRegistry_removeCubin(const struct DevregCubinRegistry *registry,
                                          const void *key,
                                          size_t key_size);

// Releases every entry as `CubinObj_destroy` does. Pointers from `CubinObjRegistry_getCubin` become invalid.
DevregStatus CubinObjRegistry_clear(const struct DevregCubinRegistry *registry);

// Lists the registry's entries.
DevregStatus CubinObjRegistry_list(const struct DevregCubinRegistry *registry,
                                   int32_t (*visit)(void *context, const struct DevregCubinEntry *entry),
                                   void *context);

// Fills `stats`.
DevregStatus CubinObjRegistry_getStats(const struct DevregCubinRegistry *registry,
                                       struct DevregCubinRegistryStats *stats);

// `CubinObjRegistry_insertCubinIfNotExists` with NVRTC as the compiler. Only `initialize` needs a GPU.
//
// NVRTC is the file that DEVREG_NVRTC_LIBRARY names, or else an installed 12.1 to 13.x. Each compile runs in
// a child process, which has ended when the call returns; if that dies, the compile has failed.
// `log` may be null. Otherwise it receives all that the compiler said, also when the call fails, or when
// the cache supplies the cubin. It is empty if the key had a cubin already. Free it afterwards.
// Fails with `DEVREG_COMPILE_FAILED`, `DEVREG_UNAVAILABLE` or as `CubinObj_initialize`, and adds nothing.
DevregStatus CubinObjRegistry_insertCubinFromSource(const struct DevregCubinRegistry *registry,
                                                    const void *key,
                                                    size_t key_size,
                                                    const struct DevregSource *source,
                                                    bool initialize,
                                                    struct DevregBytes *log);

// Call this after `nvrtcCreateProgram` has succeeded, with its arguments. `name` may be null.
void devreg_route_create(void *program,
                         const char *source,
                         const char *name,
                         int header_count,
                         const char *const *headers,
                         const char *const *header_names);

// Call this before `nvrtcDestroyProgram`. Ignores null.
void devreg_route_destroy(void *program);

// Leaves `program` to NVRTC for good. Call this before `nvrtcSetFlowCallback`.
void devreg_route_hand_over(void *program);

// Stands before `nvrtcAddNameExpression`.
bool devreg_route_add_name_expression(void *program, const char *expression, int *result);

// Stands before `nvrtcCompileProgram`, which is `compile`; `version` is the same NVRTC's `nvrtcVersion`.
//
// `static_copy` is null for a shared NVRTC. For a static one, it is the name of a shared object that was linked
// from the same archives, and lies beside the file that holds `compile`.
bool devreg_route_compile(void *program,
                          int option_count,
                          const char *const *options,
                          int (*compile)(void*, int, const char*const *),
                          int (*version)(int*, int*),
                          const char *static_copy,
                          int *result);

// Stands before `nvrtcGetLoweredName`.
bool devreg_route_get_lowered_name(void *program, const char *expression, const char **symbol, int *result);

// Returns the size of an output, and copies it to `bytes` unless that is null.
size_t devreg_route_get_output(void *program, DevregNvrtcOutput output, char *bytes);

// The built-in allocator of host memory, aligned to 256 bytes. It ignores `device_id`. Never null.
const struct DevregAllocator *devreg_allocator_host(void);

// The built-in allocator of CUDA memory, in the primary context of GPU number `device_id`. Never null.
//
// It works on any thread and during a stream capture. It needs the driver only when it first allocates.
const struct DevregAllocator *devreg_allocator_cuda(void);

// The built-in allocator that packs each manager's variables into large pieces of CUDA memory, 256 bytes
// aligned, and that can suspend them. Never null. Only a variable's own GPU can reach it: legacy IPC, peer
// access and RDMA need `devreg_allocator_cuda`.
//
// It works on any thread, and allocates during a stream capture. Freeing synchronises the GPU's primary
// context unless the manager is suspended, which is not allowed while one of its streams is being captured.
const struct DevregAllocator *devreg_allocator_cuda_packed(void);

// Makes an allocator whose functions devreg may call until `devreg_allocator_destroy` returns.
DevregStatus devreg_allocator_create(const struct DevregAllocatorOptions *options,
                                     struct DevregAllocator **allocator);

// Destroys the allocator and the wrappers made with it. Afterwards none of their functions runs on another
// thread or is called again, so their library can be unloaded. A built-in allocator is ignored.
//
// If no allocator of the same name remains, this first finalizes its managers, which waits for their running
// loads, and removes its sessions.
// Fails as `Om2VarManager_Finalize` or `devreg_logger_destroy`, and is destroyed all the same.
DevregStatus devreg_allocator_destroy(struct DevregAllocator *allocator);

// Fills `stats` for one device, over all of the allocator's managers.
DevregStatus devreg_allocator_get_stats(const struct DevregAllocator *allocator,
                                        uint32_t device_id,
                                        struct DevregMemoryStats *stats);

// Makes a manager outside the pool. A null `allocator` means host memory.
DevregStatus Om2VarManager_Create(const struct DevregAllocator *allocator, struct DevregVarManager **manager);

// Gives up a handle. When no handle, lease or session is left, the manager is finalized and freed.
void Om2VarManager_Destroy(struct DevregVarManager *manager);

// Gives the variable's address, allocating it on this thread if it is new. The memory is not cleared, and
// is valid until the variable is released. Size 0 succeeds with a null address and stores nothing.
//
// One thread allocates a variable while others that want it wait; if it fails, the next tries. Takes no lock
// if the variable exists.
// Fails with `DEVREG_CONFLICT` if the variable has another size or was allocated with a memory type, with
// `DEVREG_DEADLOCK`, or with the allocator's error.
DevregStatus Om2VarManager_GetOrCreateVarAddr(const struct DevregVarManager *manager,
                                              const char *key,
                                              size_t key_size,
                                              uint32_t device_id,
                                              size_t size,
                                              void **addr);

// As `Om2VarManager_GetOrCreateVarAddr`, but a new variable comes from the allocator's `allocate_typed`, which
// gets `memory_type`. It takes the manager's lock for a moment.
//
// Fails with `DEVREG_CONFLICT` if the variable was allocated with another type or with none, and with
// `DEVREG_INVALID_ARGUMENT` if the allocator has no `allocate_typed`.
DevregStatus Om2VarManager_GetOrCreateTypedVarAddr(const struct DevregVarManager *manager,
                                                   const char *key,
                                                   size_t key_size,
                                                   uint32_t device_id,
                                                   size_t size,
                                                   uint32_t memory_type,
                                                   void **addr);

// As `Om2VarManager_GetOrCreateVarAddr`, but succeeds only once the variable's contents are there.
//
// One thread runs `load` while others wait, also if the variable was adopted or allocated earlier, with any
// memory type. If `load` fails, the memory stays and the next caller tries. A variable that is released is
// loaded anew. Takes no lock if the variable is loaded. Also fails with `DEVREG_CALLBACK_FAILED`.
//
// With a built-in CUDA allocator, `load` runs with a context of the variable's GPU current.
DevregStatus Om2VarManager_GetOrLoadVarAddr(const struct DevregVarManager *manager,
                                            const char *key,
                                            size_t key_size,
                                            uint32_t device_id,
                                            size_t size,
                                            int32_t (*load)(void *context, void *addr, size_t size),
                                            void *context,
                                            void **addr);

// Whether the variable exists, loaded or not. `addr` receives its address, or null. Takes no lock.
bool Om2VarManager_TryGetVarAddr(const struct DevregVarManager *manager,
                                 const char *key,
                                 size_t key_size,
                                 uint32_t device_id,
                                 void **addr);

// Whether the variable exists and a load function has succeeded on it. Takes no lock unless the manager is
// suspended.
bool Om2VarManager_IsVarLoaded(const struct DevregVarManager *manager,
                               const char *key,
                               size_t key_size,
                               uint32_t device_id);

// Makes the `size` bytes at `addr` a variable. They stay the caller's: devreg never frees them.
//
// The variable starts as not loaded. It may have size 0, and is then found and loaded as any other is.
// Adopting the same memory again changes nothing. Fails with `DEVREG_CONFLICT` if the variable has other memory.
DevregStatus Om2VarManager_AdoptVar(const struct DevregVarManager *manager,
                                    const char *key,
                                    size_t key_size,
                                    uint32_t device_id,
                                    size_t size,
                                    void *addr);

// Removes one variable and frees its memory. It first waits for a running load of that variable.
//
// Fails with `DEVREG_NOT_FOUND`, or with `DEVREG_DEADLOCK` if that load cannot end before this call does, and
// then keeps the variable. If the allocator fails, its error is returned and the variable is gone all the same.
DevregStatus Om2VarManager_ReleaseVar(const struct DevregVarManager *manager,
                                      const char *key,
                                      size_t key_size,
                                      uint32_t device_id);

// Releases every variable, as `Om2VarManager_ReleaseVar` does. The manager can be used again, after a resume if
// it is suspended.
//
// A release that fails is logged and does not stop the others; the first such failure is returned.
DevregStatus Om2VarManager_Finalize(const struct DevregVarManager *manager);

// As `Om2VarManager_Finalize`, but frees nothing. It is for use after the device's runtime has shut down.
DevregStatus Om2VarManager_Abandon(const struct DevregVarManager *manager);

// Waits for running loads and for the manager's GPUs, then frees its device memory. The addresses stay, so
// captured graphs run after a resume. The contents go to pinned host memory, which is kept for the next suspend
// until its variables are released or a suspend drops the contents. No stream of those GPUs may be capturing.
// The wait covers the GPUs' primary contexts and the calling thread's; work in any other must have finished.
//
// Until the resume, no variable counts as loaded, and the `GetOr` calls fail with `DEVREG_CONFLICT`. Variables
// can be found with `Om2VarManager_TryGetVarAddr`, listed and released. Adopted variables work as always.
//
// Fails with `DEVREG_UNAVAILABLE` unless the allocator is `devreg_allocator_cuda_packed`, and with
// `DEVREG_OUT_OF_MEMORY`, `DEVREG_DRIVER_ERROR` or `DEVREG_DEADLOCK`. A failure in waiting or in copying
// changes nothing; one in freeing leaves the manager suspended. In both cases, suspend again or resume.
DevregStatus Om2VarManager_Suspend(const struct DevregVarManager *manager,
                                   uint64_t flags);

// Puts memory behind a suspended manager's addresses, and returns once the kept contents are there.
// Does nothing if the manager is not suspended.
//
// Fails as `Om2VarManager_Suspend`. The manager then stays suspended with its contents, and can be resumed later.
DevregStatus Om2VarManager_Resume(const struct DevregVarManager *manager);

// Lists the manager's variables.
DevregStatus Om2VarManager_List(const struct DevregVarManager *manager,
                                int32_t (*visit)(void *context, const struct DevregVarEntry *entry),
                                void *context);

// Fills `stats` for one device of this manager.
DevregStatus Om2VarManager_GetStats(const struct DevregVarManager *manager,
                                    uint32_t device_id,
                                    struct DevregMemoryStats *stats);

// Gives a handle to the session's manager, from the process's one pool. Destroy it afterwards.
//
// The handle allocates and frees through `allocator`. Null means the allocator that the session was started
// with, or host memory for a new session. Fails with `DEVREG_CONFLICT` if the session's allocator has another name.
DevregStatus Om2VarManagerPool_GetManager(uint64_t session_id,
                                          const struct DevregAllocator *allocator,
                                          struct DevregVarManager **manager);

// `Om2VarManagerPool_GetManager` with a null allocator, but starts no session. Fails with `DEVREG_NOT_FOUND`.
DevregStatus Om2VarManagerPool_FindManager(uint64_t session_id, struct DevregVarManager **manager);

// Takes the session out of the pool and finalizes its manager, which other handles can go on using.
//
// An unknown session is ignored. So is a leased one, since its last lease removes it.
// Fails as `Om2VarManager_Finalize`.
DevregStatus Om2VarManagerPool_RemoveManager(uint64_t session_id);

// `Om2VarManagerPool_RemoveManager` for a library that shares sessions with others. If the session's allocator
// has the name of `allocator`, its memory is freed through `allocator`, and so by this library's own code.
DevregStatus Om2VarManagerPool_RemoveManagerWith(uint64_t session_id,
                                                 const struct DevregAllocator *allocator);

// Removes every session, leased or not. The pool can be used again. Fails as `Om2VarManager_Finalize`.
DevregStatus Om2VarManagerPool_Destroy(void);

// `Om2VarManagerPool_Destroy`, with `allocator` as in `Om2VarManagerPool_RemoveManagerWith`.
DevregStatus Om2VarManagerPool_DestroyWith(const struct DevregAllocator *allocator);

// As `Om2VarManagerPool_Destroy`, but with `Om2VarManager_Abandon`, so that nothing is freed.
DevregStatus Om2VarManagerPool_Abandon(void);

// Leases a session, which is found or started as by `Om2VarManagerPool_GetManager`, and fails as that does.
DevregStatus devreg_lease_create(uint64_t session_id,
                                 const struct DevregAllocator *allocator,
                                 struct DevregLease **lease);

// Ends the lease. The last one removes the session, and fails as `Om2VarManager_Finalize`.
DevregStatus devreg_lease_destroy(struct DevregLease *lease);

// `Om2VarManagerPool_GetManager` for a binding that must give every caller the same object, as GE's
// `std::shared_ptr` is. The pool keeps one wrapper per session and allocator, until either ends.
//
// `allocator` comes from `devreg_allocator_create`, and is always used with the same `wrapper_type`.
// Also fails with `DEVREG_CALLBACK_FAILED`. On failure `out` is untouched.
DevregStatus Om2VarManagerPool_GetWrapper(uint64_t session_id,
                                          const struct DevregAllocator *allocator,
                                          const struct DevregWrapperType *wrapper_type,
                                          void *out);

// Makes a manager with no mappings.
DevregStatus memory_map_manager_create(struct DevregMapManager **manager);

// Destroys the manager. The closures of open mappings are destroyed without being run, and must not use it.
void memory_map_manager_destroy(struct DevregMapManager *manager);

// Records that `storage` is mapped at `mapped_ptr`. Waits while that storage is being unmapped.
//
// devreg owns a closure that has an `unmap` function, even if this fails. Mapping a mapped storage
// replaces its mapping, destroys the old closure without running it, and logs a warning.
// Fails with `DEVREG_DEADLOCK` or `DEVREG_OUT_OF_MEMORY`.
DevregStatus memory_map_manager_map(const struct DevregMapManager *manager,
                                    const void *storage,
                                    void *stream,
                                    void *mapped_ptr,
                                    const struct DevregUnmapClosure *closure);

// Runs the mapping's closure and, if that succeeds, ends the mapping. `argument` is passed on to it.
//
// Waits while another thread unmaps that storage; other storages are not delayed.
// Fails with `DEVREG_NOT_FOUND` unless the storage is mapped at `mapped_ptr`, with `DEVREG_DEADLOCK`, or
// with `DEVREG_CALLBACK_FAILED`, after which it can be tried again.
DevregStatus memory_map_manager_unmap(const struct DevregMapManager *manager,
                                      const void *storage,
                                      void *stream,
                                      void *mapped_ptr,
                                      void *argument);

// Lists the open mappings, by storage.
DevregStatus memory_map_manager_list(const struct DevregMapManager *manager,
                                     int32_t (*visit)(void *context, const struct DevregMapEntry *entry),
                                     void *context);

// Fills `stats`.
DevregStatus memory_map_manager_get_stats(const struct DevregMapManager *manager,
                                          struct DevregMapStats *stats);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DEVREG_H */
