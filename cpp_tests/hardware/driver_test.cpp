// Holds the double and the real driver to the same rules, which the double's README numbers. devreg takes no
// part. A code is pinned only if cuda.h gives it or devreg acts on it, since drivers differ in the others.
#include <fcntl.h>

#include <thread>

#include "hardware.h"

namespace {

using namespace hardware;

#define EXPECT_WORKS(...) EXPECT_EQ(TRY(__VA_ARGS__), CUDA_SUCCESS)
#define EXPECT_REFUSED(...) EXPECT_NE(TRY(__VA_ARGS__), CUDA_SUCCESS)
#define EXPECT_GIVES(code, ...) EXPECT_EQ(TRY(__VA_ARGS__), CUDA_ERROR_##code)

constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

class Driver : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_SM(80);
    granule = machine().allocation_granularity;
  }

  static void without_context(const std::function<void()>& body) {
    in_processes(1, [&](const ranks::Rank&) {
      allow_misuse();
      body();
    });
  }

  static void with_context(const std::function<void()>& body) {
    without_context([&] {
      const Context context(0);
      body();
    });
  }

  static CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUstream stream;
    CU(cuStreamCreate, &stream, flags);
    return stream;
  }

  static CUlibrary load(const std::string& image) {
    CUlibrary library;
    CU(cuLibraryLoadData, &library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    return library;
  }

  static CUkernel kernel_of(CUlibrary library, const char* symbol) {
    CUkernel kernel;
    CU(cuLibraryGetKernel, &kernel, library, symbol);
    return kernel;
  }

  static CUresult launch(CUkernel kernel, CUstream stream, CUdeviceptr argument, unsigned shared_bytes = 0) {
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1, shared_bytes, stream, nullptr, 0};
    void* arguments[] = {&argument};
    return TRY(cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel), arguments, nullptr);
  }

  static CUresult create(CUmemGenericAllocationHandle* memory, size_t size,
                         CUmemAllocationHandleType type = kDescriptor) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.requestedHandleTypes = type;
    return TRY(cuMemCreate, memory, size, &properties, 0);
  }

  static CUresult grant(CUdeviceptr address, size_t size) {
    CUmemAccessDesc access{};
    access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return TRY(cuMemSetAccess, address, size, &access, 1);
  }

  size_t granule = 0;
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle memory = 0, other_memory = 0;
  uint64_t word = 0;
};

TEST_F(Driver, P4TheLastReleaseDestroysTheContext) {
  without_context([&] {
    CUcontext context;
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuDevicePrimaryCtxRelease_v2, 0);
    EXPECT_GIVES(INVALID_CONTEXT, cuDevicePrimaryCtxRelease_v2, 0);
    EXPECT_WORKS(cuCtxPushCurrent_v2, context);
    EXPECT_GIVES(CONTEXT_IS_DESTROYED, cuMemAlloc_v2, &address, 8);
  });
}

TEST_F(Driver, P6VirtualMemoryAndLibrariesNeedNoContext) {
  without_context([&] {
    CUstream stream;
    CUfunction function;
    EXPECT_GIVES(INVALID_CONTEXT, cuMemAlloc_v2, &address, 8);
    EXPECT_GIVES(INVALID_CONTEXT, cuStreamCreate, &stream, 0);
    ASSERT_EQ(create(&memory, granule), CUDA_SUCCESS);
    CU(cuMemAddressReserve, &address, granule, 0, 0, 0);
    EXPECT_WORKS(cuMemMap, address, granule, 0, memory, 0);
    EXPECT_EQ(grant(address, granule), CUDA_SUCCESS);
    const CUlibrary library = load(sample("toolbox_compute80.ptx"));
    const CUkernel kernel = kernel_of(library, "_Z5stagePij");
    EXPECT_WORKS(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 << 10, kernel, 0);
    EXPECT_GIVES(INVALID_CONTEXT, cuKernelGetFunction, &function, kernel);
    EXPECT_GIVES(INVALID_CONTEXT, cuLibraryGetGlobal, &address, nullptr, library, "stageSize");
  });
}

TEST_F(Driver, A1A2A5PlainMemoryIsUsedWithinItsBoundsAndFreedOnce) {
  with_context([&] {
    EXPECT_GIVES(INVALID_VALUE, cuMemAlloc_v2, &address, 0);
    CU(cuMemAlloc_v2, &address, 8);
    EXPECT_REFUSED(cuMemsetD8_v2, address + 1, 0, 8);
    EXPECT_REFUSED(cuMemFree_v2, address + 1);
    EXPECT_WORKS(cuMemFree_v2, address);
    EXPECT_REFUSED(cuMemFree_v2, address);
    EXPECT_WORKS(cuMemFree_v2, 0);
  });
}

