// Streams, the queue of delayed work, capture and graphs: rules C, A3 and A4.
#include "driver.h"

namespace cuda_double {
namespace {

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Null for a default stream.
Stream* find_stream(CUstream stream) {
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

std::vector<Work>& find_graph(const void* graph) {
  return lookup(driver().graphs, graph, "C4: not a live graph");
}

CUresult destroy_graph(const char* name, const void* graph) {
  return call(name, [&] {
    find_graph(graph);
    driver().graphs.erase(graph);
  });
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
    stream->capture->work.push_back(std::move(work));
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
    driver().streams.erase(stream);
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return call(__func__, [&] {
    if (!find_stream(stream) && context_stack().empty()) refuse(CUDA_ERROR_INVALID_CONTEXT);
    output(context) = context_of(stream_device(stream));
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
    Stream* stream = find_stream(handle);
    require(stream, "C4: the legacy stream cannot be captured", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(!stream->capture, "C4: this stream is capturing already", CUDA_ERROR_ILLEGAL_STATE);
    stream->capture = Capture{std::this_thread::get_id(), mode, false, {}};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return call(__func__, [&] {
    Stream* stream = find_stream(handle);
    require(stream && stream->capture, "C4: this stream is not capturing", CUDA_ERROR_ILLEGAL_STATE);
    const Capture capture = *std::exchange(stream->capture, std::nullopt);
    if (graph) *graph = nullptr;
    if (capture.spoiled) refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    if (graph) driver().graphs[*graph = new_handle<CUgraph>()] = capture.work;
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return call(__func__, [&] {
    const std::vector<Work>& work = find_graph(graph);
    driver().graphs[output(executable) = new_handle<CUgraphExec>()] = work;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(__func__, [&] {
    for (Work work : find_graph(executable)) {
      work.stream = stream;
      enqueue(std::move(work));
    }
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy_graph(__func__, graph); }

CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy_graph(__func__, executable); }
