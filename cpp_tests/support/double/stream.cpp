// Streams, the queue of delayed work, and capture: rules C, A3 and A4.
#include "driver.h"

namespace cuda_double {
namespace {

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Null for a default stream. A thread's own is among the streams only while it captures.
Stream* find_stream(CUstream stream) {
  if (const auto own = driver().streams.find(stream);
      stream == CU_STREAM_PER_THREAD && own != driver().streams.end()) {
    return own->second.capture->thread == std::this_thread::get_id() ? &own->second : nullptr;
  }
  if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) return nullptr;
  return &lookup(driver().streams, stream, "C4: not a live stream");
}

// Spoils the captures that `conflicts` picks, and ends the call if there were any.
template <class Predicate>
void spoil_captures(Predicate conflicts, const char* rule, CUresult code) {
  bool clear = true;
  for (auto& [handle, stream] : driver().streams) {
    if (!stream.capture || !conflicts(stream)) continue;
    stream.capture->spoiled = true;
    clear = false;
  }
  require(clear, rule, code);
}

void use_legacy_stream(int device) {
  spoil_captures([&](const Stream& stream) { return stream.device == device && stream.blocking; },
                 "C3: the legacy stream is used while a blocking stream captures",
                 CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

template <class Predicate>
void run_queued(Predicate due) {
  erase_where(driver().queue, [&](const Work& work) {
    if (!due(work)) return false;
    work.run();
    return true;
  });
}

// The capture's graph, or null.
CUgraph query_capture(CUstream handle, CUstreamCaptureStatus* status) {
  const Stream* stream = find_stream(handle);
  if (!stream && context_stack().empty()) refuse(CUDA_ERROR_INVALID_CONTEXT);
  output(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!stream || !stream->capture) return nullptr;
  *status = stream->capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return stream->capture->spoiled ? nullptr : stream->capture->graph;
}

CUcontext context_of_stream(CUstream stream) {
  if (!find_stream(stream) && context_stack().empty()) refuse(CUDA_ERROR_INVALID_CONTEXT);
  return context_of(stream_device(stream));
}

}  // namespace

int stream_device(CUstream stream) {
  const Stream* found = find_stream(stream);
  return found ? found->device : current_device();
}

void enqueue(Work work) {
  Stream* stream = find_stream(work.stream);
  if (!stream) {
    use_legacy_stream(work.device);
    work.stream = nullptr;
  }
  if (stream && stream->capture) {
    if (stream->capture->spoiled) refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    find_graph(stream->capture->graph).work.push_back(std::move(work));
  } else {
    driver().queue.push_back(std::move(work));
  }
}

void spoil_capture(CUstream handle) {
  const auto found = driver().streams.find(handle);
  if (found != driver().streams.end() && found->second.capture) found->second.capture->spoiled = true;
}

void drain_stream(CUstream handle) {
  const int device = stream_device(handle);
  const Stream* stream = find_stream(handle);
  if (!stream) use_legacy_stream(device);
  // The legacy stream and blocking streams wait for each other. Non-blocking streams stand alone.
  run_queued([&](const Work& work) {
    if (work.device != device) return false;
    if (stream) return work.stream == handle || (!work.stream && stream->blocking);
    return !work.stream || find_stream(work.stream)->blocking;
  });
}

void drain_device(int device) {
  run_queued([&](const Work& work) { return work.device == device; });
}

void forbid_during_capture() {
  if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  const auto conflicts = [](const Stream& stream) {
    const Capture& capture = *stream.capture;
    if (capture.thread == std::this_thread::get_id()) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  };
  spoil_captures(conflicts, "C1: an unsafe call during a capture", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return call(__func__, [&] {
    const int device = current_device();
    output(stream) = new_handle<CUstream>();
    driver().streams[*stream] = {device, !(flags & CU_STREAM_NON_BLOCKING), {}};
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call(__func__, [&] {
    require(find_stream(stream), "C4: a default stream cannot be destroyed", CUDA_ERROR_INVALID_HANDLE);
    run_queued([&](const Work& work) { return work.stream == stream; });
    if (const auto& capture = find_stream(stream)->capture) driver().graphs.erase(capture->graph);
    driver().streams.erase(stream);
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return call(__func__, [&] {
    const Stream* stream = find_stream(handle);
    if (stream && stream->green_context && driver().config.driver_version < 13000)
      refuse(CUDA_ERROR_NOT_SUPPORTED);
    output(context) = context_of_stream(handle);
  });
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext* context, CUgreenCtx* green_context) {
  return call(__func__, [&] {
    output(context) = context_of_stream(handle);
    output(green_context) = find_stream(handle) ? find_stream(handle)->green_context : nullptr;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call(__func__, [&] {
    if (!find_stream(handle)) use_legacy_stream(current_device());
    forbid_during_capture();
    spoil_captures([&](const Stream& stream) { return &stream == find_stream(handle); },
                   "C2: a capturing stream is synchronised", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    drain_stream(handle);
  });
}

CUresult cuCtxSynchronize() {
  return call(__func__, [&] {
    const int device = current_device();
    forbid_during_capture();
    spoil_captures([&](const Stream& stream) { return stream.device == device; },
                   "C2: a context is synchronised while one of its streams captures",
                   CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    drain_device(device);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call(__func__, [&] { std::swap(output(mode), capture_mode); });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call(__func__, [&] {
    if (handle == CU_STREAM_PER_THREAD) {
      const Stream own{current_device(), true, Capture{std::this_thread::get_id(), mode, false, nullptr}};
      require(driver().streams.emplace(handle, own).second,
              "the double captures one thread's own stream at a time");
    } else {
      require(find_stream(handle), "C4: the legacy stream cannot be captured",
              CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
      require(!find_stream(handle)->capture, "C4: this stream is capturing already",
              CUDA_ERROR_ILLEGAL_STATE);
    }
    const auto graph = new_handle<CUgraph>();
    driver().graphs[graph] = {};
    find_stream(handle)->capture = Capture{std::this_thread::get_id(), mode, false, graph};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call(__func__, [&] {
    Stream* stream = find_stream(handle);
    require(stream && stream->capture, "C4: this stream is not capturing", CUDA_ERROR_ILLEGAL_STATE);
    const Capture capture = *std::exchange(stream->capture, std::nullopt);
    if (handle == CU_STREAM_PER_THREAD) driver().streams.erase(handle);
    if (graph) *graph = capture.spoiled ? nullptr : capture.graph;
    if (capture.spoiled || !graph) driver().graphs.erase(capture.graph);
    if (capture.spoiled) refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return call(__func__, [&] { query_capture(stream, status); });
}

// CUDA 13's header no longer declares it.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                              CUgraph* graph, const CUgraphNode** dependencies,
                                              size_t* count) {
  return call(__func__, [&] {
    require(!dependencies && !count, "the double does not know a capture's dependencies");
    const CUgraph capturing = query_capture(stream, status);
    if (capturing && id) *id = reinterpret_cast<uintptr_t>(capturing);
    if (capturing && graph) *graph = capturing;
  });
}

// A green context has the whole of its device here, so its resources say nothing.
CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType) {
  return call(__func__, [&] { device_at(device), output(resource) = {}; });
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource*, unsigned) {
  return call(__func__, [&] { output(description) = new_handle<CUdevResourceDesc>(); });
}

CUresult cuGreenCtxCreate(CUgreenCtx* context, CUdevResourceDesc, CUdevice device, unsigned) {
  return call(__func__,
              [&] { driver().green_contexts[output(context) = new_handle<CUgreenCtx>()] = device; });
}

CUresult cuGreenCtxDestroy(CUgreenCtx context) {
  return call(__func__, [&] { require(driver().green_contexts.erase(context), "P9: not a green context"); });
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx context, unsigned, int) {
  return call(__func__, [&] {
    const int device = lookup(driver().green_contexts, context, "P9: not a green context");
    driver().streams[output(stream) = new_handle<CUstream>()] = {device, false, {}, context};
  });
}