TEST_F(Driver, A2L6FreeingLoadingAndUnloadingWaitForUnrelatedKernels) {
  with_context([&] {
    const CUkernel store_late = kernel_of(load(kSlowAndFaultyPtx), "store_late");
    const CUlibrary unrelated = load(sample("toolbox_compute80.ptx"));
    const CUstream stream = new_stream();
    CUdeviceptr unused;
    CUfunction function;
    CU(cuMemAlloc_v2, &address, sizeof word);
    CU(cuMemAlloc_v2, &unused, 64 << 20);
    const auto waits = [&](const std::function<void()>& call) {
      CU(cuMemsetD8Async, address, 0, sizeof word, stream);
      CU(cuStreamSynchronize, stream);
      EXPECT_EQ(launch(store_late, stream, address), CUDA_SUCCESS);
      call();
      CU(cuMemcpyDtoH_v2, &word, address, sizeof word);  // which does not wait for a non-blocking stream
      return word == 1;
    };
    EXPECT_TRUE(waits([&] { CU(cuMemFree_v2, unused); }));
    EXPECT_TRUE(waits([&] { CU(cuKernelGetFunction, &function, kernel_of(unrelated, "_Z5stagePij")); }));
    EXPECT_TRUE(waits([&] { CU(cuLibraryUnload, unrelated); }));
  });
}

TEST_F(Driver, V1V2V3AMappingIsOneWholeAllocationInAGranularReservation) {
  with_context([&] {
    EXPECT_NE(create(&memory, granule / 2), CUDA_SUCCESS);
    EXPECT_REFUSED(cuMemAddressReserve, &address, granule / 2, 0, 0, 0);
    EXPECT_REFUSED(cuMemAddressReserve, &address, granule, 3, 0, 0);
    ASSERT_EQ(create(&memory, 2 * granule), CUDA_SUCCESS);
    CU(cuMemAddressReserve, &address, 4 * granule, 0, 0, 0);
    EXPECT_REFUSED(cuMemMap, address, granule, 0, memory, 0);
    EXPECT_REFUSED(cuMemMap, address, granule, granule, memory, 0);
    EXPECT_REFUSED(cuMemMap, address, 3 * granule, 0, memory, 0);
    EXPECT_WORKS(cuMemMap, address, 2 * granule, 0, memory, 0);
    EXPECT_REFUSED(cuMemMap, address, 2 * granule, 0, memory, 0);
  });
}

TEST_F(Driver, V4V5V6V7MappingsAreGrantedUsedAndUnmappedTogether) {
  with_context([&] {
    ASSERT_EQ(create(&memory, granule), CUDA_SUCCESS);
    ASSERT_EQ(create(&other_memory, 2 * granule), CUDA_SUCCESS);
    CU(cuMemAddressReserve, &address, 4 * granule, 0, 0, 0);
    CU(cuMemMap, address, granule, 0, memory, 0);
    CU(cuMemMap, address + granule, 2 * granule, 0, other_memory, 0);
    CU(cuMemRelease, memory);
    EXPECT_REFUSED(cuMemcpyDtoH_v2, &word, address, sizeof word);
    EXPECT_NE(grant(address, 4 * granule), CUDA_SUCCESS);
    EXPECT_EQ(grant(address, 3 * granule), CUDA_SUCCESS);
    EXPECT_WORKS(cuMemcpyDtoH_v2, &word, address + granule - 4, sizeof word);
    EXPECT_REFUSED(cuMemcpyDtoH_v2, &word, address + 3 * granule - 4, sizeof word);
    EXPECT_REFUSED(cuMemAddressFree, address, 4 * granule);
    EXPECT_REFUSED(cuMemUnmap, address + granule, granule);
    EXPECT_WORKS(cuMemUnmap, address, 3 * granule);
    EXPECT_REFUSED(cuMemAddressFree, address, granule);
    EXPECT_WORKS(cuMemAddressFree, address, 4 * granule);
  });
}

TEST_F(Driver, V1V7V8ADescriptorOutlivesItsHandleAndItsImports) {
  with_context([&] {
    int descriptor = -1, again = -1;
    ASSERT_EQ(create(&memory, granule, CU_MEM_HANDLE_TYPE_NONE), CUDA_SUCCESS);
    EXPECT_REFUSED(cuMemExportToShareableHandle, &descriptor, memory, kDescriptor, 0);
    ASSERT_EQ(create(&memory, granule), CUDA_SUCCESS);
    CU(cuMemExportToShareableHandle, &descriptor, memory, kDescriptor, 0);
    CU(cuMemRelease, memory);
    const auto as_pointer = [](intptr_t value) { return reinterpret_cast<void*>(value); };
    for (auto* imported : {&memory, &other_memory}) {
      EXPECT_WORKS(cuMemImportFromShareableHandle, imported, as_pointer(descriptor), kDescriptor);
    }
    EXPECT_REFUSED(cuMemExportToShareableHandle, &again, memory, kDescriptor, 0);
    for (const int bad : {-1, open("/dev/null", O_RDONLY)}) {
      EXPECT_REFUSED(cuMemImportFromShareableHandle, &memory, as_pointer(bad), kDescriptor);
    }
  });
}

TEST_F(Driver, L2ABadImageIsRefusedByTheTimeThatAKernelIsAskedFor) {
  without_context([&] {
    const auto verdict = [](const std::string& image) {
      CUlibrary library;
      CUkernel kernel;
      const CUresult loaded =
          TRY(cuLibraryLoadData, &library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
      return loaded ? loaded : TRY(cuLibraryGetKernel, &kernel, library, "kernel_mha");
    };
    const std::string body = "\n.address_size 64\n.entry kernel_mha() {\nret;\n}\n";
    EXPECT_EQ(verdict(".version 8.0\n.target sm_80" + body), CUDA_SUCCESS);
    EXPECT_EQ(verdict(".version 99.0\n.target sm_80" + body), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    EXPECT_EQ(verdict(".version 8.0\n.target sm_80" + body + "// \xc3\xa9\n"), CUDA_ERROR_INVALID_PTX);
    EXPECT_EQ(verdict("\xef\xbb\xbf.version 8.0\n.target sm_80" + body), CUDA_ERROR_INVALID_IMAGE);
    const int* const sm = machine().sm;
    if (*std::min_element(sm, sm + machine().gpus) >= 90) {
      EXPECT_EQ(verdict(sample("small_sm80_abi7.cubin")), CUDA_ERROR_NO_BINARY_FOR_GPU);
    }
  });
}

TEST_F(Driver, L1L3TheImageIsCopiedAndANameHasOneKind) {
  with_context([&] {
    std::string image = sample("toolbox_lz4.fatbin");
    const CUlibrary library = load(image);
    std::fill(image.begin(), image.end(), 'x');
    CUkernel kernel = kernel_of(library, "_Z5stagePij");
    EXPECT_EQ(kernel, kernel_of(library, "_Z5stagePij"));
    EXPECT_GIVES(NOT_FOUND, cuLibraryGetKernel, &kernel, library, "stageSize");
    EXPECT_GIVES(NOT_FOUND, cuLibraryGetGlobal, &address, nullptr, library, "absent");
    EXPECT_GIVES(INVALID_VALUE, cuLibraryGetGlobal, &address, nullptr, library, "_Z5stagePij");
  });
}

TEST_F(Driver, C1C2C3WhichCallsOfAnotherThreadSpoilACapture) {
  with_context([&] {
    constexpr CUresult kFine = CUDA_SUCCESS, kUnsafe = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                       kLegacy = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    CUdeviceptr spare;
    CUlibrary library;
    CUfunction function;
    const CUstream idle = new_stream();
    // What a call gives in global mode and in relaxed mode, beside a non-blocking and then a blocking
    // capture.
    const auto beside_captures = [&](const std::function<CUresult()>& call) {
      std::vector<CUresult> codes;
      for (const unsigned flags : {CU_STREAM_NON_BLOCKING, CU_STREAM_DEFAULT}) {
        for (auto mode : {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED}) {
          CUgraph graph;
          const CUstream stream = new_stream(flags);
          CU(cuMemAlloc_v2, &spare, sizeof word);
          CU(cuKernelGetFunction, &function, kernel_of(library = load(kSlowAndFaultyPtx), "store_late"));
          CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
          std::thread([&, context = current_context()] {
            CU(cuCtxSetCurrent, context);
            CU(cuThreadExchangeStreamCaptureMode, &mode);
            codes.push_back(call());
          }).join();
          EXPECT_EQ(TRY(cuStreamEndCapture, stream, &graph),
                    codes.back() ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : kFine);
        }
      }
      return codes;
    };
    const std::vector unless_relaxed{kUnsafe, kFine, kUnsafe, kFine};
    EXPECT_EQ(beside_captures([&] { return TRY(cuMemAlloc_v2, &address, 8); }), unless_relaxed);
    EXPECT_EQ(beside_captures([&] { return TRY(cuMemFree_v2, spare); }), unless_relaxed);
    EXPECT_EQ(beside_captures([&] { return TRY(cuLibraryUnload, library); }), unless_relaxed);
    EXPECT_EQ(beside_captures([&] { return TRY(cuStreamSynchronize, idle); }), unless_relaxed);
    EXPECT_EQ(beside_captures([&] { return CU_SYMBOL(cuCtxSynchronize)(); }), std::vector(4, kUnsafe));
    EXPECT_EQ(beside_captures([&] { return TRY(cuMemcpyDtoH_v2, &word, spare, sizeof word); }),
              (std::vector{kFine, kFine, kLegacy, kLegacy}));
    EXPECT_EQ(
        beside_captures([&] { return TRY(cuKernelGetFunction, &function, kernel_of(library, "abort_now")); }),
        std::vector(4, kFine));
  });
}

TEST_F(Driver, C5ARefusedLaunchSpoilsItsCapture) {
  with_context([&] {
    const CUkernel kernel = kernel_of(load(kSlowAndFaultyPtx), "store_late");
    const CUstream stream = new_stream();
    CUgraph graph;
    CU(cuMemAlloc_v2, &address, sizeof word);
    CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    EXPECT_EQ(launch(kernel, stream, address, 49 << 10), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(launch(kernel, stream, address), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_GIVES(STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture, stream, &graph);
  });
}

}  // namespace
